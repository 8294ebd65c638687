/* Where this copy of gpushim keeps its parts. */
#pragma once

/* The shim's absolute path, in `scratch`. Ends the command with a reason if it is missing. */
const char *shim_path(void);
