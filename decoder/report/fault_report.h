/* A kernel fault's part of a finding, as text and as JSON. */
#pragma once

#include "decoder/base/json.h"
#include "decoder/report/lines.h"

/* Where it was launched, or else the suspects. */
void add_fault_lines(struct lines *lines, const struct finding *finding, enum verbosity verbosity);
/* Where the job learnt of it. */
void add_noticed_lines(struct lines *lines, const struct finding *finding);

/* Adds "kernel", "suspects" and "assertion", for any finding. */
void json_add_fault(json_t *json, const struct finding *finding);
