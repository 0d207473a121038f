#include "plugins/sweep/workload/point.h"

#include <math.h>
#include <stdio.h>

#include "fakrun/clock.h"
#include "fakrun/digest.h"

enum {
    FEWEST_TO_GIVE_UP = 10,
    ERRORS_KEPT = 100, /* of one point */
};

#define HOPELESS_ERROR_RATE 0.1
#define STRAGGLER_TIMES_LONGEST 10
#define LEAST_PATIENCE_S 2.0
/* The client may wake too late for what is due in a point's last moment. */
#define LAST_MOMENT_NS (50 * FAK_NS_PER_MS)

void point_begin_phase(struct point *point, bool warming, size_t budget)
{
    point->warming = warming;
    point->budget = budget;
    point->sent = point->tokens = point->failed = point->silent_in_a_row = 0;
    point->start_ns = point->active_ns = point->replied_ns = fak_now_ns();
    point->longest_ns = 0;
    double duration_s = point->plan.duration_s;
    point->stop_ns =
        warming || duration_s == 0 ? FAK_NEVER : point->start_ns + (int64_t)(duration_s * 1e9);
    inserted_begin(point);
    if (!warming)
        fak_sampler_start(point->sampler, point->start_ns);
}

bool point_may_send(const struct point *point, int64_t now_ns)
{
    return !point->abandoned && point->sent < point->budget && now_ns < point->stop_ns;
}

/* A single lane that hangs has no other request to be judged against, so it gets a second. */
static int64_t second_lane_ns(const struct point *point)
{
    bool is_alone = point->warming && point->plan.concurrency == 1 && !point->longest_ns;
    return is_alone ? point->start_ns + (int64_t)(LEAST_PATIENCE_S * 1e9) : FAK_NEVER;
}

bool point_has_free_lane(const struct point *point, int64_t now_ns)
{
    return point->open < point->plan.concurrency + (now_ns >= second_lane_ns(point));
}

/* The last few may take ten times as long as any other did. Until then the server may be compiling
 * its kernels, so it gets as long as the point itself has. */
static int64_t watch_warmup(struct point *point, int64_t now_ns)
{
    if (now_ns < second_lane_ns(point) && second_lane_ns(point) != FAK_NEVER)
        return second_lane_ns(point);
    double duration_s = point->plan.duration_s;
    bool are_last_few = point->sent == point->budget && point->longest_ns &&
                        (point->open == 1 || 4 * point->open <= point->sent);
    if (!are_last_few && duration_s == 0)
        return FAK_NEVER;
    double patience_s =
        fmax(STRAGGLER_TIMES_LONGEST * fak_seconds(point->longest_ns), LEAST_PATIENCE_S);
    if (!are_last_few)
        patience_s = fmax(patience_s, duration_s + point->host->given->number("grace_s"));
    int64_t deadline_ns = point->active_ns + (int64_t)(patience_s * 1e9);
    if (now_ns < deadline_ns)
        return deadline_ns;
    fak_load_cut_off(point->load);
    point->active_ns = now_ns;
    return FAK_NEVER;
}

static int64_t closing_ns(const struct point *point)
{
    return point->stop_ns == FAK_NEVER
               ? FAK_NEVER
               : point->stop_ns + (int64_t)(point->host->given->number("grace_s") * 1e9);
}

/* A probe ends when its server has gone silent, and waits only so long for its last replies. */
static int64_t watch_probe(struct point *point, int64_t now_ns)
{
    double patience_s = fmax(STRAGGLER_TIMES_LONGEST * fak_seconds(point->longest_ns),
                             point->host->given->number("grace_s"));
    int64_t silent_ns =
        point->longest_ns ? point->replied_ns + (int64_t)(patience_s * 1e9) : FAK_NEVER;
    if (now_ns >= silent_ns && now_ns < point->stop_ns)
        point->stop_ns = now_ns;
    if (now_ns < point->stop_ns)
        return silent_ns < point->stop_ns ? silent_ns : point->stop_ns;
    if (now_ns < closing_ns(point))
        return closing_ns(point);
    fak_load_cut_off(point->load);
    return FAK_NEVER;
}

