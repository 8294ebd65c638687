/* A process that died of a fault, or called abort(). */
#include "decoder/cuda/kernel.h"
#include "decoder/knowledge/frameworks.h"
#include "decoder/rules/process/ends.h"
#include "decoder/trace/fate.h"
#include "decoder/trace/stream.h"

#include <signal.h>

#define C_LIBRARIES "libc.so* libc-* libm.so* libpthread* libstdc++* libgcc*"

RULE(process_crashed, .id = "process.crashed", .grade = GRADE_PROVEN, .stage = STAGE_BUILT_IN);

struct crash {
    const struct trace *trace;
    int signal;
    const struct note *note, *mapping, *abort; /* each may be NULL */
    bool has_address;
    uint64_t address;
    const char *access; /* "read", "write", "execute" or "" */
    struct thread_list threads;
    const struct job_thread *thread;
    struct stack native;     /* each frame has its module as its file */
    struct stack symbolized; /* the same, with source lines and inlined calls where those are at hand */
};

static struct crash read_crash(const struct trace *trace, bool symbolize) {
    struct crash crash = {.trace = trace,
                          .signal = trace_signal(trace),
                          .note = notes_first(&trace->environment, NOTE_SIGNAL),
                          .mapping = notes_first(&trace->environment, NOTE_FAULT_MAPPING),
                          .abort = notes_first(&trace->environment, NOTE_ABORT),
                          .threads = threads_at_signal(trace),
                          .native = signal_native_stack(trace, false),
                          .symbolized = signal_native_stack(trace, symbolize)};
    crash.has_address = note_int(crash.note, FIELD_SIGNAL_ADDRESS, 0) == note_int(crash.note, FIELD_SIGNAL_ADDRESS, 1);
    crash.address = (uint64_t)note_int(crash.note, FIELD_SIGNAL_ADDRESS, 0);
    crash.access = note_text(crash.note, FIELD_SIGNAL_ACCESS, "");
    crash.thread = thread_with_id(&crash.threads, (uint32_t)note_int(crash.note, FIELD_SIGNAL_TID, 0));
    return crash;
}

/* ---- Where ---- */

/* The innermost frame outside the C and C++ libraries, which only do as they are asked. NULL if there is none, or if it
 * is code that a JIT compiler made. */
static const struct stack_frame *first_caller(struct stack native) {
    for (const struct stack_frame *frame = native.frames; frame < native.frames + native.count; frame++)
        if (!matches(C_LIBRARIES, file_name(frame->file)))
            return *frame->file ? frame : NULL;
    return NULL;
}

static const struct stack_frame *with_source(const struct crash *crash, const struct stack_frame *frame) {
    for (size_t i = 0; i < crash->symbolized.count; i++)
        if (crash->symbolized.frames[i].offset == frame->offset &&
            !starts_with(crash->symbolized.frames[i].file, "/usr/include/"))
            return &crash->symbolized.frames[i];
    return frame;
}

static const char *native_frame_text(const struct crash *crash, const struct stack_frame *bare) {
    const struct stack_frame *frame = with_source(crash, bare);
    const char *module = file_name(bare->file);
    if (!*module)
        return "code that is in no library";
    if (!*frame->function)
        return text("%s+0x%" PRIx64, module, frame->offset);
    return text("%s (%s)", kernel_short_name(frame->function), module);
}

static const char *place_text(const struct crash *crash) {
    const struct stack_frame *caller = first_caller(crash->native), *innermost = crash->native.frames;
    if (!crash->native.count)
        return "";
    if (caller && (caller == innermost || crash->signal == SIGABRT))
        return text(" in %s", native_frame_text(crash, caller));
    return text(" in %s%s", native_frame_text(crash, innermost),
                caller ? text(", called from %s", native_frame_text(crash, caller)) : "");
}

static const char *access_text(const struct crash *crash) {
    const char *verb = "at";
    if (!crash->has_address)
        return "";
    if (same_text(crash->access, "read"))
        verb = "reading";
    if (same_text(crash->access, "write"))
        verb = "writing";
    if (same_text(crash->access, "execute"))
        verb = "jumping to";
    return text(", %s 0x%" PRIx64, verb, crash->address);
}

