/* The output of `explain --markdown`: a bug report, ready to paste. */
#pragma once

#include "decoder/analysis/diagnosis.h"
#include "decoder/pack/redact.h"

#include <stdio.h>

/* With a NULL redactor, names are kept and the command line is shown. */
void print_markdown(FILE *out, const struct diagnosis *diagnosis, struct redactor *redactor, bool all);
