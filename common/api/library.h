/* The libraries that gpushim watches. Each is a line of libraries.txt, whose columns are the fields below. */
#pragma once

#include "common/base/util.h"

/* enum api_family: API_CUDA and so on, one for each line, and their count API_FAMILIES. */
#include "generated/libraries.h"

/* A list of the table ends at its first empty item, or when it is full. Every process relocates the table as it
 * starts, so it is kept small. */
enum { MOST_STATUS_RANGES = 10, MOST_LISTED_NAMES = 6 };

struct number_range {
    int32_t first, last;
};

typedef struct number_range status_list[MOST_STATUS_RANGES];
typedef const char *name_list[MOST_LISTED_NAMES];

/* Only the columns down to `majors`, and `status_type`, are required. */
struct api_library {
    const char *id;
    const char *name;   /* as a sentence would have it */
    const char *prefix; /* of its functions; the longest one that fits decides */
    name_list sonames;  /* how they start; the first is the file that programs link */
    struct number_range majors;
    /* Releases such as "9.29": the newest whose headers the tables hold, and the newest that ran on a GPU for the
     * rules. */
    const char *newest, *measured;
    const char *status_type;        /* the enum of types.txt that names its statuses */
    const char *oldest_status_type; /* where the oldest major numbers them otherwise */
    const char *category;           /* in an exported timeline, where that is not the id */
    bool opened_by_name;            /* frameworks dlopen() it, so a wheel's copy can lose to another */
    /* Its calls only lead to the driver's, which are recorded as the job's own. One of them is logged only if it fails
     * with no failure of the driver's under it. */
    bool is_transparent;

    /* What its statuses may mean, which decides the questions that the shim asks after a failure. */
    status_list out_of_memory;
    status_list sticky;           /* the context is dead for good */
    status_list execution_failed; /* the context may be dead */
    status_list bad_module;
    status_list not_ready; /* an answer and no failure, from a function that polls */
    status_list shutting_down;

    /* Ways to its version. The shim reads the data if a file has it, and else asks the first getter that is given. */
    name_list version_data;          /* four bytes: patch, minor, major, 0 */
    const char *cuda_version_getter; /* status f(int *), in CUDA's form: 12040 */
    const char *version_getter;      /* size_t f(void): 90100, or 8907 with a one-digit minor */
    const char *number_getter;       /* status f(int *): 22809 */
    const char *pair_getter;         /* status f(int *major, int *minor) */
    const char *property_getter;     /* status f(libraryPropertyType, int *) */
    const char *version_header;      /* for a copy that is not loaded; it lies in ../include */
    name_list version_macros;        /* of that header: major, minor and patch */
    const char *runtime_getter;      /* size_t f(void): the CUDA release that it was built for */

    name_list log_variables;    /* with one of these set, asking its version would show in the user's log */
    const char *message_getter; /* const char *f(NULL): its words on its latest failure */
    const char *log_callback;   /* the function that registers a listener for its messages */
};

extern const struct api_library api_libraries[API_FAMILIES];

#define FOR_EACH_NAME(name, list)                                                                                      \
    for (const char *const *name = (list); name < (list) + MOST_LISTED_NAMES && *name; name++)

/* Both return API_FAMILIES where no library fits. `soname` may be NULL. */
enum api_family family_of_function(const char *name);
enum api_family family_of_soname(const char *soname);

static inline bool in_range(struct number_range range, int64_t number) {
    return number >= range.first && number <= range.last;
}

bool status_in(const status_list list, int32_t status);