static struct stack jobs_stack(const struct crash *crash) {
    const struct job_thread *main = thread_with_id(&crash->threads, crash->trace->file.header.pid);
    struct stack julia = signal_julia_stack(crash->trace);
    if (crash->thread && crash->thread->stack.count)
        return crash->thread->stack;
    if (julia.count)
        return julia;
    if (!main || !main->stack.count || (crash->symbolized.user && crash->symbolized.user->line))
        return crash->symbolized;
    struct stack stack = main->stack;
    stack.from_main_thread = true;
    return stack;
}

static void report_native_frames(struct finding *finding, const struct crash *crash) {
    enum { MOST_SHOWN = 4 };
    struct stack native = crash->native;
    const struct stack_frame *first = first_caller(native);
    size_t shown = 0;
    for (const struct stack_frame *frame = first; first && frame < native.frames + native.count; frame++) {
        if (shown == MOST_SHOWN || matches(C_LIBRARIES " libffi* _ctypes*", file_name(frame->file)) ||
            (frame > first && matches("python* libpython*", file_name(frame->file))))
            break;
        const struct stack_frame *source = with_source(crash, frame);
        if (frame == first && !source->line) /* the summary has it */
            continue;
        report_detail(finding, shown++ ? "" : "native", "%s%s", native_frame_text(crash, frame),
                      source->line ? text(" at %s:%" PRId64, source->file, source->line) : "");
    }
}

/* ---- The usual kinds. Each returns the end of the summary, and sets the fix; or returns NULL. ---- */

static const char *mapped_path(const struct crash *crash) {
    return note_text(crash->mapping, FIELD_FAULT_MAPPING_PATH, "");
}

static const char *bus_error(struct finding *finding, const struct crash *crash) {
    const struct note *shm = notes_first(&crash->trace->environment, NOTE_SHARED_MEMORY);
    int64_t size = note_int(crash->mapping, FIELD_FAULT_MAPPING_FILE_SIZE, -1);
    int64_t offset = note_int(crash->mapping, FIELD_FAULT_MAPPING_FILE_OFFSET, 0);
    const char *path = mapped_path(crash);
    if (size >= 0 && offset >= size) {
        report_fix(finding,
                   "Do not rewrite or shorten a file while a job has it mapped. Write a new file, and rename it. "
                   "If the file was too short from the start, fetch or make it again.");
        return text("the mapped file %s has only %s, and this is byte %s of it", path, counted(size, "byte"),
                    number(offset));
    }
    if (shm && starts_with(path, "/dev/shm/")) {
        int64_t free = note_int(shm, FIELD_SHARED_MEMORY_FREE, 0);
        weaken_if(finding, free >= (int64_t)MIB); /* or another process has freed some since */
        finding->blame = "setup";
        report_fix(finding, "Give the job a larger /dev/shm, as with Docker's --shm-size or a Kubernetes emptyDir in "
                            "memory. Fewer loader workers, or a lower prefetch_factor, need less.");
        return text("/dev/shm had no room for that page, with %s of %s free", size_text((uint64_t)free),
                    size_text((uint64_t)note_int(shm, FIELD_SHARED_MEMORY_TOTAL, 0)));
    }
    if (*path != '/')
        return NULL;
    finding->blame = NULL;
    report_fix(finding, "Check whether that file was replaced or shortened while the job ran, and whether its file "
                        "system is full or has failed.");
    return text("the kernel could not supply that page of the mapped file %s", path);
}

static bool is_device_memory(const struct crash *crash) {
    enum { CALLS_LOOKED_BACK = 20000 };
    bool found = false;
    if (!starts_with(note_text(crash->mapping, FIELD_FAULT_MAPPING_ACCESS, ""), "---"))
        return false;
    struct stream *stream = stream_open(crash->trace, 0);
    stream_skip_to_last(stream, CALLS_LOOKED_BACK);
    for (const struct call *call; !found && (call = stream_next(stream));)
        found = call_succeeded(call) && call_is(call, "cuMemAlloc cuMemAllocAsync") &&
                crash->address - (uint64_t)arg(call, "dptr") < (uint64_t)arg(call, "bytesize");
    stream_close(stream);
    return found;
}

