/* A kernel that faults kills its context. Launches are asynchronous, so some later call brings the news. */
#include "decoder/model/kernel.h"
#include "decoder/rules/cublas/overrun.h"
#include "decoder/rules/rule.h"

enum { KERNELS_SHOWN = 6 };

#define FIND_THE_KERNEL "CUDA_LAUNCH_BLOCKING=1 narrows the kernels to one, and shows the line that launched it."
/* The frameworks' kernels that assert on the values that they are given. */
#define ASSERTING_KERNELS                                                                                              \
    "*[iI]ndex* *[gG]ather* *[sS]catter* *nll_loss* *[eE]mbedding* *ultinomial* *cross_entropy* *assert*"

static const struct fault {
    const char *statuses, *what, *fix;
    bool in_a_kernel;
} faults[] = {
    {"ASSERT", "a kernel failed an assertion", "Check the indices, labels or probabilities given to that kernel.",
     true},
    {"ILLEGAL_ADDRESS", "a kernel used an illegal address", "Check that kernel's indices, sizes and pointers.", true},
    {"MISALIGNED_ADDRESS", "a kernel used a misaligned address",
     "Check the alignment of the pointers and offsets given to that kernel.", true},
    {"LAUNCH_TIMEOUT", "a kernel ran past the display watchdog's time limit",
     "Shorten that kernel, or use a GPU that drives no display.", true},
    {"ILLEGAL_INSTRUCTION INVALID_PC", "a kernel ran an illegal instruction", "Rebuild that kernel for this GPU.",
     true},
    {"HARDWARE_STACK_ERROR", "a kernel overran its stack", "Look for recursion or large local arrays in that kernel.",
     true},
    {"ECC_UNCORRECTABLE CONTAINED EXTERNAL_DEVICE", "the GPU reported a hardware error",
     "Run on another GPU, and tell whoever looks after this machine.", false},
    {"MPS_CLIENT_TERMINATED", "the MPS server ended this client", "Look in the MPS server's log.", false},
    {"*", "a kernel faulted or trapped", "Check that kernel's indices, sizes and pointers.", true},
};

/* A wait vouches only for the work that it waited for. An event's could be any. */
static bool vouches_for(const struct call *wait, const struct call *work) {
    if (wait->start <= work->start)
        return false;
    if (call_is(wait, "cuCtxSynchronize"))
        return call_device_count(wait) <= 1 || wait->record->tid == work->record->tid;
    bool same_stream =
        !(work->function->flags & API_LAUNCH) || (uint64_t)arg(wait, "hStream") == launch_of(work).stream;
    return !call_is(wait, "cuEventSynchronize") && same_stream;
}

static bool is_suspect(const struct incident *incident, const struct call *work) {
    for (size_t i = 0; i < incident->waits.count; i++)
        if (vouches_for(&incident->waits.calls[i], work))
            return false;
    return true;
}

struct suspects {
    const char *names[KERNELS_SHOWN];
    size_t count, more, asserting_count;
    const char *asserting; /* the newest that is known to check its input */
};

static struct suspects find_suspects(const struct incident *incident) {
    struct suspects suspects = {0};
    for (size_t i = 0; incident && i < incident->launches.count; i++) {
        const struct call *launch = &incident->launches.calls[i];
        if (!is_suspect(incident, launch))
            continue;
        const char *name = launch_subject(launch);
        if (matches(ASSERTING_KERNELS, name) && !suspects.asserting_count++)
            suspects.asserting = name;
        if (suspects.count < KERNELS_SHOWN)
            suspects.names[suspects.count++] = name;
        else
            suspects.more++;
    }
    return suspects;
}

static void list_suspects(struct finding *finding, const struct suspects *suspects) {
    report_detail(finding, "kernels",
                  suspects->count
                      ? "launched since the last successful wait, newest first:"
                      : "none was seen since the last successful wait; it may be in a CUDA graph or another library");
    for (size_t i = 0; i < suspects->count; i++)
        report_detail(finding, "", "  %s", suspects->names[i]);
    if (suspects->more)
        report_detail(finding, "", "  and at least %zu more", suspects->more);
}

