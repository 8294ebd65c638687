#include "decoder/pack/redact.h"

#include "decoder/base/output.h"
#include "decoder/base/text.h"
#include "decoder/model/process.h"

#include <ctype.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

/* Folders whose children are named after people. */
#define HOME_PARENTS "home homes home[0-9] home[0-9][0-9] Users users user u scratch"
/* These identify nobody, and are also parts of paths and reports: "nvidia" is the usual account on a Jetson. */
#define COMMON_WORDS                                                                                                   \
    "root user users home nvidia cuda cudnn cublas gpu gpushim torch pytorch jax python julia conda miniconda3 lib "   \
    "lib64 bin usr opt tmp local share src include data localhost host device driver kernel a [0-9] [0-9][0-9] "       \
    "[0-9][0-9][0-9] [0-9][0-9][0-9][0-9] USER* HOST*"

enum kind { HOME, USER, HOST, UUID, PROGRAM, KINDS };
enum { LONGEST_NAME = 255, MOST_NAMES = 65536, UUID_LENGTH = 36 };
/* A user name shorter than this, such as "max", is replaced only inside paths. */
enum { DISTINCTIVE_LENGTH = 5 };

struct name {
    enum kind kind;
    bool common;
    const char *stand_in;
    UT_hash_handle hh;
};

struct redactor {
    struct name *names;
    unsigned counts[KINDS];
    size_t longest;
    struct arena arena;
};

// NOLINTNEXTLINE(readability-function-cognitive-complexity)
static struct name *find_name(const struct redactor *redactor, const char *at, size_t length) {
    struct name *name;
    HASH_FIND(hh, redactor->names, at, length, name);
    return name;
}

static const char *next_stand_in(struct redactor *redactor, enum kind kind, size_t length) {
    unsigned number = ++redactor->counts[kind];
    if (kind == UUID) /* people also write just the beginning of one */
        return text("%.*s", (int)length, text("%04x0000-0000-0000-0000-000000000000", number));
    if (kind == HOST || kind == PROGRAM)
        return text("%s%u", kind == HOST ? "HOST" : "PROG", number);
    return text("%s%s", kind == HOME ? "/HOME" : "USER", number > 1 ? text("%u", number) : "");
}

// NOLINTNEXTLINE(readability-function-cognitive-complexity)
static struct name *learn(struct redactor *redactor, enum kind kind, const char *at, size_t length) {
    struct name *name = length && length <= LONGEST_NAME ? find_name(redactor, at, length) : NULL;
    if (name || !length || length > LONGEST_NAME)
        return name;
    if (HASH_COUNT(redactor->names) == MOST_NAMES)
        fail("these traces hold too many different names to redact");
    const char *spelling = text("%.*s", (int)length, at), *stand_in = next_stand_in(redactor, kind, length);
    name = arena_allocate(&redactor->arena, sizeof *name);
    name->kind = kind;
    name->common = kind != UUID && matches(COMMON_WORDS, spelling);
    name->stand_in = arena_copy_text(&redactor->arena, stand_in);
    const char *key = arena_copy(&redactor->arena, at, length);
    HASH_ADD_KEYPTR(hh, redactor->names, key, length, name);
    redactor->longest = max_u64(redactor->longest, length);
    return name;
}

static void learn_user(struct redactor *redactor, const char *user) {
    if (user && !matches(COMMON_WORDS, user))
        learn(redactor, USER, user, strlen(user));
}

static void learn_home(struct redactor *redactor, const char *home) {
    if (home && *home == '/' && !matches("/ /tmp /usr* /opt /bin /lib* /nonexistent /HOME*", home))
        learn(redactor, HOME, home, strlen(home) - ends_with(home, "/"));
}

static void learn_account(struct redactor *redactor, uid_t id) {
    const struct passwd *account = getpwuid(id);
    learn_user(redactor, account ? account->pw_name : NULL);
    learn_home(redactor, account ? account->pw_dir : NULL);
}

static size_t path_part_length(const char *at) {
    return strcspn(at, "/:;,=\"'`()<> \t\n");
}

static void learn_path_part(struct redactor *redactor, const char *slash) {
    size_t parent = path_part_length(slash + 1);
    const char *child = slash + parent + 2;
    if (slash[parent + 1] != '/' || parent > 8 || !matches(HOME_PARENTS, text("%.*s", (int)parent, slash + 1)))
        return;
    size_t length = path_part_length(child);
    if (!length || *child == '.')
        return;
    learn_user(redactor, text("%.*s", (int)length, child));
    if (starts_with(slash, "/home"))
        learn(redactor, HOME, slash, parent + 2 + length);
}

static void learn_uuid(struct redactor *redactor, const char *at, bool of_gpu) {
    size_t length = min_u64(strspn(at, "0123456789abcdefABCDEF-"), UUID_LENGTH);
    bool whole = length == UUID_LENGTH && at[8] == '-' && at[13] == '-' && at[18] == '-' && at[23] == '-';
    if (whole || (of_gpu && length >= 4 && !isalnum((unsigned char)at[length])))
        learn(redactor, UUID, at, length);
}

