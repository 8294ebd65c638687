/* What the shim does around the job's fork(). */
#pragma once

/* Installs the handlers. The process's page must exist. */
void fork_watch(void);
