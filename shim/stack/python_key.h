/* A quick hash of the calling thread's Python stack. */
#pragma once

#include "common/base/util.h"

/* Looks for the interpreter that the program started with. One that is loaded later could also be unloaded. */
void python_key_start(void);
bool process_runs_python(void);

/* Equal for stacks that are at the same instructions. 0 if the thread runs no Python that can be read safely. */
uint64_t python_stack_key(void);
