/* An adjustment is one thing about a call that the search may change, with the values worth trying. */
#pragma once

#include "decoder/replay/plan/problem.h"

/* In the order in which they are tried: what keeps more of the job's meaning comes first. */
enum change_kind {
    CHANGE_VALUE, /* of one that is plainly illegal */
    CHANGE_ALIGNMENT,
    CHANGE_LEADING_DIMENSION,
    CHANGE_WORKSPACE,
    CHANGE_ALGORITHM,
    CHANGE_PADDING,
    CHANGE_TRANSPOSE,
    CHANGE_LAYOUT,
    CHANGE_SIZE, /* of a problem that is large enough to have met a limit */
    CHANGE_TYPE,
    CHANGE_SMALL_SIZE,
    CHANGE_OTHER,
    CHANGE_KINDS,
};

enum { MOST_OPTIONS = 64, MOST_ADJUSTMENTS = 512 };

struct cells {
    struct cell *list;
    size_t count;
};

struct adjustment {
    enum change_kind kind;
    struct cell cell;
    struct cells tied;             /* take the same value */
    struct cells shown;            /* what a report names in place of `cell`, where it has changed */
    const char *wording;           /* or else this, for an adjustment that is only on or off */
    int64_t options[MOST_OPTIONS]; /* the smallest change first */
    size_t option_count;
    bool ordered;     /* a value between the recorded one and one that passes is a smaller change */
    int64_t cautious; /* the value least likely to be refused, for trying several changes at once */
};

struct adjustments {
    struct adjustment *list;
    size_t count;
};

struct adjustments adjustments_find(const struct problem *problem);
const char *change_kind_name(enum change_kind kind);

/* ---- For the files that find them ---- */

/* Always returns an adjustment to fill in; one without a cell or options is dropped. */
struct adjustment *add_adjustment(struct adjustments *adjustments, enum change_kind kind, struct cell cell);
/* Ignores the recorded value, and repeats. */
void add_option(struct adjustment *adjustment, int64_t value);
void add_cell(struct cells *cells, struct cell cell);
/* An adjustment that rounds a size up to multiples of `unit` times a power of two. */
struct adjustment *add_padding_adjustment(struct adjustments *adjustments, struct cell size, int64_t unit);
/* An adjustment that looks for the largest size that passes, down to `least`. */
struct adjustment *add_shrinking_adjustment(struct adjustments *adjustments, struct cell size, int64_t least,
                                            bool is_large);

void add_tensor_adjustments(struct adjustments *adjustments, const struct problem *problem);
void add_matrix_adjustments(struct adjustments *adjustments, const struct problem *problem);
/* For every value that is no part of a tensor or matrix, by its type and name. */
void add_argument_adjustments(struct adjustments *adjustments, const struct problem *problem);