static void learn_from_text(struct redactor *redactor, const char *raw) {
    for (const char *at = raw; *at; at++) {
        if (*at == '/')
            learn_path_part(redactor, at);
        else if (at == raw || !isalnum((unsigned char)at[-1]))
            learn_uuid(redactor, at, at - raw >= 4 && (starts_with(at - 4, "GPU-") || starts_with(at - 4, "MIG-")));
    }
}

/* A process can put its arguments in its name, and a report shows what follows that name's last slash. */
static void learn_holders(struct redactor *redactor, const struct note_list *list) {
    for (const struct note *holder = NULL; (holder = notes_next(list, "holder", holder));) {
        const char *name = note_text(holder, "name", "");
        if (strchr(name, ' '))
            learn(redactor, PROGRAM, file_name(name), strlen(file_name(name)));
    }
}

static void learn_from_notes(struct redactor *redactor, const struct note_list *list) {
    struct note_field field;
    learn_holders(redactor, list);
    for (size_t i = 0; i < list->count; i++)
        for (const uint8_t *cursor = list->notes[i].fields; note_next_field(&cursor, list->notes[i].end, &field);)
            if (field.type == NOTE_TEXT)
                learn_from_text(redactor, (const char *)field.bytes);
}

static void learn_from_trace(struct redactor *redactor, const struct trace *trace) {
    const char *host = trace_process_text(trace, "host");
    struct stat status;
    learn(redactor, HOST, host, strlen(host));
    learn(redactor, HOST, host, strcspn(host, "."));
    if (fstat(trace->file.descriptor, &status) == 0)
        learn_account(redactor, status.st_uid);
    learn_from_notes(redactor, &trace->environment);
    for (size_t i = 0; i < trace->incident_count; i++)
        learn_from_notes(redactor, &trace->incidents[i]->notes);
}

struct redactor *redactor_for(const struct path_list *paths) {
    struct redactor *redactor = allocate(sizeof *redactor);
    learn_home(redactor, getenv("HOME"));
    learn_user(redactor, getenv("USER"));
    learn_user(redactor, getenv("LOGNAME"));
    learn_account(redactor, geteuid());
    learn_home(redactor, "/root");
    for (size_t i = 0; i < paths->count; i++) {
        struct arena mark = scratch;
        struct trace *trace = trace_open(paths->paths[i], &(const char *){NULL});
        if (trace)
            learn_from_trace(redactor, trace);
        trace_release(trace);
        arena_rewind(&scratch, mark);
    }
    return redactor;
}

void redactor_free(struct redactor *redactor) {
    if (!redactor)
        return;
    HASH_CLEAR(hh, redactor->names);
    arena_free(&redactor->arena);
    free(redactor);
}

/* Whether a word can begin or end between two characters. "alice2" holds "alice", but "node12" does not hold "node1".
 */
static bool is_word_edge(unsigned char before, unsigned char after) {
    return !(isalpha(before) && isalpha(after)) && !(isdigit(before) && isdigit(after));
}

static bool applies(const struct name *name, const char *raw, const char *at, size_t length) {
    if (name->kind == HOME) /* /home/al is no part of /home/al-b */
        return !path_part_length(at + length) || (at[length] == '.' && !path_part_length(at + length + 1));
    if (name->common || name->kind == UUID || length >= DISTINCTIVE_LENGTH)
        return !name->common;
    if (isalnum((unsigned char)at[length]) || (at > raw && isalnum((unsigned char)at[-1])))
        return false;
    const char *word = at;
    while (word > raw && word[-1] != ' ')
        word--;
    return name->kind != USER || memchr(word, '/', strcspn(word, " ")) || at[length] == '@';
}

/* The longest name that begins at `at`. */
static const struct name *name_at(const struct redactor *redactor, const char *raw, const char *at, size_t *length) {
    if (at > raw && !is_word_edge((unsigned char)at[-1], (unsigned char)*at))
        return NULL;
    for (*length = strnlen(at, redactor->longest); *length; --*length) {
        const struct name *name = is_word_edge((unsigned char)at[*length - 1], (unsigned char)at[*length])
                                      ? find_name(redactor, at, *length)
                                      : NULL;
        if (name && applies(name, raw, at, *length))
            return name;
    }
    return NULL;
}

const char *redacted(struct redactor *redactor, const char *raw) {
    enum { MOST_GROWTH = sizeof "HOST65536" };
    if (!redactor)
        return text("%s", raw);
    learn_from_text(redactor, raw);
    char *result = arena_allocate(&scratch, MOST_GROWTH * strlen(raw) + 1), *end = result;
    for (const char *at = raw; *at;) {
        size_t length;
        const struct name *name = name_at(redactor, raw, at, &length);
        end = name ? stpcpy(end, name->stand_in) : mempcpy(end, at, 1);
        at += name ? length : 1;
    }
    return result;
}

const char *redacted_host(struct redactor *redactor, const char *host) {
    const struct name *name = redactor ? learn(redactor, HOST, host, strlen(host)) : NULL;
    return text("%s", name ? name->stand_in : redactor ? "" : host);
}
