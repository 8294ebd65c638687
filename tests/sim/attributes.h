// A descriptor that keeps whatever attributes it is given, as cuBLASLt's and those of cuDNN's backend do.
#ifndef SIM_ATTRIBUTES_H
#define SIM_ATTRIBUTES_H

#include "tests/sim/sim.h"

struct attribute {
    int name;
    size_t size;
    struct attribute *next;
    char value[];
};

struct attributes {
    struct attribute *newest;
};

static inline struct attributes *attributes_new(void) {
    return calloc(1, sizeof(struct attributes));
}

static inline void attributes_set(struct attributes *attributes, int name, const void *value, size_t size) {
    struct attribute *attribute = malloc(sizeof *attribute + size);
    *attribute = (struct attribute){name, size, attributes->newest};
    memcpy(attribute->value, value, size);
    attributes->newest = attribute;
}

// Copies at most `capacity` bytes, and returns the attribute's size: 0 if it was never set.
static inline size_t attributes_get(const struct attributes *attributes, int name, void *value, size_t capacity) {
    const struct attribute *attribute = attributes->newest;
    while (attribute && attribute->name != name)
        attribute = attribute->next;
    if (attribute && value)
        memcpy(value, attribute->value, attribute->size < capacity ? attribute->size : capacity);
    return attribute ? attribute->size : 0;
}

static inline void attributes_free(struct attributes *attributes) {
    for (struct attribute *next, *attribute = attributes ? attributes->newest : NULL; attribute; attribute = next) {
        next = attribute->next;
        free(attribute);
    }
    free(attributes);
}

#endif
