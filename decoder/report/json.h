/* The JSON forms of calls and findings. Keys may be added, but never removed or renamed. Each returns a new reference.
 */
#pragma once

#include "decoder/model/stack.h"
#include "decoder/rules/finding.h"

#include <jansson.h>
#include <stdio.h>

/* Bytes that are not UTF-8 become \xNN. NULL gives null. */
json_t *json_text(const char *raw);
/* A number, or a string for what a 64-bit signed integer cannot hold. */
json_t *json_unsigned(uint64_t value);
json_t *json_value(struct value value);

/* A call that did not succeed also gets its "objects", and its "pointers" where they were looked up. */
json_t *json_call(const struct call *call);
json_t *json_stack(struct stack stack);
/* `symbolize` looks up native source lines, which takes a while. */
json_t *json_finding(const struct finding *finding, bool symbolize);

/* Writes one line, or one indented document, and releases the value. */
void print_json_line(FILE *out, json_t *value);
void print_json_document(FILE *out, json_t *value);
