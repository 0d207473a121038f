/* How a sweep and a capacity search are shown in the report and the terminal. */
#ifndef PLUGINS_SWEEP_JUDGE_PRESENTATION_H
#define PLUGINS_SWEEP_JUDGE_PRESENTATION_H

#include "plugins/sweep/judge/samples.h"

/* Sums over the workload's own requests. A sum of tokens is NaN if the server did not count them.
 */
struct lengths {
    double requests, in, out;
};

struct ranked_point {
    struct load_point plan;
    bool is_open_loop;
    double throughput;
};

/* Points are added as they are judged. Start with {0}. */
struct presentation {
    size_t points, failed;
    size_t judged, met; /* against the SLO */
    double best_share;
    struct ranked_point last, fastest, fastest_within_slo;
    struct lengths lengths;
};

/* `point` is NULL for one that failed a check, which then supports no statement. */
void presentation_add(struct presentation *shown, struct frame frame,
                      const struct point_samples *samples, const struct curve_point *point);
void presentation_report(const struct presentation *shown, const struct fak_verify *host,
                         const cJSON *setup);

void lengths_add(struct lengths *lengths, const struct point_samples *samples);
/* `met_from` is the share of requests that meets the SLO, or 0 to give the share alone. */
void present_tables(const struct fak_verify *host, const char *title, bool is_open_loop,
                    double met_from);
void present_workload(const struct fak_verify *host, const cJSON *setup, struct lengths lengths,
                      bool has_rate);

#endif
