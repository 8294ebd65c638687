#include "common/format/communicators.h"

uint64_t operation_bytes(const struct operation *operation) {
    static const uint8_t sizes[] = {1, 1, 4, 4, 8,
                                    8, 2, 4, 8, 2}; /* by ncclDataType_t; the later ones are 8-bit floats */
    return operation->count * (operation->type < COUNT_OF(sizes) ? sizes[operation->type] : 1);
}

uint32_t operation_history(uint32_t before, const char *function, const struct operation *operation) {
    const char *name = same_text(function, "ncclBcast")                                           ? "ncclBroadcast"
                       : same_text(function, "ncclRecv") || same_text(function, "ncclRecvConfig") ? "ncclSend"
                                                                                                  : function;
    uint64_t history = hash_bytes(before, name, strlen(name) - (ends_with(name, "Config") ? strlen("Config") : 0));
    history = hash_word(hash_word(history, operation_bytes(operation)), (uint32_t)operation->root);
    if (operation->reduction != NO_REDUCTION)
        history = hash_word(history, (uint64_t)operation->type << 8 | operation->reduction);
    return (uint32_t)(history >> 32);
}
