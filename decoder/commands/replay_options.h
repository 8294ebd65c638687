/* The options that `replay`, `explain --replay` and `run` share. */
#pragma once

#include "decoder/commands/command.h"
#include "decoder/replay/worker/settings.h"

extern struct replay_options {
    struct text_list lib_dirs;
    bool recorded_libs;
    const char *time_limit, *memory;
} replay_options;

// clang-format off
#define REPLAY_LIMIT_OPTIONS                                                                                           \
    {"time-limit", "SECONDS", "for one replayed call, and for one search (default 30)",                                \
     .text = &replay_options.time_limit},                                                                              \
    {"memory", "SIZE", "the most GPU memory for a replay's buffers (default half of what is free)",                    \
     .text = &replay_options.memory}

#define REPLAY_OPTIONS                                                                                                 \
    {"lib-dir", "FOLDER", "replay on the libraries there; repeat it to compare versions",                              \
     .list = &replay_options.lib_dirs},                                                                                \
    {"recorded-libs", NULL, "replay on the libraries that the trace names; only for a trace that you trust",           \
     .flag = &replay_options.recorded_libs},                                                                           \
    REPLAY_LIMIT_OPTIONS
// clang-format on

/* Ends the command with a reason if a value is bad. */
struct replay_settings chosen_replay_settings(void);
