/* Why this copy of a library was loaded, and which copy lost. Both functions need the attach lock. */
#pragma once

#include "shim/os/elf.h"

/* Writes the "library" note of each library that has none yet. */
void provenance_describe_new(bool at_start_up);

/* Notes each loaded library of which `object` would have found another copy through its own RPATH or RUNPATH. */
void provenance_check_shadowing(const struct elf_object *object);