int64_t point_watch(struct point *point, int64_t now_ns)
{
    if (!point->open) {
        point->replied_ns = now_ns;
        return FAK_NEVER;
    }
    return point->warming         ? watch_warmup(point, now_ns)
           : point->plan.is_probe ? watch_probe(point, now_ns)
                                  : FAK_NEVER;
}

bool point_missed(const struct point *point, int64_t due_ns)
{
    return !point->plan.is_probe && point->stop_ns != FAK_NEVER &&
           due_ns < point->stop_ns - LAST_MOMENT_NS;
}

struct fak_query *point_launch(struct point *point, struct sweep_request *sweep_request,
                               int64_t due_ns)
{
    double left_s = fak_seconds(closing_ns(point) - fak_now_ns()) + 0.002; /* libcurl rounds down */
    sweep_request->index = point->sent++;
    point->open++;
    point->active_ns = fak_now_ns();
    sweep_request->query.due_ns = due_ns;
    sweep_request->query.timeout_s =
        fmin(point->host->given->number("request_timeout_s"), fmax(left_s, 0.002));
    return &sweep_request->query;
}

static void record_gaps(const struct point *point, const struct fak_reply *reply)
{
    FAK_AUTO_TEXT struct fak_text line = {0};
    for (size_t i = 1; i < reply->chunks; i++) {
        char gap[24], *end = gap + sizeof gap,
                      *at = end; /* printf costs as much as the event did */
        uint64_t us = (uint64_t)(reply->chunk_ns[i] - reply->chunk_ns[i - 1] + 500) / 1000;
        do
            *--at = (char)('0' + us % 10);
        while (us /= 10);
        if (i > 1)
            *--at = ' ';
        fak_text_add(&line, at, (size_t)(end - at));
    }
    fak_text_put(&line, "\n");
    FAK_AUTO char *file = fak_format(GAPS_FILE, point->plan.name);
    point->host->append(file, line.bytes, line.size);
}

/* A router's token names the server, so it is stored as a number that names nothing. */
static double server_number(const struct point *point, const char *token)
{
    return token ? (double)(mix(point->salt,
                                strtoull(fak_digest(token, strlen(token)).hex + 48, NULL, 16)) >>
                            32)
                 : NAN;
}

/* Returns the members that only some requests have. */
static cJSON *particulars_of(const struct point *point, const struct sweep_request *request,
                             const struct fak_reply *reply)
{
    if (request->is_inserted)
        return request->canary ? fak_json("{canary: true}") : fak_json("{abort: true}");
    struct reuse reuse = request->reuse;
    double idle_ms = round(fmax(fak_ms(reply->sent_at_ns - reuse.idle_since_ns), 0));
    return reuse.turn ? fak_json("{turn: %zu, reusable: %zu, idle_ms?: %g, server?: %g, "
                                 "last_server?: %g}",
                                 reuse.turn, reuse.tokens, reuse.idle_since_ns ? idle_ms : NAN,
                                 server_number(point, reply->session_token),
                                 server_number(point, request->session_token))
                      : NULL;
}

static void record(struct point *point, const struct sweep_request *sweep_request,
                   const struct fak_reply *reply, bool unfinished)
{
    FAK_AUTO char *file = fak_format(REQUESTS_FILE, point->plan.name);
    struct fak_timing timing = fak_timing_of(reply, point->start_ns, sweep_request->query.due_ns);
    cJSON *own =
        fak_json("{index: %zu, cluster: %zu, in: %zu, out: %lld, blocks: %zu, "
                 "hit_blocks: %zu, overflow?: %p, unfinished?: %p}",
                 sweep_request->index, sweep_request->cluster, sweep_request->in,
                 (long long)sweep_request->query.max_tokens, sweep_request->blocks,
                 sweep_request->hit_blocks, fak_is_overflow(reply) ? fak_json("true") : NULL,
                 unfinished ? fak_json("true") : NULL);
    FAK_AUTO_JSON cJSON *particulars = particulars_of(point, sweep_request, reply);
    fak_json_merge(own, particulars);
    fak_record(point->host, file, fak_timing_write(&timing, own));
    if (reply->outcome == FAK_OK)
        record_gaps(point, reply);
    if (point->canaries)
        canaries_take_reply(point, sweep_request, reply);
    if (point->is_enough && !sweep_request->is_inserted &&
        point->is_enough(point->observer, sweep_request->index, &timing) &&
        fak_now_ns() < point->stop_ns)
        point->stop_ns = fak_now_ns();
}

