// Initialisation, sticky errors, the error log and cuGetProcAddress.
#include "tests/sim/cuda/driver.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

typedef void (*log_callback)(void *user_data, int level, char *message, size_t length);
struct log_listener {
    log_callback callback;
    void *user_data;
};

extern struct entry_point __start_entry_points[] __attribute__((visibility("hidden")));
extern struct entry_point __stop_entry_points[] __attribute__((visibility("hidden")));

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool initialised, forked_after_init;
static struct log_listener listeners[4];
enum { LISTENER_COUNT = sizeof listeners / sizeof *listeners };

int driver_lock(void) {
    return pthread_mutex_lock(&lock);
}

void driver_unlock(const int *locked) {
    pthread_mutex_unlock(&lock);
}

static void after_fork(void) {
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    forked_after_init |= initialised;
    initialised = false;
}

__attribute__((constructor)) static void start(void) {
    pthread_atfork(NULL, NULL, after_fork);
}

int driver_check(enum need need) {
    if (need >= INIT && !initialised)
        return NOT_INITIALIZED;
    if (need >= CONTEXT && !current_context())
        return INVALID_CONTEXT;
    if (need >= LIVE_CONTEXT && current_context()->sticky_error)
        return current_context()->sticky_error;
    if (need < WAIT)
        return 0;
    RETURN_IF_FAILED(check_no_capture());
    return surface_kernel_fault();
}

int driver_fail(int status, const char *format, ...) {
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (int i = 0; i < LISTENER_COUNT; i++)
        if (listeners[i].callback)
            listeners[i].callback(listeners[i].user_data, 0, message, strlen(message));
    return status;
}

API(cuLogsRegisterCallback, 12090, log_callback callbackFunc, void *userData, struct log_listener **callback_out) {
    ENTER(NOTHING);
    for (int i = 0; i < LISTENER_COUNT; i++) {
        if (listeners[i].callback)
            continue;
        listeners[i] = (struct log_listener){callbackFunc, userData};
        if (callback_out)
            *callback_out = &listeners[i];
        return 0;
    }
    return OUT_OF_MEMORY;
}

API(cuLogsUnregisterCallback, 12090, struct log_listener *callback) {
    ENTER(NOTHING);
    callback->callback = NULL;
    return 0;
}

API(cuInit, 2000, unsigned Flags) {
    ENTER(NOTHING);
    if (Flags)
        return driver_fail(INVALID_VALUE, "cuInit takes no flags, but was given %u", Flags);
    if (forked_after_init)
        return NOT_INITIALIZED;
    initialised = visible_device_count() > 0;
    return initialised ? 0 : NO_DEVICE;
}

API(cuDriverGetVersion, 2020, int *driverVersion) {
    ENTER(NOTHING);
    *driverVersion = sim_driver_version();
    return 0;
}

API(cuGetErrorName, 6000, int error, const char **pStr) {
    ENTER(NOTHING);
    *pStr = error ? NULL : "CUDA_SUCCESS";
#define NAME_IF_EQUAL(name, value) *pStr = error == (value) ? "CUDA_ERROR_" #name : *pStr;
    DRIVER_ERRORS(NAME_IF_EQUAL)
    return *pStr ? 0 : INVALID_VALUE;
}

// Whether `symbol` is `name` with at most a version suffix and, if `per_thread`, a stream suffix.
static bool is_form_of(const char *symbol, const char *name, bool per_thread) {
    size_t length = strcspn(symbol, "_");
    return strlen(name) == length && strncmp(symbol, name, length) == 0 && (per_thread || !strstr(symbol, "_pt"));
}

enum { FOUND, NO_SUCH_SYMBOL, VERSION_TOO_LOW };

// The newest form that `version` knows; of two equally new, the per-thread one.
static int look_up(const char *name, void **address, int version, bool per_thread) {
    int result = NO_SUCH_SYMBOL, best_rank = 0;
    *address = NULL;
    for (const struct entry_point *entry = __start_entry_points; entry != __stop_entry_points; entry++) {
        if (!is_form_of(entry->symbol, name, per_thread) || entry->since > sim_driver_version())
            continue;
        result = VERSION_TOO_LOW;
        int rank = 2 * entry->since + (strstr(entry->symbol, "_pt") != NULL);
        if (entry->since <= version && rank > best_rank) {
            best_rank = rank;
            *address = entry->address;
        }
    }
    return *address ? FOUND : result;
}

API(cuGetProcAddress, 11030, const char *symbol, void **pfn, int cudaVersion, uint64_t flags) {
    ENTER(NOTHING);
    if (!symbol || !pfn || flags > 3 || cudaVersion > sim_driver_version())
        return INVALID_VALUE;
    return look_up(symbol, pfn, cudaVersion, flags & 2) == FOUND ? 0 : NOT_FOUND;
}

API(cuGetProcAddress_v2, 12000, const char *symbol, void **pfn, int cudaVersion, uint64_t flags, int *symbolStatus) {
    ENTER(NOTHING);
    if (!symbol || !pfn || flags > 3 || cudaVersion > sim_driver_version())
        return INVALID_VALUE;
    int result = look_up(symbol, pfn, cudaVersion, flags & 2);
    if (symbolStatus)
        *symbolStatus = result;
    return 0;
}
