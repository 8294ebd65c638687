/* Creates the trace file and maps it. */
#pragma once

#include "shim/trace/mapping.h"

bool trace_file_create(void);
const char *trace_file_path(void);

/* Why the trace is missing, elsewhere or smaller than was asked for; NULL if it is none of these. */
const char *trace_file_problem(void);
bool trace_file_told_user(void);
