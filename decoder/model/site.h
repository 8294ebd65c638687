/* Sites: the places in the job that launches and other calls came from (common/format/sites.h). Any id may be given. */
#pragma once

#include "common/format/sites.h"
#include "decoder/model/stack.h"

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
