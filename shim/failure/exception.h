/* The uncaught Python exception that ends the process, if one does. */
#pragma once

#include <stdbool.h>

/* Asks the interpreter, if there is one, to call the shim as it exits. Any thread may do so, without the GIL. */
/* Python's exit handler asks `wanted`, which must leave the process recording if it says yes. */
void exception_watch(bool (*wanted)(void));
