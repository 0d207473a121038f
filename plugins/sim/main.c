#include <math.h>

#include "fakrun/clock.h"
#include "fakrun/flags.h"
#include "fakrun/simulated.h"
#include "plugins/sim/sim.h"

#define MOST_RANKS 512

static const struct fak_usage usage = {
    .command = "fakrun sim",
    .summary =
        "An engine with set timings and no model, which serves chat, completions, messages and\n"
        "responses. It marks every reply as simulated, so a run that touches it is a rehearsal.",
    .example = "fakrun sim --listen 127.0.0.1:8000 --model m",
    .flags =
        (const struct fak_flag[]){
            {"listen", "ADDR", "HOST:PORT to listen on", .required = true},
            {"model", "NAME", "the model to serve", .required = true},
            {"ttft-ms", "MS", "the time to the first token", "20", .numeric = true},
            {"tpot-ms", "MS", "the time for each step of decoding", "2", .numeric = true},
            {"prefill-us", "US", "more time to the first token, for each uncached prompt token",
             "0", .numeric = true},
            {"batch-slowdown", "X", "the share by which each other running request slows a step",
             "0", .numeric = true},
            {"batch-limit", "N", "requests that run at once; the others wait in a queue",
             .numeric = true},
            {"queue-limit", "N", "requests that may wait; any more get HTTP 429", .numeric = true},
            {"cache-tokens", "N", "the size of the prefix cache", "4000000", .numeric = true},
            {"acceptance-length", "X", "speculate, yielding this many tokens a step",
             .numeric = true},
            {"draft-tokens", "N", "tokens drafted in each step", "3", .numeric = true},
            {"draft-slowdown", "X", "the share by which each draft token slows a step", "0.1",
             .numeric = true},
            {"silent-tail", "SHARE", "the share of a reply's last tokens that have no text", "0",
             .numeric = true},
            {"corrupt-one-in", "N", "turn one reply in N into garbage, as a faulty engine does",
             .numeric = true},
            {"corrupt-above", "N", "but only while more requests than this are open", "0",
             .numeric = true},
            {"mistake-share", "SHARE",
             "the share of questions that it answers wrongly, at any load", "0", .numeric = true},
            {"seed", "N", "for those mistakes", "0", .numeric = true},
            {"ranks", "N", "data-parallel ranks, each with its own cache and batch", "1",
             .numeric = true},
            {"port-per-rank", NULL, "give each rank a port, in place of choosing the least loaded"},
            {"role", "ROLE", "in a disaggregated deployment: prefill, decode, sidecar or router"},
            {"prefill", "ADDR", "a router's prefill engine", .repeats = true},
            {"decode", "ADDR", "a router's sidecar, or a sidecar's engine", .repeats = true},
            {"replies", "FILE", "scripted replies, as JSON Lines or a JSON array"},
            {"api-key-env", "NAME", "demand the bearer key in this environment variable"},
            {0},
        },
};

/* 0 when the request sets none, and negative when what it sets is no count. */
static int64_t token_limit(const cJSON *request)
{
    const char *key =
        fak_json_get(request, "max_completion_tokens") ? "max_completion_tokens" : "max_tokens";
    int64_t limit = fak_json_integer(request, key, -1);
    if (!fak_json_get(request, key))
        return 0;
    return limit >= 1 && limit <= MAX_REPLY_TOKENS ? limit : -1;
}

static const struct api *api_at(const char *path)
{
    static const struct api *const apis[] = {&chat_api, &completions_api, &messages_api,
                                             &responses_api, NULL};
    for (size_t i = 0; apis[i]; i++)
        if (fak_starts_with(path, "/v1") && fak_equal(path + strlen("/v1"), apis[i]->route))
            return apis[i];
    return NULL;
}

