/* Running out of memory, under whatever status. */
#include "decoder/model/process.h"
#include "decoder/rules/rule.h"

#define HOST_ALLOCATORS "cuMemAllocHost cuMemHostAlloc cuMemHostRegister"
#define ADDRESS_RESERVERS "cuInit cuMemAddressReserve"
/* Less than a library's handle, or a context, needs. */
#define TOO_LITTLE (256 * MIB)
enum { HOLDERS_SHOWN = 4, MOST_HOLDERS = 128 };

struct usage {
    int64_t free, total; /* -1 if unknown */
    const struct note *largest_other;
    int64_t others;
    bool found_self; /* in a container NVML gives the host's pids, and none of them can be told to be ours */
};

/* A number of bytes that is safe to add and subtract; -1 for one that no GPU has. */
static int64_t plausible(int64_t bytes) {
    return bytes >= 0 && bytes <= INT64_MAX >> 16 ? bytes : -1;
}

static struct usage usage_of(const struct call *call) {
    const struct note *memory = call_note(call, "memory") ? call_note(call, "memory") : call_note(call, "usage");
    struct usage usage = {.free = plausible(note_int(memory, "free", -1)),
                          .total = plausible(note_int(memory, "total", note_int(call_device(call), "memory", -1)))};
    for (const struct note *holder = call_note(call, "holder"); holder;
         holder = notes_next(&call->incident->notes, "holder", holder)) {
        int64_t bytes = plausible(note_int(holder, "bytes", 0));
        if (note_int(holder, "pid", 0) == call->trace->file.header.pid) {
            usage.found_self = true;
        } else if (bytes >= 0) {
            usage.others += bytes;
            usage.largest_other = bytes > note_int(usage.largest_other, "bytes", -1) ? holder : usage.largest_other;
        }
    }
    return usage;
}

static const struct note *largest_owner(const struct call *call) {
    const struct note *largest = NULL;
    for (const struct note *owner = call_note(call, "owner"); owner;
         owner = notes_next(&call->incident->notes, "owner", owner))
        if (note_int(owner, "device", -1) == call_current_device(call) &&
            note_int(owner, "bytes", 0) > note_int(largest, "bytes", 0))
            largest = owner;
    return largest;
}

static int by_bytes_downwards(const void *left, const void *right) {
    return COMPARE(note_int(*(const struct note *const *)right, "bytes", -1),
                   note_int(*(const struct note *const *)left, "bytes", -1));
}

static void list_holders(struct finding *finding, const struct call *call) {
    const struct note *holders[MOST_HOLDERS];
    size_t count = 0, shown = 0;
    for (const struct note *holder = call_note(call, "holder"); holder && count < MOST_HOLDERS;
         holder = notes_next(&call->incident->notes, "holder", holder))
        holders[count++] = holder;
    sort_array(holders, count, sizeof(void *), by_bytes_downwards);
    for (size_t i = 0; i < count && i < HOLDERS_SHOWN; i++) {
        const struct note *holder = holders[i];
        int64_t pid = note_int(holder, "pid", 0), bytes = note_int(holder, "bytes", -1);
        const char *who = pid == call->trace->file.header.pid
                              ? "this process"
                              : text("pid %" PRId64 " (%s)", pid, file_name(note_text(holder, "name", "?")));
        report_detail(finding, shown++ ? "" : "held by", "%s: %s", who,
                      bytes < 0 ? "an unknown amount" : size_text((uint64_t)bytes));
    }
    for (const struct note *owner = call_note(call, "owner"); owner;
         owner = notes_next(&call->incident->notes, "owner", owner))
        report_detail(finding, shown++ ? "" : "held by",
                      "%s in this process: %s on device %" PRId64 ", in large blocks", note_text(owner, "name", "?"),
                      size_text((uint64_t)note_int(owner, "bytes", 0)), note_int(owner, "device", -1));
}

