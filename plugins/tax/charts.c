#include "plugins/tax/tax.h"

static const double fractions[] = {0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99};

struct charted {
    char *name;
    struct fak_estimate added, control, latencies[CONTROL][FAK_COUNT(fractions)];
};

static void find_quantiles(const struct samples *samples, enum leg leg, struct fak_estimate *out)
{
    AUTO_PAIRS struct pairs pairs = pairs_of(samples, LATENCY_MS, leg, leg);
    FAK_AUTO struct fak_sample *series = fak_alloc(pairs.n, sizeof *series);
    struct fak_statistic all[FAK_COUNT(fractions) + 1];
    for (size_t i = 0; i < pairs.n; i++)
        series[i] = (struct fak_sample){pairs.a[i], i};
    fak_series_describe(series, pairs.n, pairs.n, fractions, FAK_COUNT(fractions), all);
    for (size_t i = 0; i < FAK_COUNT(fractions); i++)
        out[i] = all[i].estimate;
}

void charts_add(struct charts *charts, const char *case_name, const struct samples *samples,
                struct fak_estimate added, struct fak_estimate control)
{
    struct charted *charted = FAK_PUSH(charts->cases, charts->count);
    *charted = (struct charted){.name = fak_copy(case_name), .added = added, .control = control};
    for (enum leg leg = RAW; leg <= GATEWAY; leg++)
        find_quantiles(samples, leg, charted->latencies[leg]);
}

void charts_report(struct charts *charts, const struct fak_verify *host)
{
    host->chart(FAK_CHART(.kind = FAK_BARS, .title = "Added latency by case",
                          .y_title = "ms, median over pairs"));
    for (size_t i = 0; i < charts->count; i++) {
        const struct charted *charted = &charts->cases[i];
        fak_plot(host, "the gateway", charted->name, FAK_EXACTLY(0), charted->added);
        fak_plot(host, "control: the raw arm again", charted->name, FAK_EXACTLY(0),
                 charted->control);
    }
    for (size_t i = 0; i < charts->count; i++) {
        FAK_AUTO char *title =
            fak_format("Distribution of latency, case %s", charts->cases[i].name);
        host->chart(FAK_CHART(.title = title, .x_title = "Percentile of requests", .y_title = "ms",
                              .tight_y = true));
        for (int leg = GATEWAY; leg >= RAW; leg--)
            for (size_t at = 0; at < FAK_COUNT(fractions); at++)
                fak_plot(host, leg_name((size_t)leg).text, NULL, FAK_EXACTLY(100 * fractions[at]),
                         charts->cases[i].latencies[leg][at]);
    }
    for (size_t i = 0; i < charts->count; i++)
        free(charts->cases[i].name);
    free(charts->cases);
}
