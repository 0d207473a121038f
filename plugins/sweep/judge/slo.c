/* Whether requests meet their limits: the sweep's goodput, and the SLO of a search or a frontier.
 */
#include <math.h>

#include "plugins/sweep/judge/samples.h"

static double limit_of(const struct fak_given *given, const char *prefix, const char *name)
{
    FAK_AUTO char *option = fak_format("%s%s", prefix, name);
    return given->count(option) ? given->number(option) : INFINITY;
}

struct slo slo_of(const struct fak_given *given, const char *prefix)
{
    return (struct slo){limit_of(given, prefix, "ttft_ms"), limit_of(given, prefix, "tpot_ms"),
                        limit_of(given, prefix, "e2el_ms")};
}

bool slo_is_set(struct slo slo)
{
    return isfinite(slo.ttft_ms) || isfinite(slo.tpot_ms) || isfinite(slo.e2el_ms);
}

char *slo_text(struct slo slo)
{
    static const char *const names[] = {"TTFT", "TPOT", "latency"};
    const double limits[] = {slo.ttft_ms, slo.tpot_ms, slo.e2el_ms};
    struct fak_text text = {0};
    for (size_t i = 0; i < FAK_COUNT(limits); i++)
        if (isfinite(limits[i]))
            fak_text_item(&text, " and ", "%s within %g ms", names[i], limits[i]);
    return fak_text_take(&text);
}

char *slo_in_words(struct slo slo, double attainment)
{
    FAK_AUTO char *limits = slo_text(slo);
    return fak_format("%s for %g%% of the requests", limits, 100 * attainment);
}

struct slo_figures slo_figures_for(bool open_loop)
{
    return open_loop
               ? (struct slo_figures){fak_ttft_scheduled_ms, fak_tpot_ms, fak_e2el_scheduled_ms}
               : (struct slo_figures){fak_ttft_ms, fak_tpot_ms, fak_e2el_ms};
}

/* A reply of one token has no time per token, and is not over that limit. */
enum slo_outcome slo_judge(struct slo slo, struct slo_figures figures,
                           const struct fak_timing *timing)
{
    if (timing->outcome != FAK_OK || figures.ttft(timing) > slo.ttft_ms ||
        figures.tpot(timing) > slo.tpot_ms || figures.e2el(timing) > slo.e2el_ms)
        return SLO_MISSED;
    bool is_known =
        !isfinite(slo.tpot_ms) || !isnan(figures.tpot(timing)) || timing->completion_tokens == 1;
    return is_known ? SLO_MET : SLO_UNKNOWN;
}

double slo_use(struct slo slo, struct slo_figures figures, const struct fak_timing *timing)
{
    return fmax(fmax(figures.ttft(timing) / slo.ttft_ms, figures.tpot(timing) / slo.tpot_ms),
                figures.e2el(timing) / slo.e2el_ms);
}

double *good_requests(struct slo slo, struct slo_figures figures,
                      const struct point_samples *samples)
{
    FAK_AUTO double *good = fak_alloc(samples->ok, sizeof *good);
    double unknown = 0, met = 0, own = (double)(samples->ok - samples->inserted_ok);
    for (size_t i = 0; i < samples->ok; i++) {
        if (is_inserted(&samples->rows[i]))
            continue;
        enum slo_outcome outcome = slo_judge(slo, figures, &samples->rows[i].timing);
        met += good[i] = outcome == SLO_MET;
        unknown += outcome == SLO_UNKNOWN;
    }
    for (size_t i = 0; i < samples->ok; i++)
        if (is_inserted(&samples->rows[i]))
            good[i] = met / own;
    return unknown > FAK_NEGLIGIBLE_SHARE * own ? NULL : FAK_TAKE(good);
}

/* Misses come in bursts, which the series' interval allows for. Where there are hardly any it has
 * no width, and Wilson's is the wider. */
struct fak_statistic slo_attainment(const struct point_samples *samples, const double *good)
{
    size_t due = samples->sent - samples->inserted +
                 (size_t)fak_json_integer(samples->facts, "unsent", 0),
           met = 0, count = 0;
    FAK_AUTO double *above = fak_alloc(samples->cluster_span, sizeof *above);
    FAK_AUTO double *below = fak_alloc(samples->cluster_span, sizeof *below);
    for (size_t i = 0; i < samples->ok; i++) {
        if (is_inserted(&samples->rows[i]))
            continue;
        above[samples->rows[i].cluster] += good[i];
        below[samples->rows[i].cluster]++;
        met += good[i] > 0;
    }
    for (size_t at = 0; at < samples->cluster_span; at++) {
        above[count] = above[at];
        below[count] = below[at];
        count += below[at] > 0;
    }
    struct fak_statistic share = {fak_wilson(met, due)},
                         series = fak_series_rate(above, below, count);
    double scale = (double)(samples->ok - samples->inserted_ok) / (double)due;
    if (series.needs_longer > 0)
        return (struct fak_statistic){{share.estimate.value, NAN, NAN, due}, series.needs_longer};
    share.estimate.low = fmin(share.estimate.low, series.estimate.low * scale);
    share.estimate.high = fmin(fmax(share.estimate.high, series.estimate.high * scale), 1);
    return share;
}
