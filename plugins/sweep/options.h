/* The rows of the option table that the sweep and the capacity search share. */
#ifndef PLUGINS_SWEEP_OPTIONS_H
#define PLUGINS_SWEEP_OPTIONS_H

#include "plugins/sweep/sweep.h"

/* clang-format off */
#define WORKLOAD_OPTION                                                                            \
    {.name = "workload", .type = FAK_TEXT, .optional = true,                                       \
     .choices = "fixed,trace,prompts,sessions", .shapes_workload = true,                           \
     .help = "by default fixed, unless traces or prompts is given; sessions plays the prompts'"    \
             " conversations, with live replies"}

#define RANGE_RATIO_OPTION                                                                         \
    {.name = "range_ratio", .type = FAK_NUMBER, .preset = "1", .max = 1,                           \
     .shapes_workload = true,                                                                      \
     .help = "fixed: each length is drawn from this share of it up to all of it"}

#define TEXT_OPTIONS                                                                               \
    {.name = "text", .type = FAK_FILE, .optional = true, .builtins = "words,code",                 \
     .shapes_workload = true,                                                                      \
     .help = "the filler of prompts: words (the default), code, or a text file"},                  \
    {.name = "min_output_tokens", .type = FAK_INT, .optional = true, .min = 1,                     \
     .max = MAX_PROMPT_TOKENS, .shapes_workload = true,                                            \
     .help = "raise a smaller limit to this, for a server with a floor on max_tokens"}

#define REQUEST_OPTIONS                                                                            \
    {.name = "seed", .type = FAK_INT, .preset = "42",                                              \
     .help = "for lengths, arrivals and the choice of traces"},                                    \
    {.name = "extra_body", .type = FAK_TABLE, .optional = true, .shapes_workload = true,           \
     .help = "more fields for every request, such as sampling and thinking settings"},             \
    {.name = "request_timeout_s", .type = FAK_NUMBER, .preset = "1800", .min = 0.001,              \
     .max = 86400,                                                                                 \
     .help = "how long one request may take"}

#define TRAFFIC_OPTIONS                                                                            \
    {.name = "arrivals", .type = FAK_TEXT, .preset = "constant", .choices = "constant,poisson",    \
     .shapes_workload = true,                                                                      \
     .help = "how requests are spaced at that rate"},                                              \
    {.name = "prompts", .type = FAK_FILE, .optional = true, .shapes_workload = true,               \
     .help = "real prompts or conversations, as JSON Lines, JSON (ShareGPT) or CSV"},              \
    {.name = "keep_prompt_models", .type = FAK_BOOL, .optional = true, .shapes_workload = true,    \
     .help = "false sends every prompt to the arm's model, and not to the one that its row "       \
             "names"},                                                                             \
    {.name = "tag_prompts", .type = FAK_BOOL, .optional = true, .shapes_workload = true,           \
     .help = "false sends prompts without the tag that each pass over the file gets by default"},  \
    {.name = "prompt_max_tokens", .type = FAK_INT, .preset = "1024", .min = 1,                     \
     .shapes_workload = true,                                                                      \
     .help = "the longest reply to one that sets no limit"},                                       \
    {.name = "traces", .type = FAK_FILE, .list = true, .optional = true,                           \
     .shapes_workload = true,                                                                      \
     .help = "WEKA, Mooncake, Bailian, Azure or BurstGPT files or folders; without them, "         \
             "sessions are generated"},                                                            \
    {.name = "replay", .type = FAK_TEXT, .optional = true, .choices = "lanes,once",                \
     .shapes_workload = true,                                                                      \
     .help = "lanes start mid-session and recycle; once sends each request one time"},             \
    {.name = "think_time", .type = FAK_BOOL, .preset = "true", .shapes_workload = true,            \
     .help = "keep the recorded waits"},                                                           \
    {.name = "time_scale", .type = FAK_NUMBER, .optional = true, .min = 1e-6, .max = 1e6,          \
     .shapes_workload = true,                                                                      \
     .help = "multiplies a trace's times and waits: 0.5 plays it twice as fast"},                  \
    {.name = "start_range", .type = FAK_NUMBER, .list = true, .preset = "0.25,0.75", .max = 1,     \
     .min_count = 2, .max_count = 2, .shapes_workload = true,                                      \
     .help = "how far into its first session a lane starts"},                                      \
    {.name = "idle_cap_s", .type = FAK_NUMBER, .preset = "300", .max = 1e9,                        \
     .shapes_workload = true,                                                                      \
     .help = "the longest that a session idles"},                                                  \
    {.name = "global_idle_cap_s", .type = FAK_NUMBER, .preset = "10", .max = 1e9,                  \
     .shapes_workload = true,                                                                      \
     .help = "the longest that all of them do"},                                                   \
    {.name = "max_context", .type = FAK_INT, .optional = true, .min = 1,                           \
     .shapes_workload = true,                                                                      \
     .help = "leave out traces that need more tokens; by default the identity's context_length"},  \
    {.name = "generated_sessions", .type = FAK_INT, .preset = "64", .min = 1, .max = 100000,       \
     .shapes_workload = true,                                                                      \
     .help = "without traces: how many to invent"},                                                \
    {.name = "generated_scale", .type = FAK_TEXT, .optional = true, .choices = "small,real",       \
     .shapes_workload = true,                                                                      \
     .help = "real makes them as long as recorded coding agents', within max_context; small "      \
             "(the default) takes the next two"},                                                  \
    {.name = "generated_turns", .type = FAK_INT, .preset = "16", .min = 1,                         \
     .max = MAX_GENERATED_TURNS, .shapes_workload = true,                                          \
     .help = "the requests in each"},                                                              \
    {.name = "generated_peak_tokens", .type = FAK_INT, .preset = "8192",                           \
     .min = LEAST_PEAK_TOKENS, .max = MAX_PROMPT_TOKENS, .shapes_workload = true,                  \
     .help = "their longest context"}

