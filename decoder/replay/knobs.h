/* A knob is one thing about a call that the search may change, with the values worth trying. */
#pragma once

#include "decoder/replay/problem.h"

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

enum { MOST_OPTIONS = 64, MOST_KNOBS = 512 };

struct sites {
    struct site *list;
    size_t count;
};

struct knob {
    enum change_kind kind;
    struct site site;
    struct sites tied;             /* take the same value */
    struct sites shown;            /* what a report names in place of `site`, where it has changed */
    const char *wording;           /* or else this, for a knob that is only on or off */
    int64_t options[MOST_OPTIONS]; /* the smallest change first */
    size_t option_count;
    bool ordered;     /* a value between the recorded one and one that passes is a smaller change */
    int64_t cautious; /* the value least likely to be refused, for trying several changes at once */
};

struct knobs {
    struct knob *list;
    size_t count;
};

struct knobs knobs_find(const struct problem *problem);
const char *change_kind_name(enum change_kind kind);

/* ---- For the files that find them ---- */

/* Always returns a knob to fill in; one without a site or options is dropped. */
struct knob *add_knob(struct knobs *knobs, enum change_kind kind, struct site site);
/* Ignores the recorded value, and repeats. */
void add_option(struct knob *knob, int64_t value);
void add_site(struct sites *sites, struct site site);
/* A knob that rounds a size up to multiples of `unit` times a power of two. */
struct knob *add_padding_knob(struct knobs *knobs, struct site size, int64_t unit);
/* A knob that looks for the largest size that passes, down to `least`. */
struct knob *add_shrinking_knob(struct knobs *knobs, struct site size, int64_t least, bool is_large);

void add_tensor_knobs(struct knobs *knobs, const struct problem *problem);
void add_matrix_knobs(struct knobs *knobs, const struct problem *problem);
/* For every value that is no part of a tensor or matrix, by its type and name. */
void add_argument_knobs(struct knobs *knobs, const struct problem *problem);
