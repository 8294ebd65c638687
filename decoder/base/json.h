/* JSON from text and numbers that a trace holds. Each value is a new reference. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Bytes that are not UTF-8 become \xNN. NULL gives null. */
json_t *json_text(const char *raw);
/* A number, or a string for what a 64-bit signed integer cannot hold. */
json_t *json_unsigned(uint64_t value);
/* The number if it is known, and else null. */
json_t *json_integer_if(bool known, int64_t value);
/* Takes over `value`. The key need not be UTF-8. */
void json_put(json_t *object, const char *key, json_t *value);

/* Writes one line, or one indented document, and releases the value. */
void print_json_line(FILE *out, json_t *value);
void print_json_document(FILE *out, json_t *value);
