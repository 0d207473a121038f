#include "fakrun/strain.h"

#include <math.h>

#include "fakrun/clock.h"
#include "sdk/net/loop.h"

#define BEAT_NS (10 * FAK_NS_PER_MS)
#define LATE_NS (2 * FAK_NS_PER_MS)
#define MOST_LAG_SHARE 0.02 /* of a request's mean latency */
#define MOST_LATE_SHARE 0.05
#define FEWEST_LATE_SENDS 5

static void schedule_beat(struct fak_strain *strain)
{
    strain->due_ns += BEAT_NS;
    fak_alarm_set(strain->timer, strain->due_ns);
}

/* Beats keep to a fixed schedule, so that a long stall counts as many late beats, not one. */
static void beat(evutil_socket_t unused, short what, void *context)
{
    struct fak_strain *strain = context;
    int64_t lag_ns = fak_now_ns() - strain->due_ns;
    lag_ns = lag_ns > 0 ? lag_ns : 0;
    strain->beats++;
    strain->late_beats += lag_ns > LATE_NS;
    strain->total_lag_ns += lag_ns;
    strain->worst_lag_ns = lag_ns > strain->worst_lag_ns ? lag_ns : strain->worst_lag_ns;
    schedule_beat(strain);
}

void fak_strain_start(struct fak_strain *strain, struct event_base *loop)
{
    int64_t now_ns = fak_now_ns();
    *strain = (struct fak_strain){.wall_ns = -now_ns,
                                  .cpu_ns = -fak_thread_cpu_ns(),
                                  .timer = fak_alarm_new(loop, beat, strain),
                                  .due_ns = now_ns};
    schedule_beat(strain);
}

void fak_strain_stop(struct fak_strain *strain)
{
    strain->wall_ns += fak_now_ns();
    strain->cpu_ns += fak_thread_cpu_ns();
    fak_alarm_free(FAK_TAKE(strain->timer));
}

cJSON *fak_strain_evidence(const struct fak_strain *strain)
{
    return fak_json("{wall_ns: %lld, cpu_ns: %lld, beats: %lld, late_beats: %lld, "
                    "total_lag_ns: %lld, worst_lag_ns: %lld}",
                    (long long)strain->wall_ns, (long long)strain->cpu_ns, (long long)strain->beats,
                    (long long)strain->late_beats, (long long)strain->total_lag_ns,
                    (long long)strain->worst_lag_ns);
}

bool fak_is_client_bound(const cJSON *evidence)
{
    double late_beats = fak_json_number(evidence, "late_beats", 0);
    return fak_json_number(evidence, "cpu_ns", 0) >
               FAK_BUSY_SHARE * fak_json_number(evidence, "wall_ns", 0) ||
           (late_beats >= 3 && late_beats > 0.05 * fak_json_number(evidence, "beats", 0));
}

struct fak_client_health fak_client_health_of(const cJSON *threads, double mean_latency_ms)
{
    struct fak_client_health health = {0};
    FAK_EACH (thread, threads) {
        double beats = fak_json_number(thread, "beats", 0);
        double lag_ms = fak_json_number(thread, "total_lag_ns", 0) / 1e6 / fmax(beats, 1);
        double busy = fak_json_number(thread, "cpu_ns", 0) / fak_json_number(thread, "wall_ns", 1);
        health.strained |= beats >= FAK_FEWEST_BEATS && fak_is_client_bound(thread);
        health.busy_share = fmax(health.busy_share, busy);
        health.mean_lag_ms = fmax(health.mean_lag_ms, lag_ms);
        health.sent += fak_json_number(thread, "sent", 0);
        health.sent_late += fak_json_number(thread, "sent_late", 0);
    }
    health.behind =
        health.sent_late >= FEWEST_LATE_SENDS && health.sent_late > MOST_LATE_SHARE * health.sent;
    health.bound = health.strained && (health.busy_share > FAK_BUSY_SHARE ||
                                       health.mean_lag_ms > MOST_LAG_SHARE * mean_latency_ms);
    health.bound |= health.behind;
    return health;
}
