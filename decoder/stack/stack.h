/* Where in the job a pinned call came from. */
#pragma once

#include "decoder/trace/trace.h"

struct stack_frame {
    const char *file;     /* a native frame without debug information gives its module */
    const char *function; /* "" if unknown */
    int64_t line;         /* 0 if unknown */
    const char *language; /* "python", "julia" or "native" */
    uint64_t offset;      /* of a native frame in its module */
};

struct stack {
    const struct stack_frame *frames; /* innermost first, in `scratch` */
    size_t count;
    const struct stack_frame *user; /* the innermost frame outside the frameworks; NULL only if there are none */
    bool from_main_thread;          /* the failing thread ran no Python, so this is where the main thread was */
};

/* Whether it lies outside the frameworks, NVIDIA's libraries and the language's own. */
bool frame_is_users(const struct stack_frame *frame);

/* Chooses the user's frame among frames that are innermost first. */
struct stack stack_from_frames(const struct stack_frame *frames, size_t count);

/* The frames that the user's innermost frame has called, directly or not; all of them if there is no such frame. */
struct stack stack_inside_users_frame(struct stack stack);
/* The index of the innermost frame whose "FILE:FUNCTION" matches one of the shell patterns; `stack.count` if none does.
 */
size_t stack_find_frame(struct stack stack, const char *patterns);
bool stack_has_frame(struct stack stack, const char *patterns);

/* The frames among some notes, which may be NULL. Native ones begin at the note `first`, unless that is NULL. */
struct stack notes_source_stack(const struct note_list *notes);
struct stack notes_native_stack(const struct note_list *notes, const struct note *first, bool symbolize);

/* The Python or Julia stack if there is one, else the native one. `symbolize` looks up native source lines, where
 * addr2line and the very same modules are at hand. */
struct stack call_stack(const struct call *call, bool symbolize);
/* The native stack, whatever else there is. */
struct stack call_native_stack(const struct call *call, bool symbolize);

/* "model.py:41 in forward". A file in the job's working directory is named relative to it. */
const char *stack_frame_text(const struct trace *trace, const struct stack_frame *frame);
