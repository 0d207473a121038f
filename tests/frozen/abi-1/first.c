/* Times a small computation. Put your own measurement in `run`, and its arithmetic in `verify`. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <fakrun/rung.h>

static const struct fak_option options[] = {
    {.name = "count", .type = FAK_INT, .preset = "5", .min = 1, .help = "samples to take"},
    {.name = "limit_ms", .type = FAK_NUMBER, .preset = "1000", .help = "the most for their mean"},
    {0},
};

/* Measures, and appends raw evidence. It draws no conclusion. */
static int run(const struct fak_run *host)
{
    for (int64_t i = 0; i < host->given->integer("count"); i++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (volatile int step = 0; step < 1000000; step++) {
        }
        clock_gettime(CLOCK_MONOTONIC, &end);
        long long ns = (end.tv_sec - start.tv_sec) * 1000000000LL + end.tv_nsec - start.tv_nsec;
        char line[32];
        host->append("evidence/times-ns", line, (size_t)snprintf(line, sizeof line, "%lld\n", ns));
    }
    return 0;
}

/* Turns that evidence into checks and metrics. It runs again offline, and must say the same. */
static int verify(const struct fak_verify *host)
{
    const char *text = host->sealed->read(NULL, "evidence/times-ns", NULL);
    int64_t count = 0;
    double total_ms = 0, ms;
    host->chart(FAK_CHART(.title = "Each sample", .x_title = "sample", .y_title = "ms"));
    for (char *end; text && (ms = strtod(text, &end) / 1e6) > 0; text = end) {
        total_ms += ms;
        host->plot(FAK_POINT(.x = (double)++count, .y = ms));
    }
    if (!host->check("all_measured", count == host->given->integer("count"), "%lld samples",
                     (long long)count))
        return 0;
    double mean_ms = total_ms / (double)count;
    host->check("fast_enough", mean_ms <= host->given->number("limit_ms"), "%.3f ms", mean_ms);
    host->metric(FAK_METRIC(.name = "time", .value = mean_ms, .unit = "ms", .n = count,
                            .better = FAK_LOWER, .headline = true));
    return 0;
}

FAK_RUNG(.name = "first", .summary = "Times a small computation", .schema = 1,
         .options = options, .run = run, .verify = verify, .version = "1");
