// Contexts and compute modes.
#include "tests/sim/cuda/driver.h"

enum { PROHIBITED = 2, EXCLUSIVE_PROCESS = 3, STACK_DEPTH = 32, POOL_SIZE = 1024 };

static struct context pool[POOL_SIZE], primary[SIM_MAX_DEVICES];
static unsigned contexts_made;
static int primary_references[SIM_MAX_DEVICES];
static __thread struct context *stack[STACK_DEPTH];
static __thread unsigned depth; // wraps round, so that a job may create any number of contexts

struct context *current_context(void) {
    struct context *top = depth ? stack[(depth - 1) % STACK_DEPTH] : NULL;
    return top && top->alive ? top : NULL;
}

static void push(struct context *context) {
    stack[depth++ % STACK_DEPTH] = context;
}

static int open_context(struct context *context, unsigned flags, int ordinal) {
    struct sim_device device = sim_device(ordinal);
    static struct sim_holder holders[SIM_MAX_HOLDERS]; // only their number counts, and some callers have small stacks
    bool taken = device.own_contexts > 0 || (ordinal == 0 && sim_holders(holders) > 0);
    if (device.compute_mode == PROHIBITED || (device.compute_mode == EXCLUSIVE_PROCESS && taken))
        return (int)sim_setting("SIM_BUSY_STATUS", sim_driver_version() >= 11070 ? DEVICE_UNAVAILABLE : INVALID_DEVICE);
    if (device.free_bytes == 0)
        return OUT_OF_MEMORY;
    *context = (struct context){.device = ordinal, .flags = flags, .alive = true};
    sim_device_account(ordinal, 0, 1);
    return 0;
}

static int close_context(struct context *context) {
    if (!context || !context->alive)
        return INVALID_CONTEXT;
    depth -= context == current_context();
    context->alive = false;
    sim_device_account(context->device, 0, -1);
    return 0;
}

static int create(struct context **pctx, unsigned flags, int dev) {
    if (!pctx || flags > 0xFF || __builtin_popcount(flags & 7) > 1)
        return INVALID_VALUE;
    RETURN_IF_FAILED(check_device(dev));
    struct context *context = &pool[contexts_made++ % POOL_SIZE];
    RETURN_IF_FAILED(open_context(context, flags, dev));
    push(context);
    *pctx = context;
    return 0;
}

API(cuCtxCreate, 2000, struct context **pctx, unsigned flags, int dev) {
    ENTER(INIT);
    return create(pctx, flags, dev);
}

API(cuCtxCreate_v2, 3020, struct context **pctx, unsigned flags, int dev) {
    ENTER(INIT);
    return create(pctx, flags, dev);
}

API(cuCtxCreate_v3, 11040, struct context **pctx, void *paramsArray, int numParams, unsigned flags, int dev) {
    ENTER(INIT);
    return create(pctx, flags, dev);
}

API(cuCtxCreate_v4, 12050, struct context **pctx, void *ctxCreateParams, unsigned flags, int dev) {
    ENTER(INIT);
    return create(pctx, flags, dev);
}

API(cuCtxDestroy_v2, 4000, struct context *ctx) {
    ENTER(INIT);
    return close_context(ctx);
}

API(cuDevicePrimaryCtxRetain, 7000, struct context **pctx, int dev) {
    ENTER_FOR_DEVICE(dev);
    if (!primary[dev].alive)
        RETURN_IF_FAILED(open_context(&primary[dev], primary[dev].flags, dev));
    primary_references[dev]++;
    *pctx = &primary[dev];
    return 0;
}

API(cuDevicePrimaryCtxRelease_v2, 11000, int dev) {
    ENTER_FOR_DEVICE(dev);
    if (primary_references[dev] == 0)
        return INVALID_CONTEXT;
    return --primary_references[dev] ? 0 : close_context(&primary[dev]);
}

API(cuDevicePrimaryCtxReset_v2, 11000, int dev) {
    ENTER_FOR_DEVICE(dev);
    primary_references[dev] = 0;
    return primary[dev].alive ? close_context(&primary[dev]) : 0;
}

API(cuDevicePrimaryCtxSetFlags_v2, 11000, int dev, unsigned flags) {
    ENTER_FOR_DEVICE(dev);
    primary[dev].flags = flags;
    return 0;
}

API(cuDevicePrimaryCtxGetState, 7000, int dev, unsigned *flags, int *active) {
    ENTER_FOR_DEVICE(dev);
    *flags = primary[dev].flags;
    *active = primary[dev].alive;
    return 0;
}

API(cuCtxGetCurrent, 4000, struct context **pctx) {
    ENTER(INIT);
    *pctx = current_context();
    return 0;
}

API(cuCtxSetCurrent, 4000, struct context *ctx) {
    ENTER(INIT);
    depth -= depth > 0;
    if (ctx)
        push(ctx);
    return 0;
}

API(cuCtxPushCurrent_v2, 4000, struct context *ctx) {
    ENTER(INIT);
    if (!ctx)
        return INVALID_VALUE;
    push(ctx);
    return 0;
}

API(cuCtxPopCurrent_v2, 4000, struct context **pctx) {
    ENTER(CONTEXT);
    if (pctx)
        *pctx = current_context();
    depth--;
    return 0;
}

API(cuCtxGetDevice, 2000, int *device) {
    ENTER(CONTEXT);
    *device = current_context()->device;
    return 0;
}

API(cuCtxSynchronize, 2000, void) {
    ENTER(WAIT);
    return 0;
}
