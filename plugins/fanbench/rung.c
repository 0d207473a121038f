#include <math.h>

#include "fakrun/csv.h"
#include "plugins/fanbench/fanbench.h"

#define MOST_CALLS_AT_ONCE 2e6
#define MOST_CALLS 2e8

static const struct fak_option options[] = {
    {.name = "profile",
     .type = FAK_TEXT,
     .preset = "research",
     .choices = "research,write-heavy,no-share",
     .shapes_workload = true,
     .help = "what the agents do"},
    {.name = "trials",
     .type = FAK_INT,
     .preset = "12",
     .min = 1,
     .max = 10000,
     .help = "random workloads for each row; an interval needs 6"},
    {.name = "agents",
     .type = FAK_INT,
     .list = true,
     .preset = "1,2,4,8,16,32,64,128,256,512,1024",
     .min = 1,
     .max = 1e6,
     .max_count = 64,
     .help = "sub-agents under one planner"},
    {.name = "sub_turns",
     .type = FAK_INT,
     .list = true,
     .preset = "4",
     .min = 1,
     .max = 1e4,
     .max_count = 8,
     .help = "tool calls that each sub-agent makes"},
    {.name = "prefix",
     .type = FAK_INT,
     .list = true,
     .preset = "2048",
     .min = 1,
     .max = 1e9,
     .max_count = 8,
     .help = "prompt tokens that the sub-agents share"},
    {.name = "seed",
     .type = FAK_INT,
     .preset = "1592652270",
     .help = "the random seed; the same one gives the same counts"},
    {.name = "cache_entries",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .max = MOST_CALLS_AT_ONCE,
     .help = "the tool cache's size; by default it never has to evict"},
    {.name = "suffix_tokens",
     .type = FAK_INT,
     .preset = "256",
     .min = 1,
     .shapes_workload = true,
     .help = "cost model: tokens of an agent's own prompt"},
    {.name = "decode_tokens_per_turn",
     .type = FAK_INT,
     .preset = "120",
     .min = 1,
     .shapes_workload = true,
     .help = "cost model: tokens generated in each turn"},
    {.name = "fold_tokens_per_agent",
     .type = FAK_INT,
     .preset = "200",
     .min = 1,
     .shapes_workload = true,
     .help = "cost model: tokens that the planner reads from each agent"},
    {.name = "fold_budget_tokens",
     .type = FAK_INT,
     .preset = "4000",
     .min = 1,
     .shapes_workload = true,
     .help = "cost model: tokens that the planner reads in one turn"},
    {.name = "cache_write_mult",
     .type = FAK_NUMBER,
     .preset = "1.25",
     .help = "cost model: the price of caching a token, as a multiple of the input price"},
    {.name = "cache_read_mult",
     .type = FAK_NUMBER,
     .preset = "0.1",
     .help = "cost model: the price of reading a cached token, as a multiple of the input price"},
    {.name = "model_turn_latency_ms",
     .type = FAK_NUMBER,
     .preset = "1500",
     .min = 0.001,
     .help = "cost model: the time of one model turn"},
    FAK_PRICE_OPTIONS,
    {.name = "max_concurrency",
     .type = FAK_INT,
     .preset = "64",
     .min = 1,
     .help = "cost model: agents served at once, for the capped figures"},
    {0},
};

const char *const cost_options[] = {
    "suffix_tokens",
    "decode_tokens_per_turn",
    "fold_tokens_per_agent",
    "fold_budget_tokens",
    "cache_write_mult",
    "cache_read_mult",
    "model_turn_latency_ms",
    "dollars_per_mtok_in",
    "dollars_per_mtok_out",
    "max_concurrency",
    NULL,
};

static char *file_name(const struct fak_given *given, const char *ending)
{
    return fak_format("fanbench-%s.%s", given->text("profile"), ending);
}

static int prepare(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    double calls = 0, largest = 0;
    for (size_t i = 0; i < given->count("agents"); i++) {
        for (size_t j = 0; j < given->count("sub_turns"); j++) {
            double cell = given->number_at("agents", i) * given->number_at("sub_turns", j);
            calls += cell * given->number("trials");
            largest = fmax(largest, cell);
        }
    }
    if (largest > MOST_CALLS_AT_ONCE || calls > MOST_CALLS)
        return host->refuse("agents", "that is over 2 million calls in a trial, or 200 million in "
                                      "all; lower it, sub_turns or trials");
    for (const char *const *option = FAK_LIST("agents", "sub_turns", "prefix"); *option; option++)
        fak_refuse_repeats(host, *option);
    for (const char *const *ending = FAK_LIST("json", "csv"); *ending; ending++) {
        FAK_AUTO char *file = file_name(given, *ending);
        host->will_emit(file);
    }
    host->will_take(1 + calls * 4e-6);
    return 0;
}

static void put_csv_row(struct fak_text *csv, const cJSON *row)
{
    FAK_AUTO_JSON cJSON *texts = fak_json("[]");
    for (const struct column *column = columns; column->decimals >= 0; column++) {
        if (row)
            fak_json_push_format(texts, "%.*f", column->decimals,
                                 fak_json_number(row, column->name, 0));
        else
            fak_json_push_format(texts, "%s", column->name);
    }
    FAK_AUTO const char **cells = fak_json_argv(texts);
    fak_csv_row(csv, cells);
}

static int emit(const struct fak_emit *host)
{
    cJSON *findings = fak_json_from(host->findings);
    FAK_AUTO char *csv_name = file_name(host->given, "csv");
    FAK_AUTO char *json_name = file_name(host->given, "json");
    FAK_AUTO_TEXT struct fak_text csv = {0};
    put_csv_row(&csv, NULL);
    FAK_EACH (row, fak_json_get(findings, "cells"))
        put_csv_row(&csv, row);
    host->write(csv_name, csv.bytes, csv.size);
    fak_emit_report(host, json_name, findings);
    return 0;
}

FAK_RUNG(.name = "fanbench",
         .summary = "Counts what sub-agents save by sharing a tool cache and a prompt prefix",
         .example = "--agents 4,16,64", .schema = 1, .options = options, .prepare = prepare,
         .run = fanbench_run, .verify = fanbench_verify, .emit = emit, .version = "2",
         .versions = "1,2", .protocols = "*");
