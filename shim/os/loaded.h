/* The list of loaded objects. */
#pragma once

#include "shim/os/elf.h"

/* Visits each object in load order until `visit` returns true. It must not load or unload any.
 * Visits none if another thread keeps the list locked. */
void loaded_for_each(bool (*visit)(const struct elf_object *object, void *context), void *context);

/* The same for the objects whose code may be called. While another thread is inside dlopen(), some are listed but not
 * yet relocated, so only those that the program started with are visited. */
void loaded_for_each_ready(bool (*visit)(const struct elf_object *object, void *context), void *context);
/* Only those, which are also never unloaded. */
void loaded_for_each_from_start_up(bool (*visit)(const struct elf_object *object, void *context), void *context);
void loaded_note_start_up(size_t objects);

/* The first definition in a ready object whose soname starts with `soname_prefix`, or 0. */
uintptr_t loaded_symbol(const char *soname_prefix, const char *name);
