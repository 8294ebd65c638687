// Call counts and injected faults, for all simulated libraries of a process.
#include "tests/sim/control.h"
#include "tests/sim/sim.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum action { RETURN_STATUS, HANG, CRASH, ABORT };

struct sim_function {
    char name[96];
    long calls;
    enum action action;
    int status;
    long fault_from, fault_until; // call numbers, the second excluded
    int (*callback)(void);
};

static struct sim_function functions[512];
static size_t function_count;
static pthread_mutex_t functions_lock = PTHREAD_MUTEX_INITIALIZER;
static int kernel_fault;

static _Noreturn void refuse(const char *reason, const char *text) {
    fprintf(stderr, "sim: %s: %s\n", reason, text);
    _exit(125);
}

static void lock_functions(void) {
    pthread_mutex_lock(&functions_lock);
}

static void unlock_functions(void) {
    pthread_mutex_unlock(&functions_lock);
}

static struct sim_function *find_function(const char *name) {
    lock_functions();
    size_t i = 0;
    while (i < function_count && strcmp(functions[i].name, name) != 0)
        i++;
    if (i == sizeof functions / sizeof *functions)
        refuse("too many functions", name);
    if (i == function_count)
        snprintf(functions[function_count++].name, sizeof functions[i].name, "%s", name);
    unlock_functions();
    return &functions[i];
}

static long parse_number(const char *text) {
    char *end;
    long number = strtol(text, &end, 0);
    if (end == text || *end)
        refuse("not a number in a fault", text);
    return number;
}

static enum action parse_action(const char *text) {
    static const char *const names[] = {[HANG] = "hang", [CRASH] = "crash", [ABORT] = "abort"};
    for (enum action action = HANG; action <= ABORT; action++)
        if (strcmp(text, names[action]) == 0)
            return action;
    return RETURN_STATUS;
}

static void inject_one(char *fault) {
    const char *name = strsep(&fault, "=");
    if (!fault)
        refuse("expected FUNCTION=ACTION", name);
    struct sim_function *function = find_function(name);
    const char *action = strsep(&fault, ",");
    function->action = parse_action(action);
    function->status = function->action == RETURN_STATUS ? (int)parse_number(action) : 0;

    long from = 1, first = LONG_MAX / 2;
    for (const char *option; (option = strsep(&fault, ","));) {
        if (strncmp(option, "from=", 5) == 0)
            from = parse_number(option + 5);
        else if (strncmp(option, "first=", 6) == 0)
            first = parse_number(option + 6);
        else
            refuse("unknown option in a fault", option);
    }
    function->fault_from = simCalls(name) + from;
    function->fault_until = function->fault_from + first;
}

void simInject(const char *faults) {
    char *copy = strdup(faults), *rest = copy;
    for (char *fault; (fault = strsep(&rest, "; "));)
        if (*fault)
            inject_one(fault);
    free(copy);
}

void simSetCallback(const char *function, int (*callback)(void)) {
    find_function(function)->callback = callback;
}

long simCalls(const char *function) {
    return __atomic_load_n(&find_function(function)->calls, __ATOMIC_RELAXED);
}

void simKernelFault(int status) {
    __atomic_store_n(&kernel_fault, status, __ATOMIC_RELAXED);
}

int sim_kernel_fault(void) {
    return __atomic_load_n(&kernel_fault, __ATOMIC_RELAXED);
}

static int carry_out_fault(const struct sim_function *function) {
    while (function->action == HANG)
        pause();
    if (function->action == CRASH)
        raise(SIGSEGV);
    if (function->action == ABORT)
        abort();
    return function->status;
}

int sim_enter(struct sim_function **cache, const char *name) {
    struct sim_function *function = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
    if (!function) {
        function = find_function(name);
        __atomic_store_n(cache, function, __ATOMIC_RELEASE);
    }
    long call = __atomic_add_fetch(&function->calls, 1, __ATOMIC_RELAXED);
    if (function->callback)
        RETURN_IF_FAILED(function->callback());
    return call >= function->fault_from && call < function->fault_until ? carry_out_fault(function) : 0;
}

__attribute__((constructor)) static void start(void) {
    pthread_atfork(lock_functions, unlock_functions, unlock_functions);
    const char *faults = getenv("SIM_FAULTS");
    if (faults)
        simInject(faults);
}
