/* Why a point was slow: what happened in each of its seconds, at the client and in the servers;
 * what its sessions lost in the cache; and the energy that it took. */
#ifndef PLUGINS_SWEEP_DIAGNOSIS_DIAGNOSIS_H
#define PLUGINS_SWEEP_DIAGNOSIS_DIAGNOSIS_H

#include "fakrun/display.h"
#include "plugins/sweep/judge/samples.h"

/* progress.c. What the client saw. A request belongs to the second in which it was sent, and a
 * token to that in which it came. */
struct client_second {
    double sent, finished, failed, output_tokens, ttft_p50_ms, ttft_max_ms, stalled_s;
};

struct stall {
    double from_s, to_s;
};

struct progress {
    double duration_s;
    size_t seconds; /* the last may be short */
    struct client_second *in_second;
    struct stall *stalls;
    size_t stall_count;
    double *longest_gap_ms; /* for each `ok` request */
};

struct progress progress_of(const struct fak_verify *host, const struct point_samples *samples);
void progress_free(struct progress *progress);

/* servers.c. What the metrics pages said. What they did not say is NaN. */
enum field {
    WAITING, /* at the end of a second; summed over the ranks */
    RUNNING,
    KV_USAGE,    /* of the fullest rank */
    PREEMPTIONS, /* this and the rest are counted within a second */
    CACHE_HITS,
    CACHE_QUERIES,
    REQUESTS,
    FIELD_COUNT,
};

struct server_second {
    double values[FIELD_COUNT];
    size_t ranks_heard;
};

enum role {
    ALL_ROLES,
    PREFILL,
    DECODE,
    ROLE_COUNT,
};

extern const char *const role_names[ROLE_COUNT];

struct rank {
    double page, number;
    enum role role;
    /* Of a gauge, over the readings under load; of a counter, `sum` is its rise. */
    double sum[FIELD_COUNT], most[FIELD_COUNT], readings;
    double latest[FIELD_COUNT];
    size_t next_second;
    bool has_gauges, has_last_reading;
};

struct servers {
    struct server_second *in_second[ROLE_COUNT]; /* NULL for a role that no page has */
    struct rank *ranks;
    size_t rank_count;
    double block_size;
    size_t unread_pages; /* with any, there is nothing else */
    double first_unread; /* from 1 */
};

struct servers servers_of(const struct fak_verify *host, const struct point_samples *samples,
                          const struct progress *progress);
void servers_free(struct servers *servers);

/* energy.c. */
struct energy {
    double watts;      /* NaN if there is no meter, or it is withheld */
    double *in_second; /* NULL likewise */
    char *withheld;    /* why, or NULL */
    double gpus;
    bool is_local; /* from NVML */
};

struct energy energy_of(const struct fak_verify *host, const struct point_samples *samples,
                        const struct progress *progress);
void energy_report(struct frame *frame, const struct energy *energy,
                   const struct curve_point *point);

/* diagnosis.c. */
struct diagnosis {
    const struct point_samples *samples;
    double start_s; /* since 1970; 0 in evidence that does not say */
    struct progress progress;
    struct servers servers;
    struct energy energy;
};

#define AUTO_DIAGNOSIS __attribute__((cleanup(diagnosis_free)))

struct diagnosis diagnosis_of(const struct fak_verify *host, const struct point_samples *samples);
void diagnosis_free(struct diagnosis *diagnosis);
/* "12:03:05.2" on the wall clock, or else the seconds from the start. */
char *diagnosis_time(const struct diagnosis *diagnosis, double seconds);

/* Reports a point's figures, notes and timeline. Its rows are added to `tables`, since one table
 * has those of all points; `tables_report` comes after the last. */
void diagnosis_report(struct frame frame, const struct point_samples *samples,
                      const struct curve_point *point, cJSON *tables);
struct fak_figure cell_of(double value); /* empty for NaN */
struct fak_figure percent_cell_of(double share);
void tables_add(cJSON *tables, const char *title, const char *const *headings,
                const char *const *cells);
void tables_report(const struct fak_verify *host, const cJSON *tables);

void timeline_draw(const struct frame *frame, const struct diagnosis *diagnosis); /* timeline.c */
void slowest_list(const struct diagnosis *diagnosis, cJSON *tables);              /* slowest.c */
void ranks_report(struct frame *frame, const struct servers *servers, cJSON *tables); /* ranks.c */

/* ledger.c. What each request could have had from the cache, and what it got. */
struct ledger {
    double block;
    bool absent_is_zero;  /* the server leaves cached_tokens out when there are none */
    const char *withheld; /* why there is none, or NULL */
};

struct entry {
    double reusable, obtained; /* NaN if the request is not in the ledger */
};

struct ledger ledger_of(const struct diagnosis *diagnosis);
struct entry ledger_entry(const struct ledger *ledger, const struct row *row);
void ledger_report(struct frame *frame, const struct diagnosis *diagnosis, cJSON *tables);

/* rows.c. A point's rows for `fakrun export`. */
void rows_list(const struct fak_rows *host, const struct point_samples *samples);

#endif
