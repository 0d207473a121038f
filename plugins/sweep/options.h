/* The rows of the option table that the sweep and the capacity search share. */
#ifndef PLUGINS_SWEEP_OPTIONS_H
#define PLUGINS_SWEEP_OPTIONS_H

#include "plugins/sweep/sweep.h"

/* clang-format off */
#define WORKLOAD_OPTION                                                                            \
    {.name = "workload", .type = FAK_TEXT, .optional = true,                                       \
     .choices = "fixed,trace,prompts,sessions", .shapes_workload = true,                           \
     .help = "what to send; by default fixed (synthetic), unless traces or prompts is given. "     \
             "sessions plays the conversations of prompts with live replies"}

#define RANGE_RATIO_OPTION                                                                         \
    {.name = "range_ratio", .type = FAK_NUMBER, .preset = "1", .max = 1,                           \
     .shapes_workload = true,                                                                      \
     .help = "each synthetic length is uniform between this share of N and N"}

#define TEXT_OPTIONS                                                                               \
    {.name = "text", .type = FAK_FILE, .optional = true, .builtins = "words,code",                 \
     .shapes_workload = true,                                                                      \
     .help = "what synthetic prompts are made of: words (the default), code, or a text file"},     \
    {.name = "min_output_tokens", .type = FAK_INT, .optional = true, .min = 1,                     \
     .max = MAX_PROMPT_TOKENS, .shapes_workload = true,                                            \
     .help = "never ask for fewer output tokens, for a server that refuses a small max_tokens"}

#define REQUEST_OPTIONS                                                                            \
    {.name = "seed", .type = FAK_INT, .preset = "42",                                              \
     .help = "the random seed for lengths, arrivals and the choice of traces"},                    \
    {.name = "extra_body", .type = FAK_TABLE, .optional = true, .shapes_workload = true,           \
     .help = "more fields for every request, such as sampling and thinking settings"},             \
    {.name = "request_timeout_s", .type = FAK_NUMBER, .preset = "1800", .min = 0.001,              \
     .max = 86400,                                                                                 \
     .help = "seconds that one request may take"}

#define TRAFFIC_OPTIONS                                                                            \
    {.name = "arrivals", .type = FAK_TEXT, .preset = "constant", .choices = "constant,poisson",    \
     .shapes_workload = true,                                                                      \
     .help = "how requests are spaced when a rate is set"},                                        \
    {.name = "prompts", .type = FAK_FILE, .optional = true, .shapes_workload = true,               \
     .help = "real prompts or conversations, as JSON Lines, JSON (ShareGPT) or CSV"},              \
    {.name = "keep_prompt_models", .type = FAK_BOOL, .optional = true, .shapes_workload = true,    \
     .help = "send a prompt to the model that its row names; by default true"},                    \
    {.name = "tag_prompts", .type = FAK_BOOL, .optional = true, .shapes_workload = true,           \
     .help = "start each pass over the prompts with a new tag, so that it is not cached; by "      \
             "default true"},                                                                      \
    {.name = "prompt_max_tokens", .type = FAK_INT, .preset = "1024", .min = 1,                     \
     .shapes_workload = true,                                                                      \
     .help = "the output limit for a prompt that sets none"},                                      \
    {.name = "traces", .type = FAK_FILE, .list = true, .optional = true,                           \
     .shapes_workload = true,                                                                      \
     .help = "WEKA, Mooncake, Bailian, Azure or BurstGPT files or folders; without them, "         \
             "sessions are generated"},                                                            \
    {.name = "replay", .type = FAK_TEXT, .optional = true, .choices = "lanes,once",                \
     .shapes_workload = true,                                                                      \
     .help = "lanes keeps sessions going, starting each lane in mid-session; once sends each "     \
             "recorded request one time"},                                                         \
    {.name = "think_time", .type = FAK_BOOL, .preset = "true", .shapes_workload = true,            \
     .help = "keep the recorded pauses between requests"},                                         \
    {.name = "time_scale", .type = FAK_NUMBER, .optional = true, .min = 1e-6, .max = 1e6,          \
     .shapes_workload = true,                                                                      \
     .help = "multiplies a trace's times and waits: 0.5 plays it twice as fast"},                  \
    {.name = "start_range", .type = FAK_NUMBER, .list = true, .preset = "0.25,0.75", .max = 1,     \
     .min_count = 2, .max_count = 2, .shapes_workload = true,                                      \
     .help = "a lane starts this far into its first session, as two shares of its length"},        \
    {.name = "idle_cap_s", .type = FAK_NUMBER, .preset = "300", .max = 1e9,                        \
     .shapes_workload = true,                                                                      \
     .help = "the longest pause of one session, in seconds"},                                      \
    {.name = "global_idle_cap_s", .type = FAK_NUMBER, .preset = "10", .max = 1e9,                  \
     .shapes_workload = true,                                                                      \
     .help = "the longest time in which all sessions pause, in seconds"},                          \
    {.name = "max_context", .type = FAK_INT, .optional = true, .min = 1,                           \
     .shapes_workload = true,                                                                      \
     .help = "leave out traces that need more tokens; by default the identity's context_length"},  \
    {.name = "generated_sessions", .type = FAK_INT, .preset = "64", .min = 1, .max = 100000,       \
     .shapes_workload = true,                                                                      \
     .help = "the number of agent sessions to generate when there are no traces"},                 \
    {.name = "generated_scale", .type = FAK_TEXT, .optional = true, .choices = "small,real",       \
     .shapes_workload = true,                                                                      \
     .help = "real makes generated sessions as long as recorded coding agents', within "           \
             "max_context; small (the default) uses generated_turns and generated_peak_tokens"},   \
    {.name = "generated_turns", .type = FAK_INT, .preset = "16", .min = 1,                         \
     .max = MAX_GENERATED_TURNS, .shapes_workload = true,                                          \
     .help = "requests in each generated session"},                                                \
    {.name = "generated_peak_tokens", .type = FAK_INT, .preset = "8192",                           \
     .min = LEAST_PEAK_TOKENS, .max = MAX_PROMPT_TOKENS, .shapes_workload = true,                  \
     .help = "the longest context of a generated session"}