/* After another handler has raised the signal again, the stack pointer is that of the handler's own stack. */
static bool is_in_deep_recursion(const struct crash *crash) {
    enum { FEWEST_REPEATS = 16 };
    size_t repeats = 0;
    for (size_t i = 2; i < crash->native.count; i++)
        repeats += crash->native.frames[i].offset == crash->native.frames[1].offset;
    return repeats >= FEWEST_REPEATS && same_text(crash->access, "write");
}

static const char *segmentation_fault(struct finding *finding, const struct crash *crash) {
    enum { NULL_PAGES = 64 * KIB, STACK_REACH = 64 * KIB };
    uint64_t stack_pointer = (uint64_t)note_int(crash->note, FIELD_SIGNAL_STACK_POINTER, 0);
    const char *rights = note_text(crash->mapping, FIELD_FAULT_MAPPING_ACCESS, "");
    if (!crash->has_address)
        return NULL;
    if (crash->address < NULL_PAGES)
        return crash->address ? "that is a null pointer with an offset" : "that is a null pointer";
    bool is_at_stack_pointer = crash->address + STACK_REACH - stack_pointer < 2 * STACK_REACH;
    if ((is_at_stack_pointer || is_in_deep_recursion(crash)) && !starts_with(rights, "r")) {
        weaken_if(finding, !is_at_stack_pointer);
        report_fix(finding, "Look for a recursion that is too deep, or a large local array. `ulimit -s` and "
                            "threading.stack_size() set the size of a stack.");
        return "its stack overflowed";
    }
    if (is_device_memory(crash)) {
        report_fix(finding,
                   "Copy the data to the host first, or call the version of this function that is for the GPU.");
        return "that is GPU memory, which code on the host cannot use";
    }
    if (same_text(crash->access, "write") && starts_with(rights, "r-")) {
        report_fix(finding, "Copy the data before changing it, or map it for writing.");
        return *mapped_path(crash) == '/' ? text("%s is mapped read-only there", mapped_path(crash))
                                          : "that memory is read-only";
    }
    if (starts_with(rights, "---") && note_int(crash->mapping, FIELD_FAULT_MAPPING_OFFSET, 0) < (int64_t)(4 * KIB))
        return "that is just past the end of accessible memory, which suggests that it ran off the end of a buffer";
    if (starts_with(rights, "---") && *mapped_path(crash) != '/')
        return "that address is reserved and closed to the host, as those of GPU memory are";
    return NULL;
}

static bool is_watchdogs(const struct crash *crash) {
    return crash->signal == SIGABRT &&
           ((crash->thread && matches(any_framework()->watchdog_threads, crash->thread->name)) ||
            strstr(note_text(crash->abort, FIELD_ABORT_EXCEPTION_TYPE, ""), "DistBackendError"));
}

/* JAX's client aborts its process when the service of a job of several processes reports an error. */
static bool is_by_jaxs_service(const struct crash *crash) {
    return crash->signal == SIGABRT && stack_has_frame(crash->symbolized, "*:*DistributedRuntimeClient*");
}

static const char *type_text(const char *mangled) {
    static const char prefix[] = "typeinfo for ";
    const char *name = demangled(text("_ZTI%s", mangled));
    return starts_with(name, prefix) ? name + strlen(prefix) : mangled;
}

static const char *aborted(struct finding *finding, const struct crash *crash) {
    const char *message = note_text(crash->abort, FIELD_ABORT_MESSAGE, NULL);
    const char *type = note_text(crash->abort, FIELD_ABORT_EXCEPTION_TYPE, NULL);
    message = message ? text("%.*s", (int)strcspn(message, "\n"), message) : NULL;
    if (is_watchdogs(crash)) {
        finding->blame = NULL;
        report_fix(finding, "A collective failed or timed out, and the job's own output says which. Explain the traces "
                            "of all ranks together, to see which one the others waited for.");
        return "PyTorch's NCCL watchdog ended it";
    }
    if (is_by_jaxs_service(crash)) {
        finding->blame = NULL;
        report_fix(finding, "Another process of the job failed, never started or did not answer in time, and the job's "
                            "own output says which. Explain the traces of all processes together.");
        return "JAX's distributed service ended it";
    }
    if (has_phrase(message, "assertion")) {
        report_fix(finding, "Give that function what its assertion asks for.");
        return message;
    }
    if (message) {
        report_fix(finding, "Native code has damaged memory or freed it twice, perhaps long before this line. Run the "
                            "job's own extensions under AddressSanitizer or valgrind.");
        return text("the C library found: %s", message);
    }
    report_fix(finding, "Read the last lines of the job's own output: a library usually says there why it aborts.");
    if (type && strstr(type, "bad_alloc"))
        report_fix(finding, "An allocation of host memory failed. Check its size, and `ulimit -v`.");
    return type ? text("nothing caught a C++ exception, %s", type_text(type)) : NULL;
}