/* A point of a set size is finished unless the engine is gone. One without is not worth its hour
 * once it is sure to fail. */
static void count_failure(struct point *point, const struct fak_reply *reply)
{
    size_t enough =
        point->plan.concurrency > FEWEST_TO_GIVE_UP ? point->plan.concurrency : FEWEST_TO_GIVE_UP;
    double results = (double)(point->sent - point->open);
    double limit = fmax(point->plan.max_error_rate, HOPELESS_ERROR_RATE);
    if (point->failed++ < ERRORS_KEPT)
        fak_record(point->host, ERRORS_FILE,
                   fak_json("{concurrency: %zu, warmup: %i, error: %s}", point->plan.concurrency,
                            point->warming, reply->error));
    if (reply->outcome == FAK_UNREACHABLE || reply->outcome == FAK_TIMEOUT)
        point->silent_in_a_row++;
    if (point->silent_in_a_row >= enough)
        point->abandoned = "the engine stopped answering";
    else if (point->stop_ns != FAK_NEVER && results >= (double)enough &&
             (double)point->failed > limit * results)
        point->abandoned = "too many requests failed";
}

/* A row that names another model than the arm's is answered by that one. */
static void report_reply(const struct point *point, const struct sweep_request *sweep_request,
                         const struct fak_reply *reply)
{
    const char *own = fak_json_text(sweep_request->recorded, "model");
    bool is_other = own && !fak_equal(own, point->arm->model);
    if (is_other && reply->outcome == FAK_OK)
        point->host->met(point->arm, NULL, reply->simulated);
    else if (!point->warming || !reply->unshown_tokens)
        fak_met(point->host, point->arm, reply);
    if (is_other && reply->outcome == FAK_REFUSED)
        point->host->say("that prompt names the model \"%s\"; keep_prompt_models = false sends all "
                         "to the arm's",
                         own);
}

void request_free(struct sweep_request *sweep_request)
{
    free(sweep_request->parts);
    free(sweep_request->session_token);
    cJSON_Delete(sweep_request->recorded);
    free(sweep_request);
}

void point_finish_request(struct point *point, struct sweep_request *sweep_request,
                          const struct fak_reply *reply)
{
    const struct fak_run *host = point->host;
    int64_t now_ns = fak_now_ns();
    bool unfinished = reply->outcome == FAK_TIMEOUT && now_ns >= closing_ns(point);
    point->open--;
    point->tokens += reply->completion_tokens > 0 ? (size_t)reply->completion_tokens : 0;
    bool was_aborted =
        sweep_request->query.aborts_after && reply->outcome == FAK_TRUNCATED && reply->chunks;
    if (!was_aborted)
        report_reply(point, sweep_request, reply);
    if (!point->warming)
        record(point, sweep_request, reply, unfinished);
    point->active_ns = point->replied_ns = now_ns;
    if (reply->outcome == FAK_OK || (point->warming && reply->unshown_tokens)) {
        point->silent_in_a_row = 0;
        point->longest_ns = reply->end_ns > point->longest_ns ? reply->end_ns : point->longest_ns;
    } else if (!unfinished && !was_aborted) {
        count_failure(point, reply);
    }
    bool timed = point->stop_ns != FAK_NEVER && !point->plan.is_probe;
    char place[64] = "";
    if (point->plan.count > 1)
        snprintf(place, sizeof place, "point %zu of %zu, ", point->plan.number, point->plan.count);
    host->progress(timed ? (size_t)fak_seconds(now_ns - point->start_ns) + 1
                         : point->sent - point->open,
                   timed                       ? (size_t)point->plan.duration_s + 2
                   : point->budget == SIZE_MAX ? 0
                                               : point->budget,
                   "%s%s%s, %zu sent", place, point->warming ? "warming up " : "",
                   point->plan.title, point->sent);
    request_free(sweep_request);
}
