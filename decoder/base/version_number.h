/* A library's version as one number, such as 91900 for 9.19.0. 0 means unknown. */
#pragma once

#include <stdint.h>

enum { VERSION_PART_LIMIT = 100 }; /* the minor and the patch are below it */

#define VERSION(major, minor, patch) (((major)*VERSION_PART_LIMIT + (minor)) * VERSION_PART_LIMIT + (patch))

static inline int64_t version_major(int64_t version) {
    return version / VERSION_PART_LIMIT / VERSION_PART_LIMIT;
}

static inline int64_t version_minor(int64_t version) {
    return version / VERSION_PART_LIMIT % VERSION_PART_LIMIT;
}

static inline int64_t version_patch(int64_t version) {
    return version % VERSION_PART_LIMIT;
}

static inline int64_t without_patch(int64_t version) {
    return version - version_patch(version);
}
