/* What the shim does when the job calls exit(). */
#pragma once

void exit_watch(void);
