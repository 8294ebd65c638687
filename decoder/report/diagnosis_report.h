/* The output of `explain`. */
#pragma once

#include "decoder/analysis/diagnosis.h"

#include <stdio.h>

/* The root cause in full and other findings in brief; with `all`, everything in full, routine failures too. */
void print_diagnosis(FILE *out, const struct diagnosis *diagnosis, bool all);
void print_diagnosis_json(FILE *out, struct diagnosis *diagnosis);

/* The sentences below the findings: what was checked, what was routine, and what could not be seen. In `scratch`. */
const char **diagnosis_remarks(const struct diagnosis *diagnosis, bool all, bool names_command, size_t *count);
/* How many findings a report prints, from the first on. */
size_t findings_shown(const struct diagnosis *diagnosis, bool all);
