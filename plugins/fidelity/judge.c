#include "fakrun/evidence.h"
#include "plugins/fidelity/fidelity.h"

#define RECORD_SHAPE                                                                               \
    "{arm: text, probe: text, sent: {model: text, messages: [any]}, script: {}, received: "        \
    "[text], "                                                                                     \
    "status: count, whole: bool, timed_out: bool, reply: text, engine_saw_departure: bool}"

static const char *const outcome_names[] = {"kept", "changed", "dropped", "refused"};

static const cJSON *record_of(const cJSON *records, const char *arm, const char *probe)
{
    FAK_EACH (record, records)
        if (fak_equal(fak_json_text(record, "arm"), arm) &&
            fak_equal(fak_json_text(record, "probe"), probe))
            return record;
    return NULL;
}

/* A gateway could otherwise lose a field, and pass because the record has lost it too. */
static void require_keys(const struct fak_verify *host, const cJSON *record, const char *part,
                         const cJSON *expected)
{
    FAK_EACH (member, expected)
        if (!cJSON_GetObjectItemCaseSensitive(fak_json_get(record, part), member->string))
            fak_evidence_fault(host, PROBES_FILE, "\"%s.%s\" is missing", part, member->string);
}

/* What a gateway adds to every request is charged to the plain probe alone. */
static enum probe_outcome judge_probe(const struct probe *probe, const cJSON *record,
                                      const cJSON *plain, struct fak_text *detail)
{
    FAK_AUTO_JSON cJSON *defaults = record == plain ? NULL : fields_added(plain);
    const char *bytes = fak_json_words(record, "reply");
    FAK_AUTO_REPLY struct fak_reply reply = {0};
    fak_reply_begin(&reply);
    reply.status = (int)fak_json_integer(record, "status", 0);
    fak_reply_feed(&reply, bytes, strlen(bytes), 0);
    fak_reply_end(&reply, fak_json_true(record, "whole") ? FAK_OK : FAK_TRUNCATED, "cut", 0);
    return probe->judge(&(struct trial){record, fak_json_get(record, "script"), defaults, &reply},
                        detail);
}

/* Returns {probe: {fate, detail}}. */
static cJSON *judge_arm(const struct fak_verify *host, const cJSON *records, const char *arm)
{
    FAK_AUTO_JSON cJSON *waivers = fak_json_from(host->given->text("waive"));
    cJSON *outcomes = fak_json("{}");
    AUTO_PROBES struct probe *probes = probes_new("");
    FAK_AUTO_TEXT struct fak_text changes = {0};
    size_t kept = 0, answered = 0;
    for (const struct probe *probe = probes; probe->name; probe++) {
        const cJSON *record = record_of(records, arm, probe->name);
        if (!record)
            fak_evidence_fault(host, PROBES_FILE, "the \"probe\" %s of %s is missing", probe->name,
                               arm);
        require_keys(host, record, "sent", probe->fields);
        require_keys(host, record, "script", probe->script);
        FAK_AUTO_TEXT struct fak_text detail = {0};
        enum probe_outcome outcome =
            judge_probe(probe, record, record_of(records, arm, PLAIN_PROBE), &detail);
        FAK_AUTO char *id = fak_format("%s/%s", arm, probe->name);
        FAK_AUTO char *finding = fak_format("%s%s%s", outcome_names[outcome],
                                            detail.size ? ": " : "", fak_text_string(&detail));
        const char *reason =
            fak_or(fak_json_text(waivers, id), fak_json_words(waivers, probe->name));
        if (outcome != KEPT && !probe->is_vital)
            host->note("%s: %s", id, finding);
        else if (outcome != KEPT && *reason)
            host->waived(id, "%s; %s", finding, reason);
        else if (probe->is_vital)
            host->check(id, outcome == KEPT, "%s", finding);
        if (outcome != KEPT)
            fak_text_item(&changes, "; ", "%s %s (%s)", probe->name, outcome_names[outcome],
                          fak_text_string(&detail));
        kept += outcome == KEPT;
        answered += fak_json_first(fak_json_get(record, "received")) != NULL;
        fak_json_set(outcomes, probe->name,
                     fak_json("{fate: %s, detail?: %s}", outcome_names[outcome], detail.bytes));
    }
    size_t count = fak_json_size(outcomes);
    FAK_AUTO char *tapped = fak_format("%s/tapped", arm);
    host->check(tapped, answered > 0, "%zu probes reached the tap%s", answered,
                answered ? "" : "; pass @UPSTREAM@ to the gateway");
    host->metric(FAK_METRIC(.name = "features_kept", .labels = FAK_LIST("arm", arm),
                            .value = (double)kept, .n = (int64_t)count, .better = FAK_HIGHER,
                            .headline = true));
    FAK_AUTO char *sentence =
        fak_format("The gateway passes {} of %zu API features through unchanged.", count);
    if (host->given->count("arms") == 2)
        host->finding(FAK_FINDING(sentence, FAK_LIST("features_kept"), "The features kept"));
    if (kept < count)
        host->caveat(arm,
                     "the arms differ in more than the gateway's cost: in the rung \"%s\", \"%s\" "
                     "did not keep %zu of %zu features: %s",
                     host->given->rung, arm, count - kept, count, changes.bytes);
    return outcomes;
}

static void present(const struct fak_verify *host)
{
    host->metric_table(FAK_METRIC_TABLE("Features that pass through unchanged",
                                        FAK_LIST("arm", "Gateway"),
                                        FAK_COLUMNS({"Kept", "features_kept"})));
}

int fidelity_verify(const struct fak_verify *host)
{
    present(host);
    FAK_AUTO_JSON cJSON *records = fak_evidence_records(host, PROBES_FILE, RECORD_SHAPE);
    cJSON *arms = fak_json("{}");
    for (size_t i = 1; i < host->given->count("arms"); i++) {
        const char *arm = host->given->text_at("arms", i);
        fak_json_set(arms, arm, judge_arm(host, records, arm));
    }
    fak_hand_over(host, fak_json("{arms: %p}", arms));
    return 0;
}
