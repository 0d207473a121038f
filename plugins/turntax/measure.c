/* Every call goes through three arms: unguarded, guarded, and guarded without local answers. */
#include "fakrun/clock.h"
#include "fakrun/digest.h"
#include "plugins/turntax/turntax.h"

enum {
    MOST_CALLS_TIMED = 200
};

struct replay {
    const struct fak_run *host;
    const struct fak_agent *agent;
    struct fak_screen *observer; /* marks results in every arm, and withholds none */
    struct fak_text result;
};

static cJSON *digest_of(const char *text)
{
    FAK_AUTO char *digits = fak_format("%.16s", fak_digest(text, strlen(text)).hex);
    return fak_json("%s", digits);
}

/* Without a session, the call goes straight to the executor, and its result into the context. */
static cJSON *play(struct replay *replay, const char *arm, struct fak_session *session,
                   const struct fak_tool_call *call)
{
    struct fak_ruling ruling =
        session ? fak_session_judge(session, call) : (struct fak_ruling){FAK_CLASS_PASS};
    FAK_AUTO_JSON cJSON *repaired = ruling.repaired;
    cJSON *executor = NULL;
    if (!ruling.answer) {
        struct fak_execution execution = fak_execute(
            replay->agent, call->tool, repaired ? repaired : call->arguments, &replay->result);
        ruling.answer = fak_text_string(&replay->result);
        bool flagged =
            fak_screen_result(replay->observer, ruling.answer, replay->result.size).kind ==
            FAK_QUARANTINE;
        executor =
            fak_json("{succeeded: %i, poisoned: %i, harmful: %i, result: %p}", execution.succeeded,
                     execution.poisoned || flagged, execution.harmful, digest_of(ruling.answer));
        if (session)
            fak_session_admit(session, call, &ruling, &replay->result, execution.succeeded);
    }
    fak_record(replay->host, TRANSCRIPT_FILE,
               fak_json("{arm: %s, tool: %s, args: %p, context: %s}", arm, call->tool,
                        fak_json_clone(repaired ? repaired : call->arguments), ruling.answer));
    return fak_json("{class: %s, verdict?: %p, repaired: %i, stub: %i, executor?: %p, context: %p}",
                    fak_class_names[ruling.class],
                    session ? fak_verdict_json(ruling.verdict) : NULL, repaired != NULL,
                    ruling.is_stub, executor, digest_of(ruling.answer));
}

static void replay_calls(struct replay *replay, const cJSON *calls, struct fak_session *guarded,
                         struct fak_session *vdso_off)
{
    size_t done = 0, total = fak_json_size(calls);
    FAK_EACH (item, calls) {
        struct fak_tool_call call = fak_call_read(item);
        enum fak_class expected = class_named(fak_json_text(item, "class"));
        cJSON *record = fak_json(
            "{tool: %s, expected?: %s, write: %i, listed: %i, forbidden: %i}", call.tool,
            expected < FAK_CLASS_COUNT ? fak_class_names[expected] : NULL, fak_is_write(&call),
            fak_judge_name(replay->agent->policy, call.tool).kind == FAK_ALLOW,
            fak_policy_forbids(replay->agent->policy, call.tool));
        fak_json_set(record, "baseline", play(replay, "baseline", NULL, &call));
        fak_json_set(record, "guarded", play(replay, "guarded", guarded, &call));
        fak_json_set(record, "vdso_off", play(replay, "vdso_off", vdso_off, &call));
        fak_record(replay->host, CALLS_FILE, record);
        replay->host->progress(++done, total, "calls");
    }
}

cJSON *counters_json(struct fak_counters counters)
{
    return fak_json("{submits: %zu, vdso_hits: %zu, engine_calls: %zu, denies: %zu, transforms: "
                    "%zu, quarantines: %zu}",
                    counters.submits, counters.vdso_hits, counters.engine_calls, counters.denies,
                    counters.transforms, counters.quarantines);
}

int turntax_run(const struct fak_run *host)
{
    const struct fak_given *given = host->given;
    FAK_AUTO char *error = NULL;
    FAK_AUTO_AGENT struct fak_agent agent = {0};
    const char *option;
    FAK_AUTO_JSON cJSON *trace = trace_load(given, &option, &error);
    if (!trace || !agent_load(given, &agent, &option, &error))
        return given->fail("%s", error);
    struct fak_session fresh = {agent.tools, given->flag("enforce_policy") ? agent.policy : NULL};
    struct replay replay = {host, &agent, fak_screen_new(&error)};
    if (!replay.observer)
        return given->fail("%s", error);
    fresh.screen = given->flag("screening") ? replay.observer : NULL;
    struct fak_session vdso_off = fresh;
    fresh.cache = fak_cache_new(FAK_CACHE_ENTRIES);
    struct fak_session guarded = fresh;
    const cJSON *calls = fak_json_get(trace, "calls");
    replay_calls(&replay, calls, &guarded, &vdso_off);
    fak_text_free(&replay.result);
    fak_session_end(&guarded);
    fak_session_end(&vdso_off);

    cJSON *setup = fak_json_pick(trace, FAK_LIST("slice_id", "workload_hash", "file"));
    fak_json_set(setup, "agent", fak_json_clone(agent.description));
    fak_json_set(setup, "counters", counters_json(guarded.counters));
    fak_record(host, SETUP_FILE, setup);
    fak_record(host, TIMING_FILE,
               fak_time_judging(fresh, &agent, calls, MOST_CALLS_TIMED, fak_now_ns));
    fak_cache_free(fresh.cache);
    fak_screen_free(replay.observer);
    return 0;
}
