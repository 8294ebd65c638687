/* Sites: the places in the job that launches and other calls came from (common/format/sites.h). Any id may be given. */
#pragma once

#include "common/format/sites.h"
#include "decoder/stack/stack.h"

/* NULL unless the id is that of an item of this kind. It lives as long as the trace. */
const struct site_item *site_item(const struct trace *trace, uint32_t id, enum site_kind kind);
/* "" unless the id is that of a text. */
const char *site_text(const struct trace *trace, uint32_t id);
/* One more than the highest id. */
uint32_t site_count(const struct trace *trace);

/* The stack of a frame or a launch. It is empty for a thread that ran no Python. Native lines are looked up. */
struct stack site_stack(const struct trace *trace, uint32_t id);
/* The name of such a thread, or NULL. */
const char *site_thread(const struct trace *trace, uint32_t id);

/* PyTorch's backward pass runs on threads without Python. But backward() first fills a tensor with ones, and that
 * launch has the job's line. These recognise such a thread, and such a launch. */
bool site_is_backward_thread(const struct trace *trace, uint32_t id);
bool site_starts_backward_pass(const struct trace *trace, uint32_t id);

/* The id of a launch's stack; any other id is returned as it is. */
uint32_t site_stack_id(const struct trace *trace, uint32_t id);
/* The part of a stack from the user's innermost frame outwards; all of it if there is no such frame. */
uint32_t site_users_frame(const struct trace *trace, uint32_t stack);
/* Equal for one line in all traces. 0 unless the id is that of a frame in the job's own Python or Julia. */
uint64_t site_users_line_key(const struct trace *trace, uint32_t id);
/* The outer part that two stacks share, or 0. */
uint32_t site_common_stack(const struct trace *trace, uint32_t a, uint32_t b);

/* Of a launch: its kernel's mangled name or NULL, and the file name of the module that launched that or "". */
const char *site_kernel_name(const struct trace *trace, uint32_t id);
const char *site_launcher(const struct trace *trace, uint32_t id);

/* The site that a call's record holds, or 0. */
uint32_t call_site(const struct call *call);