/* The libraries do not check pointers, so a host pointer passes and its kernel faults. */
static void point_at_host_pointers(struct finding *finding, const struct incident *incident) {
    for (size_t i = 0; incident && i < incident->computations.count; i++) {
        const struct call *work = &incident->computations.calls[i];
        for (unsigned p = 0; p < work->function->param_count && is_suspect(incident, work); p++) {
            const struct api_param *param = &work->function->params[p];
            if (param->base != API_BUF || call_pointer(work, param->name).place != MEMORY_HOST ||
                note_int(call_device(work), "reads_pageable_memory", 0))
                continue;
            report(finding, "%s; %s had just been given host memory as %s", finding->summary,
                   function_plain_name(work->function), param->name);
            report_fix(finding, "Copy %s to the GPU first: a kernel cannot reach ordinary host memory.", param->name);
            report_cause(finding, work);
            return;
        }
    }
}

static void point_at_overruns(struct finding *finding, const struct incident *incident) {
    for (size_t i = 0; incident && i < incident->computations.count; i++) {
        const struct call *work = &incident->computations.calls[i];
        const char *overrun = is_suspect(incident, work) ? gemm_overrun_text(work) : NULL;
        if (!overrun)
            continue;
        report(finding, "%s; in the %s just before, %s", finding->summary, function_plain_name(work->function),
               overrun);
        report_fix(finding, "Check that product's sizes, leading dimensions and strides against its buffers.");
        report_cause(finding, work);
        return;
    }
}

/* Only a lone suspect is named as the one: the last kernel launched is seldom the one that faulted. */
static const char *suspects_text(const struct suspects *suspects, bool asserted) {
    enum { LONGEST = 70 };
    if (suspects->count <= 1)
        return suspects->count
                   ? text(" (the only one seen since the last wait: %s)", shortened(suspects->names[0], LONGEST))
                   : "";
    if (asserted && suspects->asserting)
        return text(" (of the kernels in flight, %s %s)", shortened(suspects->asserting, LONGEST),
                    suspects->asserting_count > 1 ? "is the last of several that check their input"
                                                  : "checks its input");
    return text(" (several were in flight; the last was %s)", shortened(suspects->names[0], LONGEST));
}

static bool check_dead(struct finding *finding, const struct call *call) {
    const struct call *sticky = call_sticky_failure(call);
    if (!sticky)
        return false;
    const struct fault *fault = faults;
    while (!call_status_is(sticky, fault->statuses))
        fault++;
    struct suspects suspects = find_suspects(call->incident);
    const char *name = function_plain_name(call->function);
    const char *when = call->function->flags & API_WAIT ? text("while %s waited", name) : text("before %s ran", name);
    report(finding, "%s %s%s", fault->what, when,
           fault->in_a_kernel ? suspects_text(&suspects, call_status_is(sticky, "ASSERT")) : "");
    report_cause(finding, sticky);
    report_fix(finding, "%s%s%s", fault->fix, suspects.count > 1 && fault->in_a_kernel ? " " FIND_THE_KERNEL : "",
               sticky != call ? " The outer call's status is only a symptom: this is not a memory shortage." : "");
    if (fault->in_a_kernel)
        list_suspects(finding, &suspects);
    if (call_status_is(sticky, "ILLEGAL_ADDRESS")) {
        point_at_overruns(finding, call->incident);
        point_at_host_pointers(finding, call->incident);
    }
    return true;
}

RULE(dead_context, .id = "context.dead", .title = "an earlier kernel fault killed the context", .grade = GRADE_PROVEN,
     .stage = STAGE_FATAL, .statuses = "* SUCCESS", .applies = "all drivers",
     .source = "documented: cuda.h says that the context cannot be used after this status",
     .fix = "Mend the kernel that faulted, and restart the process.", .check = check_dead);
