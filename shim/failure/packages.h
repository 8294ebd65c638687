/* The versions of the Python frameworks that a process has loaded, which maintainers ask for first. */
#pragma once

#include "common/format/note.h"

/* Adds a "package" note for each. One thread at a time may call it. */
void packages_describe(struct note_writer *notes);
