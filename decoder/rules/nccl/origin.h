/* Where in the job a collective or a transfer came from, and what its framework made it for. `site` is the operation's
 * own. purposes.txt is the table of purposes, and explains its columns. */
#pragma once

#include "common/format/communicators.h"
#include "decoder/knowledge/data_table.h"
#include "decoder/stack/stack.h"

DATA_TABLE_ROW(purpose, *frames, *pass, *signal, *words, *if_different, *if_alone);

/* Never NULL. If no row fits, every column is NULL. */
const struct purpose *purpose_of(const struct trace *trace, uint32_t site);

/* The number of the first collective from `oldest` on that a signal's handler made; `entry->count` if there is none. */
uint64_t first_collective_of_handler(const struct trace *trace, const struct communicator *entry, uint64_t oldest);

/* The site's stack. For a backward pass that ran none of the job's code, it is the stack that called backward(). */
struct stack origin_stack(const struct trace *trace, uint32_t site);

/* " at train.py:54 in step (a backward pass)", or as much of that as is known. */
const char *origin_text(const struct trace *trace, uint32_t site);

/* The first of the job's own lines that made GPU calls in `trace`, but none in `other`. Lines that had made some before
 * the first call from `site` are left out. NULL if there is none. */
const char *line_run_alone(const struct trace *trace, uint32_t site, const struct trace *other);

/* The fix for ranks whose collectives differ and have these purposes, or NULL. */
const char *fix_for_purposes(const struct purpose *a, const struct purpose *b);
