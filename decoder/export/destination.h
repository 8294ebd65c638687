/* A file that a command writes. It appears whole or not at all. */
#pragma once

#include "decoder/job/paths.h"

#include <stdio.h>
#include <sys/types.h>

struct destination {
    FILE *out;
    const char *path;
    char *draft; /* where it is being written; NULL for what is no regular file, such as a pipe */
};

/* "-" is standard output. Ends the command if the file cannot be made, or is a trace that is being read. */
struct destination destination_open(const char *path, const struct path_list *inputs, mode_t mode);
/* Ends the command if anything could not be written. */
void destination_commit(struct destination *destination);
