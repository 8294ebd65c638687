/* Facts about the process and its surroundings, for RING_ENVIRONMENT. */
#pragma once

#include "common/format/note.h"

/* Once, as the trace opens. */
void environment_describe_process(bool forked);

/* Notes each variable on the allow-list whose value is new. `when` names the moment at which it takes effect. */
void environment_describe_variables(const char *when);

/* Notes the version of the ptxas on PATH, once. That means reading through the whole program. */
void environment_describe_ptxas(void);

/* Notes which frameworks are loaded, since that says which GPU libraries ought to be. */
void environment_describe_frameworks(void);

/* For an incident: what keeps the driver from reserving the addresses that it needs. */
void environment_describe_address_space(struct note_writer *notes);