static void chat(struct sim *sim, const struct api *api, struct fak_exchange *exchange)
{
    int64_t arrived_ns = fak_now_ns();
    FAK_AUTO char *problem = NULL;
    FAK_AUTO_JSON cJSON *request =
        fak_json_parse_lossy(exchange->body, exchange->body_size, &problem);
    if (cJSON_IsObject(request) && api->to_chat)
        api->to_chat(request);
    const cJSON *messages = fak_json_get(request, "messages");
    const char *model = fak_json_text(request, "model");
    if (!request)
        fak_exchange_error(exchange, 400, "bad_json", "the body is not JSON: %s", problem);
    else if (!cJSON_IsArray(messages) || !fak_json_first(messages))
        fak_exchange_error(exchange, 400, "bad_messages", "\"%s\" must hold at least one message",
                           api->prompt_field);
    else if (model && !fak_equal(model, sim->model))
        fak_exchange_error(exchange, 404, "model_not_found", "there is no model \"%s\"; use \"%s\"",
                           model, sim->model);
    else if (token_limit(request) < 0)
        fak_exchange_error(exchange, 400, "bad_max_tokens", "\"max_tokens\" must be from 1 to %d",
                           MAX_REPLY_TOKENS);
    else if (sim->engine.running >= sim->engine.batch_limit &&
             sim->engine.waiting >= sim->engine.queue_limit)
        fak_exchange_error(exchange, 429, "queue_full", "the queue is full; try again later");
    else
        generation_start(sim, api, exchange, request, (size_t)token_limit(request), arrived_ns);
}

static bool is_authorised(const struct sim *sim, const struct fak_exchange *exchange)
{
    const char *header = fak_exchange_header(exchange, "Authorization");
    return !sim->api_key || fak_equal(fak_exchange_header(exchange, "x-api-key"), sim->api_key) ||
           (fak_starts_with(header, "Bearer ") &&
            fak_equal(header + strlen("Bearer "), sim->api_key));
}

static void serve_metrics(const struct ranks *ranks, struct fak_exchange *exchange)
{
    FAK_AUTO char *page = ranks_metrics(ranks);
    fak_exchange_add_header(exchange, "Content-Type", "text/plain; version=0.0.4");
    fak_exchange_reply(exchange, 200, page, strlen(page));
}

static void reset_cache(const struct ranks *ranks, struct fak_exchange *exchange)
{
    for (size_t i = 0; i < ranks->count; i++)
        fak_radix_clear(ranks->sims[ranks->first + i].engine.cache);
    fak_exchange_json(exchange, 200, fak_json("{success: true}"));
}

static void handle(void *context, struct fak_exchange *exchange)
{
    struct ranks *ranks = context;
    ranks->turns += api_at(exchange->path) != NULL;
    struct sim *sim = ranks_least_loaded(ranks);
    fak_exchange_add_header(exchange, FAK_SIMULATED_HEADER, "1");
    if (fak_equal(exchange->path, "/health"))
        fak_exchange_json(exchange, 200, fak_json("{status: 'ok', simulated: true}"));
    else if (fak_equal(exchange->path, "/metrics"))
        serve_metrics(ranks, exchange);
    else if (!is_authorised(sim, exchange))
        fak_exchange_error(exchange, 401, "invalid_api_key", "the bearer key is missing or wrong");
    else if (fak_equal(exchange->path, "/v1/models"))
        fak_exchange_json(exchange, 200,
                          fak_json("{object: 'list', simulated: true, data: [{id: %s, "
                                   "object: 'model', created: 0, owned_by: %s, simulated: true}]}",
                                   sim->model, FAK_SIMULATED_MARK));
    else if (fak_equal(exchange->path, "/reset_prefix_cache") &&
             fak_equal(exchange->method, "POST"))
        reset_cache(ranks, exchange);
    else if (!api_at(exchange->path))
        fak_exchange_error(exchange, 404, "no_route", "there is no route %s", exchange->path);
    else if (!fak_equal(exchange->method, "POST"))
        fak_exchange_error(exchange, 405, "bad_method", "this route takes POST");
    else
        chat(sim, api_at(exchange->path), exchange);
}

/* The bounds keep every duration within 64 bits of nanoseconds. */
static struct engine engine_for(const cJSON *flags)
{
    return (struct engine){
        .ttft_ns = fmin(fak_json_number(flags, "ttft-ms", 0), 1e8) * 1e6,
        .tpot_ns = fmin(fak_json_number(flags, "tpot-ms", 0), 1e4) * 1e6,
        .prefill_ns = fmin(fak_json_number(flags, "prefill-us", 0), 1e6) * 1e3,
        .batch_slowdown = fmin(fak_json_number(flags, "batch-slowdown", 0), 10),
        .draft_slowdown = fmin(fak_json_number(flags, "draft-slowdown", 0), 10),
        .acceptance_length = fak_json_number(flags, "acceptance-length", 0),
        .draft_tokens = (size_t)fmin(fak_json_number(flags, "draft-tokens", 0), 64),
        .batch_limit = (size_t)fmin(fak_json_number(flags, "batch-limit", INFINITY), 1e15),
        .queue_limit = (size_t)fmin(fak_json_number(flags, "queue-limit", INFINITY), 1e15),
        .cache_tokens = (size_t)fmin(fak_json_number(flags, "cache-tokens", 0), 1e15),
        .gives_kv = fak_equal(fak_json_text(flags, "role"), "prefill"),
        .takes_kv = fak_equal(fak_json_text(flags, "role"), "decode"),
    };
}

