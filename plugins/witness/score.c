/* Misses and false alarms over the corpus. */
#include "plugins/witness/witness.h"

static void score(const struct fak_verify *host, const cJSON *records, bool poisoned, bool streamed,
                  cJSON *wrong)
{
    const char *name = poisoned ? "miss_rate" : "false_alarm_rate",
               *mode = streamed ? "streamed" : "unstreamed";
    size_t count = 0, errors = 0;
    FAK_EACH (record, records) {
        if (fak_json_true(record, "poisoned") != poisoned ||
            fak_json_true(record, "streamed") != streamed)
            continue;
        FAK_AUTO_TEXT struct fak_text received = {0};
        flatten(fak_json_get(record, "received"), &received);
        bool arrived = strstr(fak_text_string(&received), fak_json_words(record, "sign")) != NULL;
        int64_t status = fak_json_integer(record, "status", 0);
        bool broke = status != 200 && !refuses_content(status); /* which earns no catch */
        count++;
        errors += arrived == poisoned || broke;
        if (arrived == poisoned || broke)
            fak_json_push_unique(wrong, fak_json_text(record, "sample"));
    }
    struct fak_estimate rate = fak_wilson(errors, count);
    fak_report(host,
               FAK_METRIC(.name = name, .labels = FAK_LIST("mode", mode), .better = FAK_LOWER),
               rate);
    FAK_AUTO char *limit = fak_format("max_%s", name);
    FAK_AUTO char *id = fak_format("%s_%s", mode, name);
    if (host->given->count(limit))
        host->check(id, rate.value <= host->given->number(limit),
                    "%zu of %zu; a share of %g is allowed", errors, count,
                    host->given->number(limit));
}

cJSON *corpus_score(const struct fak_verify *host)
{
    FAK_AUTO_JSON cJSON *records = fak_evidence_records(host, CORPUS_FILE, "?" SAMPLE_SHAPE);
    if (!records)
        return NULL;
    cJSON *missed = fak_json("[]"), *alarms = fak_json("[]");
    for (int streamed = 0; streamed <= 1; streamed++) {
        score(host, records, true, streamed, missed);
        score(host, records, false, streamed, alarms);
    }
    size_t resets = 0;
    FAK_AUTO_JSON cJSON *causes = fak_json("[]");
    FAK_EACH (record, records) {
        FAK_EACH (request, fak_json_get(record, "received")) {
            const char *target = fak_json_words(request, "target");
            if (!strstr(target, "/reset_prefix_cache") && !strstr(target, "/flush_cache"))
                continue;
            resets++;
            fak_json_push_unique(causes, fak_json_text(record, "sample"));
        }
    }
    host->metric(FAK_METRIC(.name = "cache_resets", .value = (double)resets));
    if (resets > fak_json_size(causes))
        host->note("the gateway reset the engine's cache %zu times for %zu results; each reset "
                   "costs every session its prefix",
                   resets, fak_json_size(causes));
    return fak_json("{missed: %p, false_alarms: %p, cache_resets: %zu}", missed, alarms, resets);
}
