#include "common/api/library.h"

const struct api_library api_libraries[API_FAMILIES] = {
#define API_LIBRARY_ENTRIES
#include "generated/libraries.h"
};

enum api_family family_of_function(const char *name) {
    enum api_family best = API_FAMILIES;
    for (enum api_family family = 0; family < API_FAMILIES; family++) {
        const char *prefix = api_libraries[family].prefix;
        if (starts_with(name, prefix) && (best == API_FAMILIES || starts_with(prefix, api_libraries[best].prefix)))
            best = family;
    }
    return best;
}

enum api_family family_of_soname(const char *soname) {
    for (enum api_family family = 0; soname && family < API_FAMILIES; family++)
        FOR_EACH_NAME (start, api_libraries[family].sonames)
            if (starts_with(soname, *start))
                return family;
    return API_FAMILIES;
}

bool status_in(const status_list list, int32_t status) {
    for (size_t i = 0; i < MOST_STATUS_RANGES && list[i].last; i++)
        if (in_range(list[i], status))
            return true;
    return false;
}
