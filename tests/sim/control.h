// Steers the simulated libraries from inside a job. docs/testing.md lists the SIM_* variables that do so from outside.
#ifndef SIM_CONTROL_H
#define SIM_CONTROL_H

#ifdef __cplusplus
extern "C" {
#endif

// Adds faults, in the syntax of SIM_FAULTS: "FUNCTION=ACTION[,from=N][,first=N];...". ACTION is a status, `hang`,
// `crash` or `abort`. The fault starts at the Nth call from now (default 1) and lasts `first` calls (default: for
// ever). It replaces the function's earlier fault, so "FUNCTION=0" lifts one.
void simInject(const char *faults);

// Runs `callback` at the start of each call of `function`, with no lock held; NULL removes it. A result other than 0
// becomes the call's status. The callback may call any library, throw or longjmp.
void simSetCallback(const char *function, int (*callback)(void));

// How often `function` has been entered: a count that owes nothing to the shim.
long simCalls(const char *function);

// Makes the next wait, and most driver calls after it, return `status`, as a faulting kernel does.
void simKernelFault(int status);

#ifdef __cplusplus
}
#endif
#endif
