/* The parts of a path that are known to say nothing about a person or a project. */
#pragma once

#include <stdbool.h>

/* Such as "lib64", "miniconda3" or "cuda-12.4". */
bool is_public_folder(const char *name);
/* A source file or a library, whose name a diagnosis needs. */
bool is_code_file(const char *name);
/* Whether all that lies under this part is installed software. `is_first` says that it lies in the root. */
bool begins_installation(const char *name, bool is_first);
