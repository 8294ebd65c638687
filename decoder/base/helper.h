/* Work that a stranger's trace could crash or stall is done in a child process, with limits. */
#pragma once

/* Both return what the child wrote to standard output, in `scratch`; NULL if it failed or outlasted the limit. */
char *helper_run(void (*work)(const void *input), const void *input, unsigned limit_seconds);
char *helper_run_program(const char *const *arguments, unsigned limit_seconds);
