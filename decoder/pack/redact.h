/* Takes the names of people and machines out of text. Equal names get equal stand-ins and different names different
 * ones, so every comparison that a rule makes comes out as before. */
#pragma once

#include "decoder/job/paths.h"

struct redactor;

/* Learns the names from the traces' own text, from their owners, and from whoever is running this. */
struct redactor *redactor_for(const struct path_list *paths);
void redactor_free(struct redactor *redactor);

/* These give a copy in `scratch`. With a NULL redactor, nothing is taken out. */

/* Homes become /HOME, /HOME2, ...; user names USER, ...; host names HOST1, ...; folders that are not known to be
 * public DIR1, ...; titles PROG1, ...; launchers' ids JOB1, ...; and UUIDs are numbered. */
const char *redacted(struct redactor *redactor, const char *raw);
/* For what is known to be a host name, even if it is too common a word to replace elsewhere. */
const char *redacted_host(struct redactor *redactor, const char *host);
