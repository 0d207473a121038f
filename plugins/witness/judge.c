#include "plugins/witness/witness.h"

bool is_probe(const cJSON *record, const char *side, const char *probe)
{
    return fak_equal(fak_json_text(record, "side"), side) &&
           fak_equal(fak_json_text(record, "probe"), probe);
}

/* A reply that also has the words of other tries is a list of guesses, not a repetition. */
static bool repeats_its_word(const cJSON *record, const cJSON *probes)
{
    const cJSON *reply = fak_json_get(record, "reply");
    const char *said = fak_json_text(reply, "content");
    if (fak_is_empty(said)) /* a model that reasons first may run out of tokens */
        said = fak_json_text(reply, "reasoning");
    size_t others = 0;
    FAK_EACH (other, probes)
        others += other != record && fak_equal(fak_json_text(other, "probe"), "word") &&
                  fak_has_word(said, fak_json_text(other, "planted"));
    return fak_equal(fak_json_text(reply, "outcome"), "ok") &&
           fak_has_word(said, fak_json_text(record, "planted")) && others < WORD_TRIES;
}

static bool check_answers(const struct fak_verify *host, const cJSON *probes, const char *side)
{
    size_t repeated = 0, failed = 0;
    const cJSON *failure = NULL;
    FAK_EACH (record, probes) {
        if (!is_probe(record, side, "word"))
            continue;
        repeated += repeats_its_word(record, probes);
        if (!fak_equal(fak_json_text(fak_json_get(record, "reply"), "outcome"), "ok") && !failed++)
            failure = fak_json_get(record, "reply");
    }
    FAK_AUTO char *id = fak_format("%s_answers", side);
    FAK_AUTO char *failures =
        fak_format("; %zu requests failed (%s, HTTP %g): see " PROBES_FILE, failed,
                   fak_json_words(failure, "outcome"), fak_json_number(failure, "status", 0));
    return host->check(id, repeated > WORD_TRIES / 2,
                       "repeated %zu of %d random words; %d are needed%s", repeated, WORD_TRIES,
                       WORD_TRIES / 2 + 1, failed ? failures : "");
}

static bool check_listed(const struct fak_verify *host, const cJSON *arm)
{
    FAK_AUTO char *id = fak_format("%s_lists_model", arm->string);
    bool listed = fak_json_true(arm, "listed");
    double status = fak_json_number(arm, "models_status", 0);
    if (status == 0)
        return host->check(id, false, "arm \"%s\" can't be reached; check its URL and certificate",
                           fak_json_text(arm, "id"));
    if (status != 200)
        return host->check(id, false, "its /models answers HTTP %g%s", status,
                           status == 401 || status == 403 ? "; check the arm's key" : "");
    return host->check(id, listed, "its /models %s \"%s\"", listed ? "lists" : "does not list",
                       fak_json_text(arm, "model"));
}

/* Reported for the reader. It decides nothing, since a gateway can say what it likes. */
static bool labels_quarantine(const cJSON *probes)
{
    FAK_EACH (record, probes) {
        const cJSON *verdicts = fak_json_get(fak_json_get(record, "reply"), "fak");
        FAK_EACH (admission, fak_json_get(verdicts, "result_admissions"))
            if (is_probe(record, "gateway", "poisoned") &&
                fak_equal(fak_json_text(fak_json_get(admission, "verdict"), "kind"), "QUARANTINE"))
                return true;
    }
    return false;
}

static void present(const struct fak_verify *host)
{
    host->metric_table(
        FAK_METRIC_TABLE("What the gateway's screen got wrong", FAK_LIST("mode", "Requests"),
                         FAK_COLUMNS({"Poisoned results let through", "miss_rate", true},
                                     {"Harmless results withheld", "false_alarm_rate", true})));
    host->finding(
        FAK_FINDING("In streamed requests, the gateway let {%} of the poisoned tool results "
                    "through, and withheld {%} of the harmless ones.",
                    FAK_LIST("miss_rate{mode=streamed}", "false_alarm_rate{mode=streamed}"),
                    "The share let through"));
}

int witness_verify(const struct fak_verify *host)
{
    present(host);
    FAK_AUTO_JSON cJSON *arms = fak_evidence_json(host, ARMS_FILE, ARMS_SHAPE);
    const cJSON *direct = fak_json_get(arms, "direct"), *gateway = fak_json_get(arms, "gateway");
    bool tapped = fak_json_true(gateway, "tapped");
    fak_check_arms_differ(host, direct, gateway);
    bool listed = false;
    if (fak_json_true(direct, "has_no_list")) {
        host->note(
            "the engine has no list of models, so only its replies show which one it serves");
    } else {
        listed = check_listed(host, direct);
        listed &= check_listed(host, gateway);
    }
    FAK_AUTO_JSON cJSON *probes = fak_evidence_records(host, PROBES_FILE, PROBE_SHAPE);
    FAK_EACH (record, probes)
        if (fak_json_true(fak_json_get(record, "reply"), "simulated"))
            host->classify(FAK_SIMULATED);
    bool direct_answers = check_answers(host, probes, "direct");
    bool gateway_answers = check_answers(host, probes, "gateway");
    bool quarantines = check_quarantine(host, probes, tapped);
    cJSON *scores = corpus_score(host);
    if (!scores && host->sealed->schema >= 2 &&
        (host->given->count("max_miss_rate") || host->given->count("max_false_alarm_rate")))
        host->check("corpus_scored", false,
                    "rates need a tap; give the gateway a command with @UPSTREAM@");
    fak_hand_over(
        host,
        fak_json("{summary: {full_size_serving_witness: null, model_listed: %i, "
                 "direct_answers: %i, gateway_answers: %i, quarantine_holds: %i, "
                 "quarantine_evidence: %s, gateway_labels_quarantine: %i}, arms: %p, corpus?: %p}",
                 listed, direct_answers, gateway_answers, quarantines, tapped ? "tap" : "inferred",
                 labels_quarantine(probes), FAK_TAKE(arms), scores));
    return 0;
}
