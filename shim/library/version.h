/* How each library gives away its version. Numbers are major * 10000 + minor * 100 + patch, or 0 if unknown. */
#pragma once

#include "common/api/api.h"
#include "shim/os/elf.h"

/* cuDNN's sub-libraries export their version as data, which can be read before their constructors run. */
int64_t version_stored_in(const struct elf_object *object, const struct api_library *spec);

/* Whether asking would add lines to a log that the user has turned on. */
bool version_question_is_logged(const struct api_library *spec);

/* libcudnn itself answers by loading a sub-library, and cuDNN 8 aborts if it cannot. Use neither getter then. */
bool version_is_forwarded(const struct elf_object *object, const struct api_library *spec);

/* The function that gives its version, or 0. Call this before the object's symbols are redirected. */
uintptr_t version_getter_of(const struct elf_object *object, const struct api_library *spec);
int64_t version_ask(uintptr_t getter, const struct api_library *spec);

/* From CUDA's own form, such as 12040. */
int64_t cuda_version_number(int64_t cuda);

/* The version of a library that is not loaded, from the header that NVIDIA's packages put beside it. */
int64_t version_from_headers(const char *library_path, const struct api_library *spec);
