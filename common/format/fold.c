#include "common/format/fold.h"

/* A record's subject is the eight bytes after its head: mostly the handle that it acts on. Its form is the rest.
 * The two repeat at different periods, so each is found among the earlier records by itself. */
enum {
    HEAD = sizeof(struct record),
    SUBJECT = 8,
    REST = HEAD + SUBJECT,
    CELL = 4,
    CELLS_A_MASK = 8,
    FETCH_AHEAD = 1024
};

/* A record's code holds one of these for its form, and one for its subject in the two bits above. */
enum source {
    SOURCE_RUN,   /* as many records back as last time */
    SOURCE_BACK,  /* a 16-bit distance follows */
    SOURCE_NEW,   /* the bytes follow */
    SOURCE_PATCH, /* a distance follows, to a form with the same head, and then the cells that differ */
};

static inline uint64_t word_at(const uint8_t *at) {
    return load_unsigned(at, 8);
}

static inline size_t size_of(const uint8_t *record) {
    return ((const struct record *)record)->size;
}

static inline uint8_t *put(uint8_t *into, const void *bytes, size_t size) {
    memcpy(into, bytes, size);
    return into + size;
}

/* ---- Folding ---- */

struct folding {
    const uint8_t *records, *record;
    size_t index, size;
    size_t form_distance, subject_distance;
    uint8_t *out;
    struct fold_space *space;
};

ALWAYS_INLINE const uint8_t *record_back(const struct folding *at, size_t distance) {
    return at->records + at->space->offsets[at->index - distance];
}

ALWAYS_INLINE bool same_head(const uint8_t *a, const uint8_t *b) {
    return !((word_at(a) ^ word_at(b)) | (word_at(a + 8) ^ word_at(b + 8)));
}

/* The last eight bytes of a form, less any of the subject. */
ALWAYS_INLINE uint64_t tail_of(const uint8_t *record, size_t size) {
    uint64_t tail = word_at(record + size - 8);
    return LIKELY(size >= REST + 8) ? tail : size == REST ? 0 : tail >> 8 * (REST + 8 - size);
}

ALWAYS_INLINE bool form_repeats(const struct folding *at, size_t distance) {
    const uint8_t *earlier = record_back(at, distance), *record = at->record;
    if (!distance || !same_head(earlier, record))
        return false;
    uint64_t difference = tail_of(earlier, at->size) ^ tail_of(record, at->size);
    for (size_t offset = REST; offset + 8 < at->size; offset += 8)
        difference |= word_at(earlier + offset) ^ word_at(record + offset);
    return !difference;
}

ALWAYS_INLINE uint64_t form_hash(const struct folding *at, uint64_t sum) {
    for (size_t offset = REST; offset + 8 < at->size; offset += 8)
        sum = (sum << 13 | sum >> 51) + word_at(at->record + offset);
    return hash_word(sum << 7 | sum >> 57, tail_of(at->record, at->size));
}

/* Enters the record in a table, and returns the distance to the one that it displaces, or 0. */
ALWAYS_INLINE size_t displace(const struct folding *at, uint16_t *entry) {
    size_t distance = *entry ? at->index + 1 - *entry : 0;
    *entry = (uint16_t)(at->index + 1);
    return distance;
}

#define ENTRY(table, hash) &(table)[(hash) % COUNT_OF(table)]

ALWAYS_INLINE void put_distance(struct folding *at, size_t distance) {
    at->out = put(at->out, &(uint16_t){(uint16_t)distance}, sizeof(uint16_t));
}

ALWAYS_INLINE void put_patch(struct folding *at, const uint8_t *earlier) {
    size_t offset = REST;
    while (offset + CELL <= at->size) {
        uint8_t *mask_at = at->out++;
        unsigned mask = 0;
        for (unsigned cell = 0; cell < CELLS_A_MASK && offset + CELL <= at->size; cell++, offset += CELL) {
            unsigned differs = load_unsigned(at->record + offset, CELL) != load_unsigned(earlier + offset, CELL);
            put(at->out, at->record + offset, CELL);
            at->out += CELL * differs;
            mask |= differs << cell;
        }
        *mask_at = (uint8_t)mask;
    }
    while (offset < at->size)
        *at->out++ = at->record[offset++];
}

ALWAYS_INLINE enum source fold_form(struct folding *at) {
    if (form_repeats(at, at->form_distance))
        return SOURCE_RUN;
    uint64_t head_hash = hash_word(word_at(at->record + 8), word_at(at->record));
    size_t distance = displace(at, ENTRY(at->space->by_form, form_hash(at, head_hash)));
    if (form_repeats(at, distance)) {
        put_distance(at, at->form_distance = distance);
        return SOURCE_BACK;
    }
    distance = displace(at, ENTRY(at->space->by_head, head_hash));
    if (distance && same_head(record_back(at, distance), at->record)) {
        put_distance(at, distance);
        put_patch(at, record_back(at, distance));
        return SOURCE_PATCH;
    }
    at->out = put(put(at->out, at->record, HEAD), at->record + REST, at->size - REST);
    return SOURCE_NEW;
}

