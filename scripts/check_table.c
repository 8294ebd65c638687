/* Fails the build if the tables in common/api are malformed or beyond a limit. A shim that was built with such a table
 * would stay out of every job. */
#include "common/api/api.h"

#include <err.h>
#include <stdlib.h>

static void check_library(const struct api_library *library) {
    const char *missing = !library->name          ? "name"
                          : !library->prefix      ? "prefix"
                          : !library->sonames[0]  ? "sonames"
                          : !library->majors.last ? "majors"
                          : !library->status_type ? "status_type"
                                                  : NULL;
    if (missing)
        errx(1, "common/api/libraries.txt: %s lacks the column %s", library->id, missing);
}

int main(void) {
    for (size_t i = 0; i < API_FAMILIES; i++)
        check_library(&api_libraries[i]);
    size_t size = strlen(api_builtin_text);
    struct api_table *table = calloc(1, api_table_size(size));
    if (!table)
        err(1, "calloc");
    api_parse(table, api_builtin_text, size);
    struct api_fault fault = table->error.text ? table->error : table->unknown;
    free(table);
    if (fault.text)
        errx(1, "common/api/functions.txt:%u: %s", fault.line, fault.text);
    return 0;
}
