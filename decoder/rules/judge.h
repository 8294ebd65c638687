/* Holds calls and processes against the rules. */
#pragma once

#include "decoder/rules/rule.h"

/* Whether any rule looks at successful calls of this function. */
bool rules_watch_success(const struct call *call);

/* Every finding for a call, strongest first. A failed call that no rule fits gets an "unexplained" one. A failed call
 * whose findings are all ignored gets none. */
struct finding_list judge_call(const struct call *call);

/* If a failed call is routine, fills in `*finding` with the reason, under the routine rule's id. */
bool judge_routine(const struct call *call, struct finding *finding);
/* Marks a diagnosis as harmless for the reason that judge_routine() found. */
void mark_routine(struct finding *diagnosis, const struct rule *rule, const char *reason);

/* What can be said of a process apart from its failed calls, by the rules of these stages. */
struct finding_list judge_process(const struct trace *trace, enum stage first, enum stage last);
