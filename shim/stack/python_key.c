/* A thread's own frames stand still while it is in a call, with or without the GIL, so they are read directly. That is
 * done only once a stack has been read through the kernel and has proved the layout right. */
#include "shim/stack/python_key.h"

#include "shim/os/loaded.h"
#include "shim/os/peek.h"
#include "shim/stack/python_layout.h"

enum { LOOK_AHEAD = 8 };

typedef uint64_t (*key_function)(uintptr_t thread);

HOT_DATA static struct python python;
HOT_DATA static key_function key_of_thread; /* NULL if the frames cannot be read */

/* Where the frames of recent stacks lay. The next one shares most of them, and they have left the cache meanwhile, so
 * they are fetched ahead of the chain. Threads may mix them up, since they are only hints. */
HOT_DATA static _Alignas(64) uintptr_t recent_frames[MOST_PYTHON_FRAMES + LOOK_AHEAD];

bool process_runs_python(void) {
    return python.this_thread != NULL;
}

static uintptr_t word_at(uintptr_t address) {
    return load_unsigned((const void *)address, sizeof(uintptr_t));
}

ALWAYS_INLINE uintptr_t frame_before(const struct python_layout *layout, uintptr_t frame) {
    return word_at(frame + layout->frame.back);
}

/* ---- Keys ---- */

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
 * be mistaken for other code at the same address only while one statement of the main program runs.
 *
 * The interpreter's own frames come in an order that a processor cannot predict. So no branch depends on them: their
 * fields, which are not set, are masked out. */
ALWAYS_INLINE uint64_t key_of_outer_frame(const struct python_layout *layout, const uint8_t *frame) {
    uint64_t mask = -(uint64_t)python_frame_has_code(layout, frame);
    __asm__("" : "+r"(mask)); /* or the compiler turns it back into a branch */
    if (UNLIKELY(word_at((uintptr_t)frame + layout->frame.locals) & mask))
        return key_of_frame(layout, frame);
    uint64_t key =
        word_at((uintptr_t)frame + layout->frame.globals) * HASH_FACTOR + python_frame_position(layout, frame);
    if (!layout->code.start) /* else the position is an address in the code */
        key += python_frame_code(layout, frame) << 20;
    return key & mask;
}

ALWAYS_INLINE void prefetch_frame(const struct python_layout *layout, size_t depth) {
    const uint8_t *frame = (const uint8_t *)__atomic_load_n(&recent_frames[depth], __ATOMIC_RELAXED);
    __builtin_prefetch(frame + layout->frame.back);
    __builtin_prefetch(frame + max_u64(layout->frame.position, layout->frame.owner));
}

ALWAYS_INLINE uint64_t key_of_stack(const struct python_layout *layout, uintptr_t thread) {
    uintptr_t frame = word_at(thread + layout->thread.frame);
    if (frame && layout->thread.has_cframe)
        frame = word_at(frame + layout->thread.frame_in_cframe);
    while (frame && UNLIKELY(!python_frame_has_code(layout, (const uint8_t *)frame)))
        frame = frame_before(layout, frame);
    if (!frame)
        return 0;
#pragma GCC unroll 8
    for (size_t depth = 1; depth <= LOOK_AHEAD; depth++)
        prefetch_frame(layout, depth);
    uint64_t key = key_of_frame(layout, (const uint8_t *)frame);
    for (size_t depth = 1; depth < MOST_PYTHON_FRAMES && (frame = frame_before(layout, frame)); depth++) {
        prefetch_frame(layout, depth + LOOK_AHEAD);
        __atomic_store_n(&recent_frames[depth], frame, __ATOMIC_RELAXED);
        key = key * HASH_FACTOR + key_of_outer_frame(layout, (const uint8_t *)frame);
    }
    return hash_word(0, key);
}

/* A model's stack has dozens of frames. With the offsets as constants, each takes far fewer instructions. */
#define LAYOUT(name, ...)                                                                                              \
    static uint64_t key_in_##name(uintptr_t thread) {                                                                  \
        static const struct python_layout layout = {__VA_ARGS__};                                                      \
        return key_of_stack(&layout, thread);                                                                          \
    }
#include "shim/stack/python_layouts.inc"
#undef LAYOUT

static const key_function key_functions[] = {
#define LAYOUT(name, ...) key_in_##name,
#include "shim/stack/python_layouts.inc"
};

/* ---- Proving the layout ---- */

static bool is_sound_code(const struct python_layout *layout, uintptr_t code) {
    uintptr_t lines = peek_word(code + layout->code.lines);
    return peek_word(code + layout->object.type) == python.code_type && peek_word(lines + layout->object.type) &&
           peek_word(lines + layout->bytes.size) <= INT32_MAX;
}

enum verdict { UNREADABLE, NO_FRAME, PROVED };

static enum verdict try_layout(const struct python_layout *layout, uintptr_t thread) {
    enum verdict verdict = NO_FRAME;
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

COLD static uint64_t key_after_proof(uintptr_t thread) {
    enum verdict verdict = try_layout(python.layout, thread);
    key_function proved = verdict == PROVED ? key_functions[python.layout_index] : NULL;
    if (verdict != NO_FRAME)
        __atomic_store_n(&key_of_thread, proved, __ATOMIC_RELAXED);
    return proved ? proved(thread) : 0;
}

void python_key_start(void) {
    if (python.this_thread)
        return;
    for (size_t i = 0; i < COUNT_OF(recent_frames); i++) /* fetching from an unmapped page is slow */
        recent_frames[i] = (uintptr_t)recent_frames;
    loaded_for_each_from_start_up(python_find_in, &python);
    key_of_thread = python.layout && python.is_finalizing && !python.is_prerelease ? key_after_proof : NULL;
}

HOT uint64_t python_stack_key(void) {
    key_function key_of = __atomic_load_n(&key_of_thread, __ATOMIC_RELAXED);
    /* An interpreter that is ending frees the frames of its other threads. */
    uintptr_t thread = key_of && !python.is_finalizing() ? python.this_thread() : 0;
    return thread ? key_of(thread) : 0;
}
