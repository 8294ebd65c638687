#include "decoder/pack/key_words.h"

#include "common/format/missing_gpu.h"
#include "decoder/base/text.h"
#include "decoder/knowledge/frameworks.h"
#include "decoder/rules/signature.h"

#include <fnmatch.h>

/* What rules that are written in C give to exception_like(). The tables supply the rest. */
#define PATTERNS_IN_CODE                                                                                               \
    "*cuda*initialization?error* *re-initialize?cuda* *cannot?open?shared* *load* *not?found* *import* *librar* "      \
    "*oom* *host* *cpu*"

struct key_word {
    const char *pattern;
    bool is_phrase; /* as for has_phrase(); otherwise it is a shell pattern */
};

static struct key_word *known;
static size_t known_count;

static void add_patterns(const char *list) {
    for (const char *pattern; (pattern = take_name(&list));)
        APPEND(known, known_count) = (struct key_word){copy_text(pattern), false};
}

/* A signature's phrases are separated by " | ". */
static void add_phrases(const char *phrases) {
    while (phrases) {
        const char *bar = strstr(phrases, " | ");
        int length = (int)(bar ? (size_t)(bar - phrases) : strlen(phrases));
        APPEND(known, known_count) = (struct key_word){copy_text(text("%.*s", length, phrases)), true};
        phrases = bar ? bar + strlen(" | ") : NULL;
    }
}

static void collect_key_words(void) {
    size_t rule_count;
    const struct rule *const *rules = all_rules(&rule_count);
    for (size_t i = 0; i < rule_count; i++)
        for (const struct signature *row = NULL; (row = signature_after(rules[i]->id, row));)
            add_phrases(row->exception);
    add_phrases(missing_gpu_phrases);
    add_patterns(PATTERNS_IN_CODE);
    add_patterns(any_framework()->lost_peer_words);
    add_patterns(any_framework()->lost_worker_words);
    add_patterns(any_framework()->stopped_worker_words);
    add_patterns(any_framework()->memory_words);
    add_patterns(any_framework()->gpu_words);
}

static bool occurs_in(struct key_word word, const char *type, const char *message) {
    const char *whole = text("%s: %s", type, message);
    return word.is_phrase ? has_phrase(whole, word.pattern) : fnmatch(word.pattern, whole, FNM_CASEFOLD) == 0;
}

/* The shortest readable text in which the key word occurs. */
static const char *shortest_text(struct key_word word) {
    const char *shortest = "";
    char *rest = text("%s", word.pattern);
    for (char *at = rest; !word.is_phrase && (at = strchr(at, '?'));)
        *at = ' ';
    for (const char *piece; (piece = strsep(&rest, "*"));)
        if (*piece)
            shortest = joined(shortest, " ... ", piece);
    return shortest;
}

const char *key_words(const char *type, const char *raw, const char *kept) {
    const char *words = "";
    if (!known)
        collect_key_words();
    for (size_t i = 0; i < known_count; i++)
        if (occurs_in(known[i], type, raw) && !occurs_in(known[i], type, text("%s\n%s", kept, words)))
            words = joined(words, ", ", shortest_text(known[i]));
    return words;
}
