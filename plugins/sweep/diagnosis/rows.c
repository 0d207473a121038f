/* The rows of `fakrun export --requests` and `--timeline`. docs/export.md lists the columns. */
#include <math.h>

#include "fakrun/clock.h"
#include "plugins/sweep/diagnosis/diagnosis.h"

struct listing {
    const struct fak_rows *host;
    const struct diagnosis *diagnosis;
    struct ledger ledger;
    const char *grades;
};

static double to_thousandths(double value)
{
    return round(value * 1000) / 1000;
}

static cJSON *opening_of(const struct diagnosis *diagnosis, double seconds)
{
    const struct load_point *plan = &diagnosis->samples->plan;
    double ms = round((diagnosis->start_s + seconds) * 1000);
    struct fak_date date = fak_date_of(floor(ms / 1000));
    FAK_AUTO char *time = diagnosis->start_s > 0 && *date.text
                              ? fak_format("%.19s.%03.0fZ", date.text, fmod(ms, 1000))
                              : NULL;
    return fak_json("{point: %s, concurrency: %zu, rate: %g, time: %s}", plan->name,
                    plan->concurrency, plan->rate > 0 ? plan->rate : NAN, time);
}

static const char *list_request(void *context, const struct row *row)
{
    const struct listing *listing = context;
    const struct point_samples *samples = listing->diagnosis->samples;
    int grade = row->index < samples->sent ? listing->grades[row->index] : 0;
    struct entry entry = ledger_entry(&listing->ledger, row);
    cJSON *columns = opening_of(listing->diagnosis, row->timing.sent_ns / 1e9);
    fak_json_set(columns, "request", fak_json("%zu", row->index));
    fak_json_set(columns, "kind",
                 fak_json("%s", row->is_canary     ? "canary"
                                : row->is_to_abort ? "abort"
                                                   : "workload"));
    fak_timing_row(&row->timing, columns);
    if (row->unfinished || was_aborted(row))
        fak_json_set(columns, "outcome",
                     fak_json("%s", row->unfinished ? "unfinished" : "aborted"));
    FAK_AUTO_JSON cJSON *more = fak_json(
        "{session: %g, turn: %g, idle_ms: %g, server: %g, reusable_tokens: %g, lost_tokens: %g, "
        "right: %p}",
        isnan(row->turn) ? NAN : (double)row->cluster, row->turn, row->idle_ms, row->server,
        isnan(entry.reusable) ? row->reusable : entry.reusable, entry.reusable - entry.obtained,
        grade ? fak_json("%i", grade == 'r') : NULL);
    fak_json_merge(columns, more);
    fak_list_row(listing->host, columns);
    return NULL;
}

static void put_state(cJSON *columns, const char *prefix, const struct server_second *second)
{
    static const char *const names[] = {[WAITING] = "waiting",
                                        [RUNNING] = "running",
                                        [KV_USAGE] = "kv_usage",
                                        [PREEMPTIONS] = "preemptions",
                                        [CACHE_HITS] = "cache_hit_rate"};
    for (enum field field = 0; field < FAK_COUNT(names); field++) {
        FAK_AUTO char *name = fak_format("%s_%s", prefix, names[field]);
        double value = !second ? NAN
                               : second->values[field] /
                                     (field == CACHE_HITS ? second->values[CACHE_QUERIES] : 1);
        fak_json_set(columns, name, fak_json("%g", round(value * 1e4) / 1e4));
    }
}

static void list_second(const struct fak_rows *host, const struct diagnosis *diagnosis,
                        size_t second)
{
    struct client_second client = diagnosis->progress.in_second[second];
    cJSON *columns = opening_of(diagnosis, (double)second);
    FAK_AUTO_JSON cJSON *own = fak_json(
        "{second: %zu, requests_sent: %g, requests_ok: %g, requests_failed: %g, output_tokens: %g, "
        "ttft_p50_ms: %g, ttft_max_ms: %g, stalled_s: %g, power_w: %g}",
        second, client.sent, client.finished, client.failed, to_thousandths(client.output_tokens),
        to_thousandths(client.ttft_p50_ms), to_thousandths(client.ttft_max_ms),
        to_thousandths(client.stalled_s),
        diagnosis->energy.in_second ? to_thousandths(diagnosis->energy.in_second[second]) : NAN);
    fak_json_merge(columns, own);
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct server_second *seconds = diagnosis->servers.in_second[role];
        if (seconds || !role)
            put_state(columns, fak_or(role_names[role], "server"),
                      seconds ? &seconds[second] : NULL);
    }
    fak_list_row(host, columns);
}

void rows_list(const struct fak_rows *host, const struct point_samples *samples)
{
    if (!samples->sent)
        return;
    AUTO_DIAGNOSIS struct diagnosis diagnosis = diagnosis_of(host->verify, samples);
    for (size_t i = 0; i < diagnosis.progress.seconds && fak_equal(host->kind, "timeline"); i++)
        list_second(host, &diagnosis, i);
    if (!fak_equal(host->kind, "requests"))
        return;
    FAK_AUTO char *grades = canaries_grades_by_request(host->verify, samples);
    rows_read(host->verify, NULL, samples->plan.name, list_request,
              &(struct listing){host, &diagnosis, ledger_of(&diagnosis), grades});
}