static const char *kind_text(struct finding *finding, const struct crash *crash) {
    switch (crash->signal) {
    case SIGBUS:
        return bus_error(finding, crash);
    case SIGSEGV:
        return segmentation_fault(finding, crash);
    case SIGABRT:
        return aborted(finding, crash);
    case SIGILL:
        finding->blame = "setup";
        report_fix(finding, "If that library was built on another machine, as with -march=native, build it again for "
                            "this CPU. A compiler's trap, as at a missing return, looks the same.");
        return "an illegal instruction";
    case SIGFPE:
        report_fix(finding, "Look for a size of zero in what this line passes, such as an empty batch.");
        return note_int(crash->note, FIELD_SIGNAL_CODE, 0) == FPE_INTDIV ? "an integer division by zero" : NULL;
    default:
        return NULL;
    }
}

/* ---- The report ---- */

static const char *crash_text(struct finding *finding, const struct crash *crash) {
    bool is_during_exit = note_int(crash->note, FIELD_SIGNAL_DURING_EXIT, 0);
    if (is_during_exit)
        report_fix(finding,
                   "The job's own work was done. Stop its threads and free its native objects before it exits: "
                   "at exit, they can outlive the interpreter or a library that they use.");
    if (!crash->note)
        report_fix(finding, "Only its parent saw the signal, so the place is not known. The job's own handler may have "
                            "printed it. A stack overflow leaves no record either, except in Python's main thread.");
    const char *kind = crash->note ? kind_text(finding, crash) : NULL;
    const char *place = is_by_jaxs_service(crash) ? "" : place_text(crash);
    return text("died of %s%s%s%s%s", signal_name(crash->signal), is_during_exit ? " while exiting," : "", place,
                access_text(crash), kind ? text(": %s", kind) : "");
}

static void report_crash(struct finding *finding, const struct process_summary *process) {
    struct crash crash = read_crash(finding->trace, true);
    struct stack stack = jobs_stack(&crash);
    report(finding, "%s %s", subject_text(process), crash_text(finding, &crash));
    if (stack.count)
        report_location(finding, stack);
    if (!is_by_jaxs_service(&crash))
        report_native_frames(finding, &crash);
    if (!crash.thread || crash.thread->tid == process->pid)
        return;
    report_detail(finding, "thread", "%s (%u), not the main one", crash.thread->name, crash.thread->tid);
    const struct job_thread *main = thread_with_id(&crash.threads, process->pid);
    if (main && main->stack.count && !stack.from_main_thread)
        report_detail(finding, "", "the main thread was at %s", stack_place_text(finding->trace, main->stack));
}

/* For a finding that already says what went wrong in the process. */
static void add_crash_to(struct finding *finding, const struct job *job, size_t process) {
    if (finding->processes[0] != process || !notes_first(&finding->trace->environment, NOTE_SIGNAL))
        return;
    struct crash crash = read_crash(finding->trace, true);
    const char *fix = finding->fix, *blame = finding->blame;
    enum grade grade = finding->grade;
    report_detail(finding, "signal", "%s %s", subject_text(&job->processes[process]), crash_text(finding, &crash));
    finding->fix = fix;
    finding->blame = blame;
    finding->grade = grade;
}

uint64_t crash_key_of(const struct trace *trace) {
    const struct stack_frame *caller = first_caller(signal_native_stack(trace, false));
    return hash_word((uint64_t)trace_signal(trace), caller ? caller->offset : 0);
}

bool watchdog_aborted(const struct trace *trace) {
    struct crash crash = read_crash(trace, false);
    return is_watchdogs(&crash);
}

