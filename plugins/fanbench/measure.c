#include <math.h>

#include "fakrun/clock.h"
#include "plugins/fanbench/fanbench.h"

struct bench {
    const struct fak_run *host;
    const struct fak_agent *agent;
    struct fak_session fresh;
    struct fak_text scratch;
    cJSON *call_ns; /* for each trial of the last cell: judging, executing and admitting one call */
};

/* The plan, and then `count` agents from `first` on, turn by turn, in one session. */
static void play(struct bench *bench, const struct workload *workload, size_t first, size_t count,
                 struct fak_counters *sum)
{
    FAK_AUTO_SESSION struct fak_session session = bench->fresh;
    session.counters = *sum;
    for (size_t i = 0; i < workload->plan; i++)
        fak_play(&session, bench->agent, &workload->calls[i], &bench->scratch);
    for (size_t turn = 0; turn < workload->turns; turn++)
        for (size_t agent = first; agent < first + count; agent++)
            fak_play(&session, bench->agent,
                     &workload->calls[workload->plan + agent * workload->turns + turn],
                     &bench->scratch);
    *sum = session.counters;
}

static cJSON *counters_json(struct fak_counters counters)
{
    return fak_json("{judged: %zu, answered: %zu, repaired: %zu, executed: %zu, evictions: %zu}",
                    counters.submits, counters.vdso_hits, counters.transforms,
                    counters.engine_calls, counters.evictions);
}

/* `entries` is 0 for a cache that holds every call. */
static cJSON *measure_cell(struct bench *bench, const char *name, size_t agents, size_t turns,
                           size_t trials, size_t entries)
{
    const struct profile *profile = profile_named(name);
    cJSON *records = fak_json("[]");
    bench->fresh.cache = fak_cache_new(entries ? entries : profile->plan_reads + agents * turns);
    cJSON_Delete(bench->call_ns);
    bench->call_ns = fak_json("[]");
    for (size_t trial = 0; trial < trials; trial++) {
        bench->host->progress(trial, trials, "%s, %zu agents", name, agents);
        struct workload workload = workload_draw(
            profile, agents, turns, (uint64_t)bench->host->given->integer("seed"), trial);
        struct fak_counters shared = {0}, isolated = {0};
        int64_t start_ns = fak_now_ns();
        play(bench, &workload, 0, agents, &shared);
        fak_json_push(bench->call_ns, fak_json("%g", round((double)(fak_now_ns() - start_ns) /
                                                           (double)shared.submits)));
        for (size_t agent = 0; agent < agents; agent++)
            play(bench, &workload, agent, 1, &isolated);
        fak_json_push(records, fak_json("{shared: %p, isolated: %p}", counters_json(shared),
                                        counters_json(isolated)));
        workload_free(&workload);
    }
    fak_cache_free(bench->fresh.cache);
    return fak_json("{profile: %s, agents: %zu, sub_turns: %zu, trials: %p}", name, agents, turns,
                    records);
}

int fanbench_run(const struct fak_run *host)
{
    const struct fak_given *given = host->given;
    FAK_AUTO char *error = NULL;
    FAK_AUTO_AGENT struct fak_agent agent;
    struct bench bench = {host, &agent};
    if (!fak_agent_read(&agent, fak_airline(), &error) ||
        !(bench.fresh.screen = fak_screen_new(&error)))
        return given->fail("%s", error);
    bench.fresh.tools = agent.tools;
    bench.fresh.policy = agent.policy;
    for (const char *const *control = FAK_LIST("no-share", "write-heavy"); *control; control++)
        fak_record(
            host, CONTROLS_FILE,
            measure_cell(&bench, *control, CONTROL_AGENTS, CONTROL_TURNS, CONTROL_TRIALS, 0));
    for (size_t i = 0; i < given->count("sub_turns"); i++)
        for (size_t j = 0; j < given->count("agents"); j++)
            fak_record(host, CELLS_FILE,
                       measure_cell(&bench, given->text("profile"),
                                    (size_t)given->number_at("agents", j),
                                    (size_t)given->number_at("sub_turns", i),
                                    (size_t)given->integer("trials"),
                                    (size_t)given->integer("cache_entries")));
    fak_record(host, TIMING_FILE, bench.call_ns);
    fak_text_free(&bench.scratch);
    fak_screen_free(bench.fresh.screen);
    return 0;
}
