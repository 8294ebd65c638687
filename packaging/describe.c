/* Prints the manual page, or completion for bash or zsh, from the command table: describe man|bash|zsh */
#include "common/base/version.h"
#include "decoder/commands/command.h"

#define EACH_OPTION(option, command)                                                                                   \
    for (const struct command_option *option = (command)->options; option && option->name; option++)

EMBED_TEXT(manual_template, "packaging/gpushim.1.in");
EMBED_TEXT(bash_template, "packaging/completion.bash");
EMBED_TEXT(zsh_template, "packaging/completion.zsh");
extern const char manual_template[], bash_template[], zsh_template[];

/* `pairs` holds characters, each followed by what replaces it, and ends with NULL. */
static const char *escaped(const char *raw, const char *const *pairs) {
    const char *result = "";
    for (; *raw; raw++) {
        const char *const *pair = pairs;
        while (*pair && **pair != *raw)
            pair += 2;
        result = *pair ? text("%s%s", result, pair[1]) : text("%s%c", result, *raw);
    }
    return result;
}

static const char *for_roff(const char *raw) {
    return escaped(raw, (const char *[]){"\\", "\\e", "-", "\\-", "`", "\\(ga", "'", "\\(aq", "\n", "\n\\&", NULL});
}

static void print_manual(const struct command *command) {
    printf(".SS \"gpushim %s%s %s\"\n%s.\n", command->name, command->options ? " [OPTIONS]" : "",
           for_roff(command->arguments), for_roff(command->summary));
    if (command->details)
        puts(for_roff(command->details));
    EACH_OPTION(option, command) {
        printf(".TP\n%s\\fB\\-\\-%s\\fR%s\n%s\n", option->letter ? text("\\fB\\-%c\\fR, ", option->letter) : "",
               for_roff(option->name), option->value_name ? text(" \\fI%s\\fR", option->value_name) : "",
               for_roff(option->help));
    }
}

static void print_bash(const struct command *command) {
    const char *flags = "--help", *valued = "";
    EACH_OPTION(option, command) {
        const char **list = option->flag ? &flags : &valued;
        *list = joined(*list, " ", text("--%s", option->name));
    }
    printf("        [%s]='%s|%s'\n", command->name, flags, valued);
}

static const char *for_zsh(const char *raw) {
    return escaped(raw, (const char *[]){"'", "'\\''", ":", "\\:", "[", "\\[", "]", "\\]", NULL});
}

static void print_zsh(const struct command *command) {
    printf("subcommands+=('%s:%s')\n[[ $words[2] == %s ]] && specs=(\n", command->name, for_zsh(command->summary),
           command->name);
    EACH_OPTION(option, command) {
        const char *action = option->flag ? "" : matches("FILE DIR FOLDER", option->value_name) ? "_files" : " ";
        printf("    '%s--%s%s[%s]%s'\n", option->list ? "*" : "", option->name, option->flag ? "" : "=",
               for_zsh(option->help), option->flag ? "" : text(":%s:%s", option->value_name, action));
    }
    puts("    '--help[show the help]'\n)");
}

/* The line that holds @COMMANDS@ gives way to the commands. */
static void print_template(const char *template, void (*print_command)(const struct command *)) {
    size_t count;
    const struct command *const *commands = all_commands(&count);
    char *rest = text("%s", template);
    for (const char *line; (line = strsep(&rest, "\n")) && rest;) {
        const char *version = strstr(line, "@VERSION@");
        if (version)
            printf("%.*s%s%s\n", (int)(version - line), line, GPUSHIM_VERSION, version + strlen("@VERSION@"));
        else if (!strstr(line, "@COMMANDS@"))
            puts(line);
        else
            for (size_t i = 0; i < count; i++)
                print_command(commands[i]);
    }
}

int main(int count, char **words) {
    const char *kind = count == 2 ? words[1] : "";
    if (same_text(kind, "man"))
        print_template(manual_template, print_manual);
    else if (same_text(kind, "bash"))
        print_template(bash_template, print_bash);
    else if (same_text(kind, "zsh"))
        print_template(zsh_template, print_zsh);
    else
        fail("usage: describe man|bash|zsh");
    return fflush(stdout) != 0 || ferror(stdout);
}
