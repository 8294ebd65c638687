/* uthash, with a hash that is quick for the short keys of the decoder's tables. */
#pragma once

#include "common/base/util.h"

#define HASH_FUNCTION(key, length, result) ((result) = (unsigned)hash_bytes(0, key, length))
#include <uthash.h>