/* Ends the summary with who holds most of the memory, and fits the fix to that. */
static void blame_holder(struct finding *finding, const struct call *call, const struct usage *usage) {
    const struct note *owner = largest_owner(call);
    int64_t own = plausible(note_int(owner, "bytes", 0)), half = (usage->total - usage->free) / 2;
    bool has_no_context = call_current_device(call) < 0;
    /* A process that holds far more than this one's largest owner is not this one. */
    const int64_t far_more = own + (int64_t)(4096 * MIB);
    bool is_another = usage->found_self || has_no_context || note_int(usage->largest_other, "bytes", 0) > far_more;
    if (usage->largest_other && is_another && usage->others > half && own <= half) {
        report(finding, "%s; another process, pid %" PRId64 " (%s), holds %s", finding->summary,
               note_int(usage->largest_other, "pid", 0), file_name(note_text(usage->largest_other, "name", "?")),
               size_text((uint64_t)note_int(usage->largest_other, "bytes", 0)));
        report_fix(finding, "End that process or wait for it, or choose a free GPU with CUDA_VISIBLE_DEVICES.");
    } else if (usage->free >= 0 && own > half) {
        const char *name = note_text(owner, "name", "?");
        report(finding, "%s; %s, in this process, holds %s", finding->summary, name, size_text((uint64_t)own));
        if (strstr(name, "tensorflow"))
            report_fix(finding, "TensorFlow reserves nearly the whole GPU. Set TF_FORCE_GPU_ALLOW_GROWTH=true, or hide "
                                "the GPU from it.");
        else if (strstr(name, "xla"))
            report_fix(finding, "JAX reserves most of the GPU. Lower XLA_PYTHON_CLIENT_MEM_FRACTION, or set "
                                "XLA_PYTHON_CLIENT_PREALLOCATE=false.");
    }
}

static bool is_device_shortage(const struct call *failure) {
    return failure && !call_is(failure, HOST_ALLOCATORS " " ADDRESS_RESERVERS);
}

static bool check_device(struct finding *finding, const struct call *call) {
    const struct call *failure = call_driver_failure(call, "OUT_OF_MEMORY");
    struct usage usage = usage_of(call);
    bool nearly_full = usage.free >= 0 && usage.free < (int64_t)TOO_LITTLE;
    if (!is_device_shortage(failure) &&
        !(nearly_full && call->function->family != API_CUDA &&
          call_status_is(call, "ALLOC_FAILED *_DEVICE_ALLOCATION_FAILED NOT_INITIALIZED INTERNAL_ERROR")))
        return false;
    failure = is_device_shortage(failure) ? failure : NULL;
    uint64_t wanted =
        failure && (failure->function->flags & API_ALLOCATES) ? record_amount(failure->record, failure->function) : 0;
    const char *name = function_plain_name(call->function);
    const char *supply = usage.free < 0 ? ""
                                        : text(", with %s free of %s", size_text((uint64_t)usage.free),
                                               size_text((uint64_t)usage.total));
    finding->grade = failure ? GRADE_PROVEN : GRADE_LIKELY;
    report(finding, "the GPU is out of memory: %s %s%s", name,
           wanted ? text("needed %s", size_text(wanted)) : "could not get what it needs", supply);
    report_cause(finding, failure);
    list_holders(finding, call);
    if (wanted > INT64_MAX)
        report_fix(finding, "As a signed number that size is %s. Look for an overflow, or a negative dimension.",
                   number((int64_t)wanted));
    else if (usage.total > 0 && wanted > (uint64_t)usage.total)
        report_fix(finding, "That is more than the whole GPU has. Look for a wrong shape or an unintended broadcast, "
                            "or split the work.");
    else
        blame_holder(finding, call, &usage);
    return true;
}

RULE(device_memory, .id = "memory.device", .title = "the GPU is out of memory", .grade = GRADE_PROVEN,
     .stage = STAGE_STATE, .applies = "all drivers",
     .source = "documented: cuda.h, CUDA_ERROR_OUT_OF_MEMORY; the libraries pass it on under other names",
     .fix = "Use a smaller batch or model, or free memory before this call.", .check = check_device,
     .latest_counts = true);

static bool check_host(struct finding *finding, const struct call *call) {
    const struct call *failure = call_driver_failure(call, "OUT_OF_MEMORY");
    if (!failure || is_device_shortage(failure))
        return false;
    uint64_t wanted = call_is(failure, "cuInit")
                          ? 0
                          : (uint64_t)(has_arg(failure, "size") ? arg(failure, "size") : arg(failure, "bytesize"));
    report_cause(finding, failure);
    if (call_is(failure, HOST_ALLOCATORS))
        return report(finding, "the host could not pin %s of its memory; this is not the GPU's memory",
                      size_text(wanted));
    finding->grade = GRADE_LIKELY;
    report_fix(finding, "The driver reserves far more address space than it uses. Lift any limit on it (ulimit -v).");
    return report(finding, "%s could not reserve %s address space; this is not the GPU's memory",
                  function_plain_name(failure->function), wanted ? text("%s of", size_text(wanted)) : "its");
}

RULE(host_memory, .id = "memory.host", .title = "the host is out of memory to pin, or of address space",
     .grade = GRADE_PROVEN, .stage = STAGE_STATE, .applies = "all drivers",
     .source = "documented: cuda.h, CUDA_ERROR_OUT_OF_MEMORY from a call that takes host memory",
     .fix = "Pin less: fewer loader workers, less prefetching, or pin_memory=False. Or ask for more host memory.",
     .check = check_host, .latest_counts = true);
