/* Text that may hold any bytes. */
#pragma once

#include "common/base/util.h"

/* The length of the valid UTF-8 character at `at`, which is stored in `*character`; 0 if there is none. */
size_t utf8_decode(const char *at, uint32_t *character);

/* Control characters, line separators and direction marks. */
bool acts_on_terminal(uint32_t character);
