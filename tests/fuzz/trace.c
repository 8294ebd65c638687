/* Fuzzes the commands that read a trace, through the rules and the reports. The input is a sketch. Besides surviving,
 * a command must print nothing that acts on a terminal, and where it promises JSON, nothing else. */
#include "decoder/base/helper.h"
#include "decoder/commands/command.h"
#include "decoder/read/file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/sketch.h"

#include <jansson.h>
#include <setjmp.h>
#include <unistd.h>

enum output { TEXT, JSON, BINARY };

/* Each % is the trace, and "half" is that of half the sketch. replay is left out: it would call the real libraries. */
static const struct {
    const char *words;
    enum output output;
} invocations[] = {
    {"explain --all %", TEXT},
    {"explain --json %", JSON},
    {"check --all %", TEXT},
    {"check --json %", JSON},
    {"explain % %", TEXT},
    {"explain --markdown %", TEXT},
    {"dump %", TEXT},
    {"dump --json %", JSON},
    {"dump --last 3 % %", TEXT},
    {"env %", TEXT},
    {"env --json %", JSON},
    {"stats --shapes all %", TEXT},
    {"stats --json %", JSON},
    {"diff --all half %", TEXT},
    {"diff --json % half", JSON},
    {"export --output - %", JSON},
    {"pack --output - %", BINARY},
    {"repro %", TEXT},
};

/* ---- The decoder's way out, and its child processes, are replaced at link time ---- */

static jmp_buf *ending;

_Noreturn void __real_exit(int status);
_Noreturn void __wrap_exit(int status);
char *__wrap_helper_run(void (*work)(const void *), const void *input, unsigned limit_seconds);
char *__wrap_helper_run_program(const char *const *arguments, unsigned limit_seconds);

void __wrap_exit(int status) {
    if (ending)
        longjmp(*ending, 1);
    __real_exit(status);
}

/* A demangler that changes nothing. */
char *__wrap_helper_run(void (*work)(const void *), const void *input, unsigned limit_seconds) {
    (void)work, (void)limit_seconds;
    return text("%s", (const char *)input);
}

char *__wrap_helper_run_program(const char *const *arguments, unsigned limit_seconds) {
    (void)arguments, (void)limit_seconds;
    return text("inner\n/src/\033job.c:7\n??\n??:0\n");
}

/* ---- Running a command ---- */

static const struct command *find_command(const char *name) {
    size_t count;
    for (const struct command *const *command = all_commands(&count); count--; command++)
        if (same_text((*command)->name, name))
            return *command;
    return NULL;
}

static void run_to_its_end(const struct command *command, int count, char **words) {
    jmp_buf here;
    ending = &here;
    if (!setjmp(here))
        run_command(command, count, words);
    ending = NULL;
}

/* Options live in static variables, which a later run must find as they were. */
static void run_afresh(const struct command *command, int count, char **words) {
    const char *defaults[32] = {0};
    for (const struct command_option *option = command->options; option->name; option++)
        defaults[option - command->options] = option->text ? *option->text : NULL;
    run_to_its_end(command, count, words);
    for (const struct command_option *option = command->options; option->name; option++) {
        if (option->flag)
            *option->flag = false;
        if (option->text)
            *option->text = defaults[option - command->options];
    }
}

static void require_inert(const char *output, size_t size) {
    for (size_t at = 0, length; at < size; at += length) {
        uint32_t character;
        REQUIRE((length = utf8_decode(output + at, &character)));
        REQUIRE(character == '\n' ||
                (character >= ' ' && (character < 0x80 || character >= 0xa0) && character != 0x202e));
    }
}

static void require_json(const char *output, size_t size) {
    json_error_t error;
    for (size_t at = 0; (at += strspn(output + at, "\n")) < size; at += (size_t)error.position) {
        json_t *value = json_loadb(output + at, size - at, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &error);
        REQUIRE(json_is_object(value));
        json_decref(value);
    }
}

static void run_and_check(const struct command *command, int count, char **words, enum output output) {
    FILE *real_output = stdout, *real_errors = stderr;
    char *printed, *complaints;
    size_t printed_size, complaints_size;
    stdout = open_memstream(&printed, &printed_size);
    stderr = open_memstream(&complaints, &complaints_size);
    run_afresh(command, count, words);
    fclose(stdout);
    fclose(stderr);
    stdout = real_output;
    stderr = real_errors;
    require_inert(complaints, complaints_size);
    if (output != BINARY)
        require_inert(printed, printed_size);
    if (output == JSON)
        require_json(printed, printed_size);
    free(printed);
    free(complaints);
}

static char *path_of(int file) {
    return text("/proc/self/fd/%d", file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < sizeof(struct sketch_head))
        return 0;
    struct arena mark = scratch;
    int file = sketch_to_file(data, size), count = 0;
    char *words[8] = {0};
    size_t chosen = ((const struct sketch_head *)data)->command % COUNT_OF(invocations);
    for (char *rest = text("%s", invocations[chosen].words), *word; (word = strsep(&rest, " "));)
        words[count++] = same_text(word, "%")      ? path_of(file)
                         : same_text(word, "half") ? path_of(sketch_to_file(data, size / 2))
                                                   : word;
    REQUIRE(count && find_command(words[0]));
    run_and_check(find_command(words[0]), count, words, invocations[chosen].output);
    closefrom(file); /* with those of a command that ended early */
    arena_rewind(&scratch, mark);
    return 0;
}