/* The earlier record may be too short to have a subject. The bytes at that place do just as well. */
ALWAYS_INLINE bool subject_repeats(const struct folding *at, size_t distance) {
    return distance && word_at(record_back(at, distance) + HEAD) == word_at(at->record + HEAD);
}

ALWAYS_INLINE enum source fold_subject(struct folding *at) {
    if (subject_repeats(at, at->subject_distance))
        return SOURCE_RUN;
    size_t distance = displace(at, ENTRY(at->space->by_subject, hash_word(0, word_at(at->record + HEAD))));
    if (subject_repeats(at, distance)) {
        put_distance(at, at->subject_distance = distance);
        return SOURCE_BACK;
    }
    at->out = put(at->out, at->record + HEAD, SUBJECT);
    return SOURCE_NEW;
}

size_t fold_records(uint8_t *into, const uint8_t *records, size_t size, size_t count, struct fold_space *space) {
    if (count > FOLD_MAX_RECORDS || size > TRACE_MAX_CHUNK)
        return 0;
    struct folding at = {.records = records, .out = into + count, .space = space};
    size_t offset = 0;
    memset(space, 0, offsetof(struct fold_space, offsets));
    for (; at.index < count; at.index++, offset += at.size) {
        at.record = records + offset;
        __builtin_prefetch(at.record + FETCH_AHEAD); /* a training step has pushed the chunk out of the near caches */
        __builtin_prefetch(at.record + FETCH_AHEAD + 64);
        if (size - offset < HEAD || (at.size = size_of(at.record)) < HEAD || at.size > size - offset)
            return 0;
        space->offsets[at.index] = (uint32_t)offset;
        if (UNLIKELY(at.size < REST)) {
            at.out = put(at.out, at.record, at.size);
            into[at.index] = SOURCE_NEW;
        } else {
            enum source form = fold_form(&at);
            into[at.index] = (uint8_t)(form | fold_subject(&at) << 2);
        }
    }
    return offset == size ? (size_t)(at.out - into) : 0;
}

/* ---- Unfolding ---- */

struct unfolding {
    uint8_t *records, *record;
    size_t index, size, room;
    size_t form_distance, subject_distance;
    const uint8_t *in, *end;
    struct fold_space *space;
};

static bool take(struct unfolding *at, void *into, size_t size) {
    if (size > (size_t)(at->end - at->in))
        return false;
    memcpy(into, at->in, size);
    at->in += size;
    return true;
}

/* Reads a new distance unless the source is a run. NULL if it leads to no record. */
static const uint8_t *follow(struct unfolding *at, enum source source, size_t *distance) {
    uint16_t given = 0;
    if (source != SOURCE_RUN)
        *distance = take(at, &given, sizeof given) ? given : 0;
    return *distance && *distance <= at->index ? at->records + at->space->offsets[at->index - *distance] : NULL;
}

static bool take_patch(struct unfolding *at) {
    size_t offset = REST;
    uint8_t mask = 0;
    for (unsigned cell = 0; offset + CELL <= at->size; cell = (cell + 1) % CELLS_A_MASK, offset += CELL)
        if ((!cell && !take(at, &mask, 1)) || ((mask >> cell & 1) && !take(at, at->record + offset, CELL)))
            return false;
    return take(at, at->record + offset, at->size - offset);
}

static bool unfold_form(struct unfolding *at, enum source source) {
    if (source == SOURCE_NEW) {
        if (at->room < HEAD || !take(at, at->record, HEAD))
            return false;
        at->size = size_of(at->record);
        size_t rest = at->size < REST ? HEAD : REST;
        return at->size >= HEAD && at->size <= at->room && take(at, at->record + rest, at->size - rest);
    }
    const uint8_t *earlier = follow(at, source, source == SOURCE_PATCH ? &(size_t){0} : &at->form_distance);
    if (!earlier || (at->size = size_of(earlier)) < REST || at->size > at->room)
        return false;
    memcpy(at->record, earlier, at->size);
    return source != SOURCE_PATCH || take_patch(at);
}

static bool unfold_subject(struct unfolding *at, enum source source) {
    if (source >= SOURCE_NEW)
        return source == SOURCE_NEW && take(at, at->record + HEAD, SUBJECT);
    const uint8_t *earlier = follow(at, source, &at->subject_distance);
    if (earlier)
        memcpy(at->record + HEAD, earlier + HEAD, SUBJECT);
    return earlier != NULL;
}

size_t unfold_records(uint8_t *into, const uint8_t *folded, size_t size, size_t count, struct fold_space *space) {
    if (count > FOLD_MAX_RECORDS || count > size)
        return 0;
    struct unfolding at = {.records = into,
                           .record = into,
                           .room = TRACE_MAX_CHUNK,
                           .in = folded + count,
                           .end = folded + size,
                           .space = space};
    for (; at.index < count; at.index++, at.record += at.size, at.room -= at.size) {
        unsigned code = folded[at.index];
        if (!unfold_form(&at, code & 3) || (at.size >= REST && !unfold_subject(&at, code >> 2)))
            return 0;
        space->offsets[at.index] = (uint32_t)(at.record - into);
    }
    return at.in == at.end ? (size_t)(at.record - into) : 0;
}
