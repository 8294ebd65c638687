// What the simulated libraries share. Enums are ints and handles are plain pointers, as they are in the ABI.
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// The prototypes are NVIDIA's, and a simulation looks at few of their parameters.
#pragma GCC diagnostic ignored "-Wunused-parameter"

// The version of the library being built; tests/support/sim.py sets it.
#ifndef SIM_MAJOR
#define SIM_MAJOR 9
#define SIM_MINOR 0
#define SIM_PATCH 0
#endif

#define MIB (1024L * 1024)
#define RETURN_IF_FAILED(call)                                                                                         \
    do {                                                                                                               \
        int status_ = (call);                                                                                          \
        if (status_)                                                                                                   \
            return status_;                                                                                            \
    } while (0)

// The first statement of every simulated function: counts the call and carries out any fault injected into it.
#define SIM_ENTER()                                                                                                    \
    static struct sim_function *self_;                                                                                 \
    RETURN_IF_FAILED(sim_enter(&self_, __func__))

// Defines a function that succeeds, whatever its arguments, unless a fault is injected into it.
#define SCRIPTED(name)                                                                                                 \
    int name(void) {                                                                                                   \
        SIM_ENTER();                                                                                                   \
        return 0;                                                                                                      \
    }

struct sim_function;
int sim_enter(struct sim_function **cache, const char *name);
// The status given to simKernelFault, or 0.
int sim_kernel_fault(void);

// Settings are read from the environment at each use, so that a job can change them as it goes.
long sim_setting(const char *variable, long fallback);
// Copies the device's entry of a comma-separated list; the last entry stands for all later devices.
void sim_device_setting(const char *variable, const char *fallback, int device, char *text, size_t size);

struct sim_device {
    char name[96];
    int cc_major, cc_minor, compute_mode;
    size_t total_bytes, free_bytes;
    size_t own_bytes; // allocated by this process
    int own_contexts;
};

struct sim_holder {
    unsigned pid;
    char name[96];
    size_t bytes;
};

enum { SIM_MAX_DEVICES = 16, SIM_MAX_HOLDERS = 80 };

int sim_device_count(void);
struct sim_device sim_device(int ordinal);
void sim_device_uuid(int ordinal, unsigned char uuid[16]);
void sim_device_account(int ordinal, long bytes, int contexts);
// The other processes on device 0. Returns their number.
int sim_holders(struct sim_holder holders[SIM_MAX_HOLDERS]);
int sim_driver_version(void);

#endif
