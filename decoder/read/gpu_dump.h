/* The driver's core dump of a GPU, which cudacoredump.h of cuda-gdb describes. Nothing in it is trusted. */
#pragma once

#include "common/format/note.h"
#include "decoder/read/elf_view.h"

/* Whether the file begins as one. */
bool is_gpu_dump(const char *path);

/* Both write a "gpu_fault" note, and return NULL or the reason why they could not. */
const char *gpu_dump_describe(struct span bytes, struct note_writer *notes);
const char *gpu_dump_describe_file(const char *path, struct note_writer *notes);
