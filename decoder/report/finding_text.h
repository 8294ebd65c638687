/* A finding for people to read. */
#pragma once

#include "decoder/report/lines.h"

#include <stdio.h>

/* "error[cudnn.tensor.span]", or with "(likely)" behind it. In `scratch`. */
const char *finding_heading(const struct finding *finding);

/* The lines below the headline, in order, for any renderer. In `scratch`. */
const struct detail *finding_lines(const struct finding *finding, enum verbosity verbosity, size_t *count);

void print_finding(FILE *out, const struct finding *finding, enum verbosity verbosity);
