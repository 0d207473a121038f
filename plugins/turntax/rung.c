#include "plugins/turntax/turntax.h"

static const struct fak_option options[] = {
    {.name = "suite",
     .type = FAK_TEXT,
     .optional = true,
     .choices = "turntax-airline,turntax-happy,guard-redteam",
     .shapes_workload = true,
     .help = "a built-in trace; by default turntax-airline"},
    {.name = "trace",
     .type = FAK_FILE,
     .optional = true,
     .shapes_workload = true,
     .help = "your own calls, in place of a suite"},
    {.name = "agent",
     .type = FAK_FILE,
     .optional = true,
     .help = "your own tools, aliases and policy; a run's agent.json is an example"},
    {.name = "policy",
     .type = FAK_FILE,
     .optional = true,
     .help = "a gateway's policy file, in place of the agent's"},
    {.name = "screening",
     .type = FAK_BOOL,
     .preset = "true",
     .help = "false lets every result into the guarded arm's context"},
    {.name = "enforce_policy",
     .type = FAK_BOOL,
     .preset = "true",
     .help = "false lets every call reach the guarded arm's executor"},
    {.name = "prompt_tokens_per_turn",
     .type = FAK_INT,
     .preset = "1200",
     .min = 1,
     .help = "cost model: input tokens of one model turn"},
    {.name = "completion_tokens_per_turn",
     .type = FAK_INT,
     .preset = "120",
     .min = 1,
     .help = "cost model: output tokens of one model turn"},
    FAK_PRICE_OPTIONS,
    {.name = "model_turn_latency_ms",
     .type = FAK_NUMBER,
     .preset = "1500",
     .min = 0.001,
     .help = "cost model: the time of one model turn"},
    {0},
};

static int prepare(const struct fak_prepare *host)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO_AGENT struct fak_agent agent = {0};
    const char *option;
    FAK_AUTO_JSON cJSON *trace = trace_load(host->given, &option, &error);
    if (!trace || !agent_load(host->given, &agent, &option, &error))
        return host->refuse(option, "%s", error);
    fak_pin(host, "trace", fak_json_pick(trace, FAK_LIST("slice_id", "workload_hash")));
    host->will_emit(fak_json_text(trace, "file"));
    host->will_emit("agent.json");
    host->will_take(1);
    return 0;
}

static int emit(const struct fak_emit *host)
{
    FAK_AUTO_JSON cJSON *setup = fak_sealed_json(host->sealed, SETUP_FILE);
    fak_emit_json(host, "agent.json", fak_json_get(setup, "agent"));
    fak_emit_report(host, fak_json_words(setup, "file"), fak_json_from(host->findings));
    return 0;
}

FAK_RUNG(.name = "turntax",
         .summary =
             "Counts the work that judging an agent's tool calls saves, and the harm that it stops",
         .example = "--suite turntax-airline", .schema = 1, .options = options, .prepare = prepare,
         .run = turntax_run, .verify = turntax_verify, .emit = emit, .version = "2",
         .versions = "1,2");
