/* The uncaught Python exception that ends the process, if one does. */
#pragma once

/* Asks the interpreter, if there is one, to call the shim as it exits. Any thread may do so, without the GIL. */
void exception_watch(void);
