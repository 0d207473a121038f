#include "fakrun/display.h"
#include "plugins/sweep/judge/samples.h"

struct charted {
    const char *rung;
    struct load_point plan;
    double gpus;
    struct fak_estimate interactivity, throughput;
    struct distribution spreads[2];
};

void charts_add(struct charts *charts, const char *rung, const cJSON *setup,
                const struct load_point *plan, const struct curve_point *point)
{
    *FAK_PUSH(charts->points, charts->count) = (struct charted){
        rung,
        *plan,
        fak_json_number(setup, "gpus", 0),
        fak_statistic_divide(NULL, 1000, &point->tpot.stats[P50]).estimate,
        point->output_throughput.estimate,
        {point->ttft, point->tpot},
    };
}

/* A line joins the points that differ in their load alone. */
static char *series_of(const struct charted *point, const struct charts *charts)
{
    const struct load_point *plan = &point->plan;
    struct fak_text series = {0};
    fak_text_put(&series, point->rung);
    if (plan->labels_input || plan->labels_output)
        fak_text_printf(&series, ", %zu in, %zu out", plan->input_tokens, plan->output_tokens);
    bool has_other_caps = false;
    for (size_t i = 0; i < charts->count && plan->labels_rate; i++)
        has_other_caps |= charts->points[i].plan.concurrency != plan->concurrency;
    if (has_other_caps)
        fak_text_printf(&series, ", at most %zu", plan->concurrency);
    return fak_text_take(&series);
}

static void report_curve(const struct charts *charts, const struct fak_verify *host)
{
    bool per_gpu = true;
    for (size_t i = 0; i < charts->count; i++)
        per_gpu &= charts->points[i].gpus > 0;
    bool by_rate = charts->count && charts->points->plan.labels_rate;
    host->chart(FAK_CHART(.title = by_rate ? "Throughput against interactivity, by rate"
                                           : "Throughput against interactivity, by concurrency",
                          .x_title = "Tokens/s for each user, at the median",
                          .y_title = per_gpu ? "Output tokens/s for each GPU" : "Output tokens/s"));
    for (size_t i = 0; i < charts->count; i++) {
        const struct charted *point = &charts->points[i];
        struct fak_estimate total = point->throughput;
        double gpus = per_gpu ? point->gpus : 1;
        FAK_AUTO char *series = series_of(point, charts);
        FAK_AUTO char *load =
            fak_format("%g", by_rate ? point->plan.rate : (double)point->plan.concurrency);
        fak_plot(host, series, load, point->interactivity,
                 (struct fak_estimate){total.value / gpus, total.low / gpus, total.high / gpus,
                                       total.n});
    }
}

void charts_report(struct charts *charts, const struct fak_verify *host)
{
    static const char *const titles[] = {"Distribution of the time to the first token",
                                         "Distribution of the time per token"};
    report_curve(charts, host);
    for (size_t kind = 0; kind < FAK_COUNT(titles); kind++) {
        host->chart(
            FAK_CHART(.title = titles[kind], .x_title = "Percentile of requests", .y_title = "ms"));
        for (size_t i = 0; i < charts->count; i++) {
            const struct charted *point = &charts->points[i];
            for (size_t at = 0; at < SPREAD_COUNT && fak_equal(point->rung, host->given->rung);
                 at++)
                fak_plot(host, point->plan.title, NULL, FAK_EXACTLY(100 * spread_fractions[at]),
                         point->spreads[kind].quantiles[at]);
        }
    }
    free(charts->points);
}