/* Only the full table of symbols names JAX's client, and reading that for every rank would take too long. */
bool jax_aborted(const struct trace *trace) {
    if (trace_signal(trace) != SIGABRT)
        return false;
    const struct stack_frame *caller = first_caller(signal_native_stack(trace, false));
    return caller && matches("libjax_common* xla_extension*", file_name(caller->file));
}

/* ---- The job ---- */

static bool follows_another_process(const struct job_ends *all, size_t process) {
    bool has_cause_elsewhere = known_cause(all->job, ANY_PROCESS) && !known_cause(all->job, process);
    return has_cause_elsewhere || follows_a_failure(all, process);
}

/* A watchdog's abort, and a crash on the way out after an exception, only follow from what went wrong. */
static bool is_own_crash(const struct job_ends *all, size_t process) {
    const struct end_summary *end = all->ends[process];
    const struct process_summary *summary = &all->job->processes[process];
    if (end->kind != END_BY_CRASH || summary->exception)
        return false;
    if (end->is_jaxs && follows_another_process(all, process))
        return false;
    return !end->is_watchdogs || !(known_cause(all->job, ANY_PROCESS) || follows_a_failure(all, process));
}

static bool has_guessed_cause(const struct job *job, size_t process) {
    for (size_t i = 0; i < job->findings->count; i++)
        if (job->findings->findings[i].processes[0] == process && job->findings->findings[i].rule->check_process &&
            finding_is_fatal(&job->findings->findings[i]))
            return true;
    return false;
}

static bool joins_earlier_crash(const struct job_ends *all, size_t process) {
    const struct job *job = all->job;
    for (size_t i = 0; i < job->findings->count; i++) {
        struct finding *earlier = &job->findings->findings[i];
        if (earlier->rule == &process_crashed &&
            all->ends[earlier->processes[0]]->crash_key == all->ends[process]->crash_key &&
            finding_process(job, earlier)->recovered_ns == job->processes[process].recovered_ns) {
            APPEND(earlier->processes, earlier->process_count) = process;
            return true;
        }
    }
    return false;
}

static void add_crash(const struct job_ends *all, size_t process) {
    const struct process_summary *summary = &all->job->processes[process];
    bool has_cause = has_guessed_cause(all->job, process);
    struct finding *finding = add_end_finding(all, &process_crashed, process);
    if (!finding)
        return;
    report_crash(finding, summary);
    if (all->ends[process]->is_watchdogs || follows_a_failure(all, process))
        finding->cause = CAUSE_OTHER_PROCESS;
    if (has_cause)
        finding->cause = CAUSE_OTHER_FINDING;
    if (summary->recovered_ns == WHOLLY_RECOVERED || summary->recovered_ns > finding->time_ns) {
        finding->grade = GRADE_WARNING;
        finding->outcome = OUTCOME_SURVIVED;
        report(finding, "the job went on after this: %s", finding->summary);
    }
    absorb_waiting_ranks(all->job);
}

/* The watchdogs come last, since any other crash explains theirs. */
static int by_time_of_crash(const void *left, const void *right, void *ends) {
    const struct end_summary *a = ((const struct end_summary **)ends)[*(const size_t *)left];
    const struct end_summary *b = ((const struct end_summary **)ends)[*(const size_t *)right];
    return a->is_watchdogs != b->is_watchdogs ? COMPARE(a->is_watchdogs, b->is_watchdogs)
                                              : COMPARE(a->time_ns, b->time_ns);
}

void find_crashes(const struct job_ends *all) {
    enum { MOST_FINDINGS = 8 };
    size_t *crashed = arena_allocate(&scratch, all->job->process_count * sizeof *crashed), count = 0, added = 0;
    for (size_t process = 0; process < all->job->process_count; process++)
        if (all->ends[process]->kind == END_BY_CRASH)
            crashed[count++] = process;
    qsort_r(crashed, count, sizeof *crashed, by_time_of_crash, (void *)all->ends);
    for (const size_t *process = crashed; process < crashed + count; process++) {
        if (joins_earlier_crash(all, *process) || !is_own_crash(all, *process))
            continue;
        struct finding *cause = known_cause(all->job, *process);
        if (cause && !same_text(cause->rule->id, "nccl.rank-ended"))
            add_crash_to(cause, all->job, *process);
        else if (added++ < MOST_FINDINGS)
            add_crash(all, *process);
    }
}
