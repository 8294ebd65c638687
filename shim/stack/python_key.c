/* A thread's own frames stand still while it is in a call, with or without the GIL, so they are read directly. That is
 * done only once a stack has been read through the kernel and has proved the layout right. */
#include "shim/stack/python_key.h"

#include "shim/os/loaded.h"
#include "shim/os/peek.h"
#include "shim/stack/python_layout.h"

enum trust { UNREADABLE, UNPROVED, PROVED };

static struct python python;
static uint8_t trust;

void python_key_start(void) {
    if (python.this_thread)
        return;
    loaded_for_each_from_start_up(python_find_in, &python);
    trust = python.layout && python.is_finalizing && !python.is_prerelease ? UNPROVED : UNREADABLE;
}

bool process_runs_python(void) {
    return python.this_thread != NULL;
}

static uintptr_t word_at(uintptr_t address) {
    return load_unsigned((const void *)address, sizeof(uintptr_t));
}

static bool is_sound_code(const struct python_layout *layout, uintptr_t code) {
    uintptr_t lines = peek_word(code + layout->code.lines);
    return peek_word(code + layout->object.type) == python.code_type && peek_word(lines + layout->object.type) &&
           peek_word(lines + layout->bytes.size) <= INT32_MAX;
}

/* Stays UNPROVED if the thread has no frame to judge by. */
COLD static enum trust try_layout(const struct python_layout *layout, uintptr_t thread) {
    enum trust verdict = UNPROVED;
    uintptr_t address = peek_word(thread + layout->thread.frame);
    if (address && layout->thread.has_cframe)
        address = peek_word(address + layout->thread.frame_in_cframe);
    for (unsigned depth = 0; address && depth < MOST_PYTHON_FRAMES; depth++) {
        uint8_t frame[UINT8_MAX] = {0};
        if (peek(frame, address, sizeof frame) <= max_u64(layout->frame.owner, layout->frame.position))
            return UNREADABLE;
        if (python_frame_has_code(layout, frame)) {
            if (!is_sound_code(layout, python_frame_code(layout, frame)))
                return UNREADABLE;
            verdict = PROVED;
        }
        address = load_unsigned(frame + layout->frame.back, sizeof address);
    }
    return verdict;
}

/* A notebook compiles each statement, runs it and frees it, and the next one gets its address. Only the start of their
 * tables of lines tells them apart. */
ALWAYS_INLINE uint64_t key_of_lines(const struct python_layout *layout, uintptr_t code) {
    enum { TELLING_BYTES = 16 };
    uintptr_t lines = word_at(code + layout->code.lines);
    return hash_bytes(0, (const void *)(lines + layout->bytes.data),
                      min_u64(word_at(lines + layout->bytes.size), TELLING_BYTES));
}

ALWAYS_INLINE uint64_t key_of_frame(const struct python_layout *layout, const uint8_t *frame) {
    enum { IS_FUNCTION = 1 /* CO_OPTIMIZED */ };
    uintptr_t code = python_frame_code(layout, frame);
    uint64_t first_line = load_unsigned((const void *)(code + layout->code.first_line), sizeof(int));
    uint64_t key = hash_word(code ^ first_line << 48, word_at(code + layout->code.file));
    if (!(*(const uint8_t *)(code + layout->code.flags) & IS_FUNCTION))
        key ^= key_of_lines(layout, code);
    return key + python_frame_position(layout, frame);
}

/* The code of an outer frame is seldom in the processor's cache, so a function is told by the frame alone. Its code can
 * be mistaken for other code at the same address only while one statement of the main program runs. */
ALWAYS_INLINE uint64_t key_of_outer_frame(const struct python_layout *layout, const uint8_t *frame) {
    if (UNLIKELY(word_at((uintptr_t)frame + layout->frame.locals)))
        return key_of_frame(layout, frame);
    uint64_t globals = word_at((uintptr_t)frame + layout->frame.globals);
    return (python_frame_code(layout, frame) << 20 ^ globals << 7) + python_frame_position(layout, frame);
}

/* Where the frames of the latest stack lay. The next one shares most of them, and they have left the cache meanwhile.
 * Fetching them side by side is faster than by following the chain. Threads may mix it up, since it is only a hint. */
static struct {
    unsigned count;
    uintptr_t frames[MOST_PYTHON_FRAMES];
} latest;

ALWAYS_INLINE void prefetch_latest_frames(const struct python_layout *layout) {
    unsigned last_field = max_u64(layout->frame.owner, layout->frame.position);
    for (unsigned i = 0, count = __atomic_load_n(&latest.count, __ATOMIC_RELAXED); i < count; i++) {
        const uint8_t *frame = (const uint8_t *)__atomic_load_n(&latest.frames[i], __ATOMIC_RELAXED);
        __builtin_prefetch(frame);
        __builtin_prefetch(frame + last_field);
    }
}

HOT uint64_t python_stack_key(void) {
    const struct python_layout *layout = python.layout;
    enum trust known = __atomic_load_n(&trust, __ATOMIC_RELAXED);
    /* An interpreter that is ending frees the frames of its other threads. */
    uintptr_t thread = known != UNREADABLE && !python.is_finalizing() ? python.this_thread() : 0;
    if (!thread)
        return 0;
    if (UNLIKELY(known == UNPROVED)) {
        if ((known = try_layout(layout, thread)) != UNPROVED)
            __atomic_store_n(&trust, known, __ATOMIC_RELAXED);
        if (known != PROVED)
            return 0;
    }
    uintptr_t frame = word_at(thread + layout->thread.frame);
    if (frame && layout->thread.has_cframe)
        frame = word_at(frame + layout->thread.frame_in_cframe);
    if (!frame)
        return 0;
    prefetch_latest_frames(layout);
    uint64_t key = 0;
    unsigned depth = 0;
    for (; frame && depth < MOST_PYTHON_FRAMES; depth++) {
        const uint8_t *fields = (const uint8_t *)frame;
        __atomic_store_n(&latest.frames[depth], frame, __ATOMIC_RELAXED);
        if (python_frame_has_code(layout, fields))
            key = hash_word(key, key ? key_of_outer_frame(layout, fields) : key_of_frame(layout, fields));
        frame = word_at(frame + layout->frame.back);
    }
    __atomic_store_n(&latest.count, depth, __ATOMIC_RELAXED);
    return key;
}
