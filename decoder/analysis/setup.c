/* How a process was set up, and what sets a failing one apart from its peers. */
#include "decoder/analysis/ranks.h"
#include "decoder/model/environment.h"
#include "decoder/model/incident.h"

enum { MOST_DIFFERENCES = 5 };

/* Every rank of a host usually sees all of its GPUs, so what counts is where it made a context. */
static const char *used_devices(const struct trace *trace) {
    struct note_list devices = trace_devices(trace);
    const char *list = NULL;
    for (size_t i = 0; i < trace->incident_count; i++) {
        const struct call *call = &trace->incidents[i]->call;
        const struct note *device = call_is(call, "cuCtxCreate cuDevicePrimaryCtxRetain")
                                        ? notes_find(&devices, "device", "ordinal", arg(call, "dev"))
                                        : NULL;
        if (device && !(list && strstr(list, device_summary(device))))
            list = joined(list, " and ", device_summary(device));
    }
    return list || !devices.count ? list : device_summary(devices.notes);
}

static void add_setup(struct process_summary *summary, struct arena *arena, const char *what, const char *value) {
    if (value)
        summary->setup[summary->setup_count++] =
            (struct detail){arena_copy_text(arena, what), arena_copy_text(arena, value)};
}

/* A library goes by its name without the version, so that cuDNN 8 is held against cuDNN 9. */
void summarise_setup(struct process_summary *summary, const struct trace *trace, struct arena *arena) {
    struct fact_list list = environment_facts(trace);
    summary->setup = arena_allocate(arena, (list.count + 1) * sizeof *summary->setup);
    add_setup(summary, arena, "the GPU", used_devices(trace));
    for (const struct fact *fact = list.facts; fact < list.facts + list.count; fact++) {
        if (same_text(fact->kind, "library"))
            add_setup(summary, arena, text("%.*s", (int)strcspn(fact->name, "."), fact->name), fact->value);
        else if (!same_text(fact->kind, "device"))
            add_setup(summary, arena, text("%s%s", same_text(fact->kind, "variable") ? "$" : "", fact->name),
                      fact->value);
    }
}

/* NULL if it is not known. A library that was not loaded may just not have been needed yet. */
static const char *setup_value(const struct process_summary *process, const char *what) {
    for (size_t i = 0; i < process->setup_count; i++)
        if (same_text(process->setup[i].label, what))
            return process->setup[i].text;
    return *what == '$' ? "not set" : NULL;
}

struct contrast {
    struct finding *finding;
    const struct process_summary *own, **peers;
    size_t peer_count, shown;
    bool cudnn_differs;
};

static int by_text(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* What most peers have. NULL if they vary as widely as CUDA_VISIBLE_DEVICES does, or if `own` is just as common. */
static const char *usual_value(const struct contrast *contrast, const char *what, const char *own, size_t *holders) {
    const char **values = allocate(contrast->peer_count * sizeof *values), *usual = NULL;
    size_t count = 0, like_own = 0;
    for (size_t i = 0; i < contrast->peer_count; i++)
        count += (values[count] = setup_value(contrast->peers[i], what)) != NULL;
    sort_array(values, count, sizeof *values, by_text);
    *holders = 0;
    for (size_t i = 0, run = 0; i < count; i++) {
        run = i && same_text(values[i], values[i - 1]) ? run + 1 : 1;
        like_own += values_agree(values[i], own);
        usual = run > *holders ? values[i] : usual;
        *holders = max_u64(*holders, run);
    }
    free(values);
    return like_own < *holders && 2 * *holders >= count && (*holders > 1 || count == 1) ? usual : NULL;
}

static void compare_setting(struct contrast *contrast, const char *what) {
    size_t holders;
    const char *own = setup_value(contrast->own, what),
               *usual = own ? usual_value(contrast, what, own, &holders) : NULL;
    if (!usual || (contrast->cudnn_differs && starts_with(what, "libcudnn_")) || contrast->shown > MOST_DIFFERENCES)
        return;
    contrast->cudnn_differs |= same_text(what, "libcudnn");
    if (contrast->shown++ == MOST_DIFFERENCES) {
        report_detail(contrast->finding, "", "and more: `gpushim diff` compares two traces");
        return;
    }
    const char *others = counted((int64_t)holders, contrast->own->rank >= 0 ? "other rank" : "other process");
    report_detail(contrast->finding, contrast->shown > 1 ? "" : "differs", "%s is %s here,", what, own);
    report_detail(contrast->finding, "", "  but %s in %s", usual, others);
}

static void choose_peers(struct contrast *contrast, const struct diagnosis *diagnosis, size_t left_out) {
    bool *is_left_out = allocate(diagnosis->process_count * sizeof *is_left_out);
    for (size_t i = 0; i < left_out; i++)
        is_left_out[contrast->finding->processes[i]] = true;
    for (size_t i = 0; i < diagnosis->process_count; i++) {
        const struct process_summary *process = &diagnosis->processes[i];
        if (!is_left_out[i] && are_peers(contrast->own, process))
            contrast->peers[contrast->peer_count++] = process;
    }
    free(is_left_out);
}

void describe_differences(const struct diagnosis *diagnosis, struct finding *finding) {
    struct contrast contrast = {.finding = finding,
                                .own = &diagnosis->processes[finding->processes[0]],
                                .peers = allocate(diagnosis->process_count * sizeof *contrast.peers)};
    choose_peers(&contrast, diagnosis, finding->process_count);
    if (!contrast.peer_count) /* all have the finding, so the odd one is that which had it first */
        choose_peers(&contrast, diagnosis, 1);
    for (size_t i = 0; i < contrast.own->setup_count; i++)
        compare_setting(&contrast, contrast.own->setup[i].label);
    const struct process_summary *peer = contrast.peer_count ? contrast.peers[0] : NULL;
    for (size_t i = 0; peer && i < peer->setup_count; i++)
        if (*peer->setup[i].label == '$' && same_text(setup_value(contrast.own, peer->setup[i].label), "not set"))
            compare_setting(&contrast, peer->setup[i].label);
    free(contrast.peers);
}