#define CANARY_OPTIONS                                                                             \
    {.name = "canaries", .type = FAK_FILE, .optional = true, .builtins = "generated,none",         \
     .shapes_workload = true,                                                                      \
     .help = "mix in requests with known answers: generated, a file with prompt and expect, or"    \
             " none (the default)"},                                                               \
    {.name = "canary_share", .type = FAK_NUMBER, .optional = true, .min = 0.0001, .max = 1,        \
     .shapes_workload = true,                                                                      \
     .help = "the share of requests that are canaries; by default 0.05"},                          \
    {.name = "canary_max_tokens", .type = FAK_INT, .optional = true, .min = 1,                     \
     .max = MAX_PROMPT_TOKENS, .shapes_workload = true,                                            \
     .help = "the output limit for a canary; by default the workload's output length, and at "     \
             "least 64"},                                                                          \
    {.name = "abort_share", .type = FAK_NUMBER, .optional = true, .max = 0.5,                      \
     .shapes_workload = true,                                                                      \
     .help = "the share of requests that the client aborts in mid-stream"}

#define CLIENT_OPTIONS                                                                             \
    {.name = "forced_acceptance", .type = FAK_BOOL, .preset = "false",                             \
     .help = "state that the engine speculates with a fixed, synthetic acceptance length"},        \
    {.name = "reset_cache", .type = FAK_BOOL, .optional = true,                                    \
     .help = "reset the server's prefix cache before each point; by default only if this run "     \
             "started the server"},                                                                \
    {.name = "threads", .type = FAK_INT, .optional = true, .min = 1, .max = 256,                   \
     .help = "sending threads; by default one for every 256 streams"}

#define SLO_OPTIONS                                                                                \
    {.name = "ttft_ms", .type = FAK_NUMBER, .optional = true, .min = 0.001,                        \
     .shapes_workload = true,                                                                      \
     .help = "the SLO: a request's longest time to the first token"},                              \
    {.name = "tpot_ms", .type = FAK_NUMBER, .optional = true, .min = 0.001,                        \
     .shapes_workload = true,                                                                      \
     .help = "the SLO: a request's longest time per output token"},                                \
    {.name = "e2el_ms", .type = FAK_NUMBER, .optional = true, .min = 0.001,                        \
     .shapes_workload = true,                                                                      \
     .help = "the SLO: a request's longest end-to-end latency"},                                   \
    {.name = "attainment", .type = FAK_NUMBER, .preset = "0.99", .min = 0.5, .max = 0.9999,        \
     .shapes_workload = true,                                                                      \
     .help = "the SLO: the share of requests that must meet every limit"}
/* clang-format on */

#endif
