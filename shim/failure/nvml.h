/* Who else is using a GPU, from NVIDIA's management library. That is loaded here, and only after a failure. */
#pragma once

#include "shim/failure/driver.h"

/* Writes a "usage" note and a "holder" note for each process. Unless `urgent`, a recent answer is reused. */
void nvml_describe(const struct driver *driver, int device, bool urgent, struct note_writer *notes);
