/* Watches whether the client, not the server, is what a measurement measures. */
#ifndef FAKRUN_STRAIN_H
#define FAKRUN_STRAIN_H /* Layer: sdk/client */

#include <event2/event.h>

#include "fakrun/json.h"

#define FAK_BUSY_SHARE 0.9
#define FAK_LATE_SEND_MS 50
#define FAK_FEWEST_BEATS 10 /* a shorter watch says nothing */

/* A heartbeat on the loop shows how long a ready socket would have waited to be read. */
struct fak_strain {
    int64_t wall_ns, cpu_ns;
    int64_t beats, late_beats; /* late: by more than 2 ms */
    int64_t total_lag_ns, worst_lag_ns;

    struct event *timer;
    int64_t due_ns;
};

/* The struct must not move in between, and both calls come from the loop's thread. */
void fak_strain_start(struct fak_strain *strain, struct event_base *loop);
void fak_strain_stop(struct fak_strain *strain);

/* The raw counts, for `evidence/`, and their shape for the readers of evidence.h. */
#define FAK_STRAIN_SHAPE                                                                           \
    "{wall_ns: count, cpu_ns: count, beats: count, late_beats: count, total_lag_ns: count, "       \
    "worst_lag_ns: count}"
cJSON *fak_strain_evidence(const struct fak_strain *strain);
/* From those counts: the thread was over 90% busy, or over 5% of its beats were late. */
bool fak_is_client_bound(const cJSON *evidence);

/* The worst of a load's threads. Late wake-ups do not move the first token, which has the kernel's
 * time, and they matter to the rest only as a share of a request. So a strained client is `bound`
 * only if it is busy, or if that share shows. One that is `behind` its schedule is `bound` too. */
struct fak_client_health {
    bool strained, bound;
    double busy_share, mean_lag_ms;
    bool behind; /* over 5% of its requests, and at least five, were sent late */
    double sent, sent_late;
};

struct fak_client_health fak_client_health_of(const cJSON *threads, double mean_latency_ms);

#endif
