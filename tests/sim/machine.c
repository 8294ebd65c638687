// The simulated machine, as the SIM_* variables describe it. The driver and NVML both look at it.
#include "tests/sim/sim.h"

#include <stdio.h>

static long own_bytes[SIM_MAX_DEVICES];
static int own_contexts[SIM_MAX_DEVICES];

long sim_setting(const char *variable, long fallback) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 0) : fallback;
}

void sim_device_setting(const char *variable, const char *fallback, int device, char *text, size_t size) {
    const char *entry = getenv(variable);
    if (!entry)
        entry = fallback;
    for (const char *comma; device > 0 && (comma = strchr(entry, ',')); device--)
        entry = comma + 1;
    snprintf(text, size, "%.*s", (int)strcspn(entry, ","), entry);
}

static long device_number(const char *variable, const char *fallback, int device) {
    char text[32];
    sim_device_setting(variable, fallback, device, text, sizeof text);
    return strtol(text, NULL, 10);
}

int sim_device_count(void) {
    long count = sim_setting("SIM_DEVICES", 1);
    return count < SIM_MAX_DEVICES ? (int)count : SIM_MAX_DEVICES;
}

int sim_driver_version(void) {
    return (int)sim_setting("SIM_DRIVER_VERSION", 13000);
}

int sim_holders(struct sim_holder holders[SIM_MAX_HOLDERS]) {
    int count = 0;
    for (const char *entry = getenv("SIM_HOLDERS"); entry && *entry && count < SIM_MAX_HOLDERS; count++) {
        char *name;
        holders[count].pid = strtoul(entry, &name, 10);
        name += *name == ':';
        int length = (int)strcspn(name, ":,");
        snprintf(holders[count].name, sizeof holders[count].name, "%.*s", length, name);
        holders[count].bytes = name[length] == ':' ? strtoul(name + length + 1, NULL, 10) * MIB : 0;
        entry = strchrnul(name, ',');
        entry += *entry == ',';
    }
    return count;
}

// What is free before this process allocates anything.
static long unclaimed_bytes(int ordinal, long total_bytes) {
    if (getenv("SIM_FREE_MIB"))
        return device_number("SIM_FREE_MIB", "", ordinal) * MIB;
    struct sim_holder *holders = calloc(SIM_MAX_HOLDERS, sizeof *holders); // some callers have small stacks
    for (int i = ordinal == 0 ? sim_holders(holders) : 0; i > 0; i--)
        total_bytes -= (long)holders[i - 1].bytes;
    free(holders);
    return total_bytes;
}

struct sim_device sim_device(int ordinal) {
    struct sim_device device = {
        .compute_mode = (int)device_number("SIM_COMPUTE_MODE", "0", ordinal),
        .total_bytes = device_number("SIM_TOTAL_MIB", "81920", ordinal) * MIB,
        .own_bytes = __atomic_load_n(&own_bytes[ordinal], __ATOMIC_RELAXED),
        .own_contexts = __atomic_load_n(&own_contexts[ordinal], __ATOMIC_RELAXED),
    };
    sim_device_setting("SIM_NAME", "Simulated GPU", ordinal, device.name, sizeof device.name);
    char capability[16], *minor;
    sim_device_setting("SIM_CC", "9.0", ordinal, capability, sizeof capability);
    device.cc_major = (int)strtol(capability, &minor, 10);
    device.cc_minor = *minor ? (int)strtol(minor + 1, NULL, 10) : 0;
    long free_bytes = unclaimed_bytes(ordinal, (long)device.total_bytes) - (long)device.own_bytes;
    device.free_bytes = free_bytes > 0 ? free_bytes : 0;
    return device;
}

void sim_device_uuid(int ordinal, unsigned char uuid[16]) {
    memset(uuid, 0x5a, 15);
    uuid[15] = ordinal;
}

void sim_device_account(int ordinal, long bytes, int contexts) {
    __atomic_add_fetch(&own_bytes[ordinal], bytes, __ATOMIC_RELAXED);
    __atomic_add_fetch(&own_contexts[ordinal], contexts, __ATOMIC_RELAXED);
}
