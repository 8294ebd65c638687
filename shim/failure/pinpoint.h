/* GPUSHIM_PINPOINT: at a kernel fault the driver pipes a core dump to gpushim, and aborts the job. */
#pragma once

#include "shim/library/library.h"

/* Comes before the driver starts, since that is when it reads its variables. */
void pinpoint_prepare(const struct library *driver);
