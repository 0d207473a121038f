/* A point's slowest requests, with what the servers were doing meanwhile. */
#include <math.h>

#include "fakrun/display.h"
#include "plugins/sweep/diagnosis/diagnosis.h"

enum {
    LISTED = 3 /* for each of the two figures */
};

/* A request that was cut off counts with the time that it had waited by then. */
static double wait_ms(const struct fak_timing *timing)
{
    return timing->chunks > 0 ? fak_ttft_ms(timing) : fak_latency_ms(timing);
}

/* The highest of the readings while it was open, or else the nearest one under load. */
static double state_during(const struct diagnosis *diagnosis, const struct fak_timing *timing,
                           enum field field)
{
    const struct server_second *seconds = diagnosis->servers.in_second[ALL_ROLES];
    double sent_s = timing->sent_ns / 1e9, end_s = sent_s + fak_latency_ms(timing) / 1000,
           last_s = floor(diagnosis->progress.duration_s), most = NAN;
    double from_s =
        fmin(fmax(floor(end_s) >= ceil(sent_s) ? ceil(sent_s) : round(sent_s), 1), last_s);
    for (size_t at = (size_t)from_s;
         seconds && at && (double)at <= fmin(fmax(end_s, from_s), last_s); at++)
        most = fmax(most, seconds[at - 1].values[field]);
    return most;
}

static void list(const struct diagnosis *diagnosis, size_t at, cJSON *tables)
{
    const struct point_samples *samples = diagnosis->samples;
    const struct row *row = row_at(samples, at);
    const struct fak_timing *timing = &row->timing;
    bool is_ok = at < samples->ok;
    FAK_AUTO char *sent = diagnosis_time(diagnosis, timing->sent_ns / 1e9);
    FAK_AUTO char *latency =
        fak_format("%s%s", is_ok ? "" : "over ", fak_figure(fak_latency_ms(timing)).text);
    tables_add(tables, "Slowest requests",
               FAK_LIST("point", "request", "sent at", "TTFT, ms", "longest gap, ms", "latency, ms",
                        "input tokens", "cached", "server waiting", "server running", "KV use, %"),
               FAK_LIST(samples->plan.title, fak_figure((double)row->index).text, sent,
                        cell_of(timing->chunks > 0 ? fak_ttft_ms(timing) : NAN).text,
                        cell_of(is_ok ? diagnosis->progress.longest_gap_ms[at] : NAN).text, latency,
                        cell_of(timing->prompt_tokens).text, cell_of(timing->cached_tokens).text,
                        cell_of(state_during(diagnosis, timing, WAITING)).text,
                        cell_of(state_during(diagnosis, timing, RUNNING)).text,
                        percent_cell_of(state_during(diagnosis, timing, KV_USAGE)).text));
}

void slowest_list(const struct diagnosis *diagnosis, cJSON *tables)
{
    const struct point_samples *samples = diagnosis->samples;
    size_t count = samples->ok + samples->cut_count;
    FAK_AUTO bool *is_listed = fak_alloc(count, sizeof *is_listed);
    for (size_t turn = 0; turn < 2 * LISTED; turn++) {
        fak_timing_figure *figure = turn < LISTED ? fak_latency_ms : wait_ms;
        size_t slowest = count;
        double longest_ms = -1;
        for (size_t i = 0; i < count; i++) {
            const struct row *row = row_at(samples, i);
            if (is_listed[i] || is_inserted(row) || !(figure(&row->timing) > longest_ms))
                continue;
            slowest = i;
            longest_ms = figure(&row->timing);
        }
        if (slowest == count)
            return;
        is_listed[slowest] = true;
        list(diagnosis, slowest, tables);
    }
}