#define CANARY_OPTIONS                                                                             \
    {.name = "canaries", .type = FAK_FILE, .optional = true, .builtins = "generated,none",         \
     .shapes_workload = true,                                                                      \
     .help = "requests with known answers, sent within the load: generated, a file of prompt "     \
             "and expect, or none (the default)"},                                                 \
    {.name = "canary_share", .type = FAK_NUMBER, .optional = true, .min = 0.0001, .max = 1,        \
     .shapes_workload = true,                                                                      \
     .help = "their share of the requests; by default 0.05"},                                      \
    {.name = "canary_max_tokens", .type = FAK_INT, .optional = true, .min = 1,                     \
     .max = MAX_PROMPT_TOKENS, .shapes_workload = true,                                            \
     .help = "the longest reply to one; by default the workload's output length, and at least "    \
             "64"},                                                                                \
    {.name = "abort_share", .type = FAK_NUMBER, .optional = true, .max = 0.5,                      \
     .shapes_workload = true,                                                                      \
     .help = "the share of requests that the client aborts in mid-stream"}

#define CLIENT_OPTIONS                                                                             \
    {.name = "forced_acceptance", .type = FAK_BOOL, .preset = "false",                             \
     .help = "the engine is set to a synthetic acceptance length"},                                \
    {.name = "reset_cache", .type = FAK_BOOL, .optional = true,                                    \
     .help = "before each point; by default only if this run started the engine"},                 \
    {.name = "threads", .type = FAK_INT, .optional = true, .min = 1, .max = 256,                   \
     .help = "sending threads; by default one for every 256 streams"}

#define SLO_OPTIONS                                                                                \
    {.name = "ttft_ms", .type = FAK_NUMBER, .optional = true, .min = 0.001,                        \
     .shapes_workload = true,                                                                      \
     .help = "the SLO: a request's longest time to the first token"},                              \
    {.name = "tpot_ms", .type = FAK_NUMBER, .optional = true, .min = 0.001,                        \
     .shapes_workload = true,                                                                      \
     .help = "the SLO: its longest time per token"},                                               \
    {.name = "e2el_ms", .type = FAK_NUMBER, .optional = true, .min = 0.001,                        \
     .shapes_workload = true,                                                                      \
     .help = "the SLO: its longest latency"},                                                      \
    {.name = "attainment", .type = FAK_NUMBER, .preset = "0.99", .min = 0.5, .max = 0.9999,        \
     .shapes_workload = true,                                                                      \
     .help = "the share of requests that must meet every limit"}
/* clang-format on */

#endif
