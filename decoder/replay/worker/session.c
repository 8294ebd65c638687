#include "decoder/replay/worker/session.h"

#include "decoder/base/output.h"
#include "decoder/replay/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_REPLY = 16 * 1024, LONGEST_OUTPUT = 64 * 1024, TICK_MS = 200 };

double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A replay must leave no trace of its own. */
static void drop_shim(void) {
    char *rest = getenv("LD_PRELOAD") ? text("%s", getenv("LD_PRELOAD")) : NULL;
    const char *others = "";
    for (const char *entry; (entry = strsep(&rest, ": "));)
        if (*entry && !strstr(entry, "libgpushim"))
            others = joined(others, ":", entry);
    setenv("LD_PRELOAD", others, true);
}

/* The worker is this program again, because the loader reads LD_LIBRARY_PATH only at start. */
static _Noreturn void become_worker(const struct library_choice *choice, int socket, FILE *output) {
    const char *search_path = getenv("LD_LIBRARY_PATH");
    int nothing = open("/dev/null", O_RDWR), kept = fcntl(socket, F_DUPFD, STDERR_FILENO + 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(output ? fileno(output) : nothing, STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    dup2(nothing, STDIN_FILENO);
    drop_shim();
    if (*choice->search_path)
        setenv("LD_LIBRARY_PATH",
               search_path && *search_path ? text("%s:%s", choice->search_path, search_path) : choice->search_path,
               true);
    setenv(WORKER_VARIABLE, text("%d", kept), true);
    execl("/proc/self/exe", "gpushim", "replay", "--", choice->path, choice->driver, NULL);
    perror("cannot start gpushim again");
    _exit(127);
}

static bool start_worker(struct session *session, const struct library_choice *choice) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    if ((session->output = tmpfile()))
        fcntl(fileno(session->output), F_SETFL, O_APPEND);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, a crash has no status */
    pid_t worker = fork();
    if (worker == 0)
        become_worker(choice, ends[1], session->output);
    close(ends[1]);
    session->socket = ends[0];
    session->worker = worker > 0 ? worker : 0;
    if (worker < 0)
        close(ends[0]);
    return worker > 0;
}

/* Returns its wait status. One that has closed its socket has ended already, and keeps its own. */
static int end_worker(struct session *session) {
    int status = 0;
    if (!session->worker)
        return 0;
    kill(session->worker, SIGKILL);
    while (waitpid(session->worker, &status, 0) < 0 && errno == EINTR)
        continue;
    close(session->socket);
    session->worker = 0;
    return status;
}

void session_stop(struct session *session) {
    end_worker(session);
    if (session->output)
        fclose(session->output);
    free(session->purpose);
    session->output = NULL;
    session->purpose = NULL;
    session->calls = 0;
}

static void send_request(const struct session *session, json_t *request) {
    char *line = json_dumps(request, JSON_COMPACT);
    const char *rest = text("%s\n", line ? line : "{}");
    for (ssize_t sent; *rest && (sent = send(session->socket, rest, strlen(rest), MSG_NOSIGNAL)) > 0;)
        rest += sent;
    free(line);
}

/* The worker reports each fact as it learns it, so that a crash can be placed. Returns false at the time limit. */
static bool gather_facts(const struct session *session, json_t *facts) {
    char reply[LONGEST_REPLY];
    size_t length = 0;
    double deadline = monotonic_seconds() + session->settings->seconds;
    while (!json_object_get(facts, "done")) {
        double now = monotonic_seconds();
        if (now > deadline)
            return false;
        size_t spent = (size_t)(now - session->activity_start);
        show_progress(text("%s; seconds", session->activity), spent, max_u64(session->settings->seconds, spent + 1));
        if (poll(&(struct pollfd){session->socket, POLLIN, 0}, 1, TICK_MS) <= 0)
            continue;
        ssize_t got = read(session->socket, reply + length, sizeof reply - length);
        if (got <= 0)
            break;
        length += (size_t)got;
        for (char *end; (end = memchr(reply, '\n', length)); memmove(reply, end + 1, length)) {
            json_t *fact = json_loadb(reply, (size_t)(end - reply), 0, NULL);
            json_object_update(facts, fact);
            json_decref(fact);
            length -= (size_t)(end + 1 - reply);
        }
    }
    return true;
}

static const char *read_output(const struct session *session) {
    char *output = arena_allocate(&scratch, LONGEST_OUTPUT + 1);
    ssize_t length = session->output ? pread(fileno(session->output), output, LONGEST_OUTPUT, 0) : 0;
    for (ssize_t i = 0; i < length; i++)
        output[i] = output[i] ? output[i] : '\n';
    return output;
}

static const char *fact_text(const json_t *facts, const char *key) {
    const char *value = json_string_value(json_object_get(facts, key));
    return value ? text("%s", value) : NULL;
}

static int64_t fact_int(const json_t *facts, const char *key) {
    return json_integer_value(json_object_get(facts, key));
}

static const char *ending_text(int wait_status) {
    return WIFSIGNALED(wait_status) ? text("signal %d, %s", WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)))
                                    : text("exit status %d", WEXITSTATUS(wait_status));
}

static void read_ending(struct attempt *attempt, const json_t *facts, bool in_time, int wait_status, unsigned seconds) {
    bool in_call = json_object_get(facts, "calling");
    if (json_object_get(facts, "status")) {
        attempt->end = ATTEMPT_RETURNED;
        attempt->status = (int32_t)fact_int(facts, "status");
        attempt->fault = (int32_t)fact_int(facts, "fault");
        attempt->found_nothing = json_is_true(json_object_get(facts, "found_nothing"));
    } else if (!in_time) {
        attempt->end = in_call ? ATTEMPT_TIMED_OUT : ATTEMPT_NOT_RUN;
        attempt->reason =
            text("%s took more than %u s; --time-limit allows more", in_call ? "the call" : "setting up", seconds);
    } else if (in_call) {
        attempt->end = ATTEMPT_CRASHED;
        attempt->reason = ending_text(wait_status);
    } else if (!(attempt->reason = fact_text(facts, "refusal"))) {
        attempt->reason = text("the library crashed before the call was made (%s)", ending_text(wait_status));
    }
}

struct attempt session_run(struct session *session, const struct library_choice *choice, int device, json_t *request) {
    const char *purpose = text("%d %s %s %s", device, choice->path, choice->driver, choice->search_path);
    if (!session->worker || !same_text(session->purpose, purpose)) {
        session_stop(session);
        session->purpose = copy_text(purpose);
        if (!start_worker(session, choice)) {
            json_decref(request);
            return (struct attempt){.reason = text("cannot start a process: %s", strerror(errno)), .output = ""};
        }
    }
    session->calls += json_object_size(request) > 0;
    json_t *facts = json_object();
    json_t *whole = json_pack("{s:i, s:i, s:I, s:o}", "family", (int)choice->family, "device", device, "memory",
                              (json_int_t)bounded((int64_t)session->settings->gpu_memory), "plan", request);
    send_request(session, whole);
    bool in_time = gather_facts(session, facts);
    int wait_status = json_is_true(json_object_get(facts, "done")) ? 0 : end_worker(session);
    struct attempt attempt = {.output = read_output(session),
                              .library_path = fact_text(facts, "path"),
                              .device = fact_text(facts, "device"),
                              .capability = fact_int(facts, "capability"),
                              .version = fact_int(facts, "version")};
    read_ending(&attempt, facts, in_time, wait_status, session->settings->seconds);
    json_decref(facts);
    json_decref(whole);
    return attempt;
}
