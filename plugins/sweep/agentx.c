/* preset = "agentx": the rules under which InferenceX accepts an AgentX run. */
#include "plugins/sweep/sweep.h"

#define SHORTEST_S 900
#define IDLE_CAP_S 300
#define GLOBAL_IDLE_CAP_S 10
#define USUAL_ERROR_RATE 0.01
#define AGENTX_ERROR_RATE 0.10

bool is_agentx(const struct fak_given *given)
{
    return fak_equal(given->text("preset"), "agentx");
}

double max_error_rate_of(const struct fak_given *given)
{
    double rate = given->number("max_error_rate");
    return is_agentx(given) && rate == USUAL_ERROR_RATE ? AGENTX_ERROR_RATE : rate;
}

void agentx_refuse_unlocked(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    FAK_AUTO_JSON cJSON *extra = fak_json_from(given->text("extra_body"));
    FAK_AUTO_JSON cJSON *omitted = fak_pinned(given, FAK_LIST("arms", given->text("arm"), "omit"));
    const struct {
        const char *option, *rule;
        bool is_broken;
    } rules[] = {
        {"workload", "replays traces", workload_kind(given, true) != TRACE},
        {"requests", "runs for a time", given->count("requests")},
        {"replay", "recycles its sessions", fak_equal(given->text("replay"), "once")},
        {"think_time", "keeps the recorded waits", !given->flag("think_time")},
        {"time_scale", "keeps the recorded waits",
         given->flag("think_time") && time_scale_of(given) != 1},
        {"max_error_rate", "allows 10% of errors at most",
         max_error_rate_of(given) > AGENTX_ERROR_RATE},
        {"extra_body", "forces each reply's length",
         cJSON_IsFalse(fak_json_get(extra, FAK_FORCING_FIELD))},
        {"arm", "forces each reply's length, which this arm's protocol or omit prevents",
         fak_protocol_pinned(given, given->text("arm"))->cannot_force ||
             fak_json_lists(omitted, FAK_FORCING_FIELD)},
    };
    for (size_t i = 0; i < FAK_COUNT(rules) && is_agentx(given); i++)
        if (rules[i].is_broken)
            host->refuse(rules[i].option, "AgentX %s; change this, or remove the preset",
                         rules[i].rule);
}

static void note_differences(const struct fak_verify *host, const cJSON *workload)
{
    const struct fak_given *given = host->given;
    const char *text = fak_or(fak_json_text(workload, "text"), "words");
    FAK_AUTO_TEXT struct fak_text list = {0};
    fak_text_printf(&list, "the filler is %s, and not aiperf's coding corpus",
                    fak_equal(text, "code")    ? "fakrun's own code"
                    : fak_equal(text, "words") ? "words"
                                               : "a file of the user's");
    fak_text_item(&list, "; ", "prompts are sized by the server's counts, and not by a tokenizer");
    fak_text_item(&list, "; ", "nothing checks that the traces are a corpus that AgentX lists");
    fak_text_item(&list, "; ",
                  "requests that hang count as errors, and a failed turn is not retried");
    if (fak_json_number(workload, "duration_s", 0) != AGENTX_DURATION_S)
        fak_text_item(&list, "; ", "a point lasts %g s, and not %d",
                      fak_json_number(workload, "duration_s", 0), AGENTX_DURATION_S);
    if (given->count("warmup"))
        fak_text_item(&list, "; ", "the warm-up is %g requests, and not 10 for each lane",
                      given->number("warmup"));
    if (!fak_equal(fak_json_text(workload, "route"), fak_protocol_of(NULL)->name))
        fak_text_item(&list, "; ", "the protocol is not chat");
    host->note("what still differs from AgentX: %s", list.bytes);
}

/* Each point's own checks hold it to the rules on errors and overflows. */
void agentx_judge(const struct fak_verify *host, const cJSON *setup)
{
    const cJSON *workload = fak_json_get(setup, "workload");
    double duration_s = fak_json_number(workload, "duration_s", 0);
    FAK_AUTO_TEXT struct fak_text faults = {0};
    if (!is_agentx(host->given))
        return;
    if (duration_s < SHORTEST_S)
        fak_text_item(&faults, "; ", "a point lasts %g s, and under %d is invalid", duration_s,
                      SHORTEST_S);
    if (!host->given->count("traces"))
        fak_text_item(&faults, "; ", "the sessions are generated, so give recorded traces");
    if (host->given->number("idle_cap_s") < IDLE_CAP_S ||
        host->given->number("global_idle_cap_s") < GLOBAL_IDLE_CAP_S)
        fak_text_item(&faults, "; ", "the idle caps are below their defaults, which drops waits");
    host->check("agentx_valid", !faults.size, "%s",
                fak_or(faults.bytes, "recorded sessions, for long enough"));
    note_differences(host, workload);
}