/* Each rank starts as a copy of `sim`. */
static bool serve_ranks(const struct sim *sim, const cJSON *flags, char **error)
{
    size_t count = (size_t)fak_json_integer(flags, "ranks", 1),
           ports = fak_json_true(flags, "port-per-rank") ? count : 1;
    FAK_AUTO struct sim *sims = fak_alloc(count, sizeof *sims);
    FAK_AUTO struct ranks *behind = fak_alloc(ports, sizeof *behind);
    for (size_t i = 0; i < count; i++) {
        sims[i] = *sim;
        sims[i].engine.cache = fak_radix_new(sim->engine.cache_tokens, FAK_TRIM_ENDS);
        TAILQ_INIT(&sims[i].queue);
    }
    for (size_t i = 0; i < ports; i++)
        behind[i] = (struct ranks){sims, i, count / ports};
    bool served = ports_serve(sim->loop, usage.command, fak_json_text(flags, "listen"), ports,
                              handle, behind, sizeof *behind, error);
    for (size_t i = 0; i < count; i++)
        fak_radix_free(sims[i].engine.cache);
    return served;
}

FAK_PROGRAM_SUMMARY("serve a simulated engine with set timings");

int main(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    const char *key_name = fak_json_text(flags, "api-key-env"),
               *replies = fak_json_text(flags, "replies");
    struct sim sim = {
        .model = fak_json_text(flags, "model"),
        .api_key = key_name ? getenv(key_name) : NULL,
        .silent_share = fak_json_number(flags, "silent-tail", 0),
        .mistake_share = fak_json_number(flags, "mistake-share", 0),
        .corrupt_one_in = (size_t)fmin(fak_json_number(flags, "corrupt-one-in", 0), 1e15),
        .corrupt_above = (size_t)fmin(fak_json_number(flags, "corrupt-above", 0), 1e15),
        .random = {(uint64_t)fmin(fak_json_number(flags, "seed", 0), 1e15)},
        .engine = engine_for(flags),
    };
    if (key_name && fak_is_empty(sim.api_key))
        return fak_complain(FAK_EXIT_USAGE, usage.command, "export the key in %s", key_name);
    double ranks = fak_json_number(flags, "ranks", 1);
    if (ranks < 1 || ranks > MOST_RANKS || ranks != floor(ranks))
        return fak_complain(FAK_EXIT_USAGE, usage.command,
                            "--ranks must be a whole number from 1 to %d", MOST_RANKS);
    if (!sim.engine.batch_limit)
        return fak_complain(FAK_EXIT_USAGE, usage.command, "--batch-limit must be at least 1");
    if (sim.silent_share > 1 || sim.mistake_share > 1)
        return fak_complain(FAK_EXIT_USAGE, usage.command, "--%s must be from 0 to 1",
                            sim.silent_share > 1 ? "silent-tail" : "mistake-share");
    double length = sim.engine.acceptance_length;
    if (length != 0 && (length < 1 || length > (double)sim.engine.draft_tokens + 1))
        return fak_complain(FAK_EXIT_USAGE, usage.command,
                            "--acceptance-length must be from 1 to one more than --draft-tokens");
    FAK_AUTO char *error = NULL;
    const char *role = fak_json_text(flags, "role");
    if (fak_equal(role, "router") || fak_equal(role, "sidecar"))
        return proxy_serve(usage.command, flags, &error)
                   ? FAK_EXIT_OK
                   : fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
    if (role && !sim.engine.gives_kv && !sim.engine.takes_kv)
        return fak_complain(FAK_EXIT_USAGE, usage.command,
                            "--role is prefill, decode, sidecar or router");
    sim.loop = fak_loop_new();
    bool served =
        (!replies || script_load(&sim.script, replies, &error)) && serve_ranks(&sim, flags, &error);
    event_base_free(sim.loop);
    cJSON_Delete(sim.script.replies);
    return served ? FAK_EXIT_OK : fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
}
