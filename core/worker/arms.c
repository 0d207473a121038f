/* Opens arms for a plugin, and tells the parent what it met there. */
#include <math.h>

#include "core/process/port.h"
#include "core/process/service.h"
#include "core/worker/worker.h"
#include "fakrun/chat.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"
#include "fakrun/random.h"
#include "fakrun/simulated.h"
#include "fakrun/url.h"

enum {
    MODELS_NAMED = 8 /* in one message, and as repliers */
};

struct open_arm {
    struct fak_arm shown; /* first, so that the two pointers convert */
    struct open_arm *behind;
    struct service gateway;
    cJSON *reported;
    const cJSON *stated_pages; /* its own `metrics_urls`, or NULL */
    size_t pod_count;          /* of those, when it was opened */
};

static struct open_arm **arms;
static size_t arm_count;

static bool start_gateway(struct open_arm *arm, const cJSON *keys, const char *upstream,
                          struct failure *failure)
{
    int port = (int)fak_json_integer(keys, "port", 0);
    if (!port) {
        int held = port_reserve(&port);
        fak_close_variable(&held);
    }
    const char *url = fak_or(fak_json_text(keys, "url"), "http://127.0.0.1:@PORT@");
    FAK_AUTO char *title = fak_format("gateway \"%s\"", arm->shown.id);
    FAK_AUTO char *log = fak_format("%s/private/arm-%s.log", job_text("rung"), arm->shown.id);
    arm->shown.started = true;
    if (!arm->shown.api_key)
        arm->shown.api_key = arm->behind->shown.api_key;
    arm->shown.query = arm->behind->shown.query;
    return access_read(&arm->shown, keys, url, port, failure) &&
           service_start(&arm->gateway,
                         &(struct service_request){
                             .title = title,
                             .keys = keys,
                             .port = port,
                             .awaits_port = true,
                             .upstream = fak_or(upstream, arm->behind->shown.url),
                             .folder = job_text("folder"),
                             .run_folder = job_text("run_folder"),
                             .log = log,
                         },
                         failure);
}

/* On loopback the address decides, whatever it was called; elsewhere one address may serve many
 * names, so the name does. The salt keeps that name from being guessed from public evidence. */
static const char *endpoint_of(const struct fak_arm *arm, const char *peer)
{
    static uint64_t salt;
    salt = salt ? salt : fak_random_seed();
    if (fak_starts_with(peer, "::ffff:"))
        peer += strlen("::ffff:");
    bool loopback = fak_starts_with(peer, "127.") || fak_starts_with(peer, "::1:") ||
                    fak_starts_with(peer, "0.0.0.0:");
    FAK_AUTO char *place = loopback && !arm->proxy ? fak_format("loopback%s%s", strrchr(peer, ':'),
                                                                fak_url_path(arm->url))
                                                   : fak_copy(arm->url);
    FAK_AUTO char *salted = fak_format("%llu %s", (unsigned long long)salt, place);
    return worker_keep(fak_format("%.16s", fak_digest(salted, strlen(salted)).hex));
}

/* What a server says of a model that stays the same while that server serves that model. */
static cJSON *fingerprint_of(const cJSON *card)
{
    static const char *const keys[] = {"owned_by", "root", "parent", "max_model_len", "meta"};
    FAK_AUTO_JSON cJSON *stable = fak_json("[]");
    for (size_t i = 0; i < FAK_COUNT(keys); i++)
        fak_json_push(stable, fak_json_clone(fak_json_get(card, keys[i])));
    return card ? fak_json("%s", fak_digest_json(stable).hex) : NULL;
}

/* The same in the identity's terms. */
static cJSON *description_of(const cJSON *card)
{
    return card ? fak_json("{model: %s, checkpoint?: %s, engine?: %s, context_length?: %g}",
                           fak_json_text(card, "id"), fak_json_text(card, "root"),
                           fak_json_text(card, "owned_by"),
                           fak_json_number(card, "max_model_len", NAN))
                : NULL;
}

/* The server's words may be private, so they are said and not stored. */
static bool refuse_without_list(const struct fak_arm *arm, const struct fak_page *page,
                                struct failure *failure)
{
    FAK_AUTO char *words = fak_error_message(&page->body);
    FAK_AUTO char *message =
        fak_format("arm \"%s\" was asked for its models, and answered HTTP %d: %s", arm->id,
                   page->status, words);
    if (page->status != 200)
        worker_send("say", fak_json("%s", message));
    return failure_set(failure, "arm \"%s\" lists no model (HTTP %d); %s", arm->id, page->status,
                       page->status == 401 || page->status == 403
                           ? "check its key (api_key_env, api_key_header) and its headers"
                           : "name one with model (--model)");
}

static bool discover_model(struct open_arm *arm, const struct fak_page *page, const cJSON *models,
                           struct failure *failure)
{
    const char *first = NULL;
    FAK_EACH (entry, models)
        if (!first && !strchr(fak_json_words(entry, "id"), '*'))
            first = fak_json_text(entry, "id");
    if (!arm->shown.model && arm->behind)
        arm->shown.model = arm->behind->shown.model;
    if (arm->shown.model)
        return true;
    if (!first && page->error)
        return failure_set(failure, "arm \"%s\" can't be reached: %s; check its URL", arm->shown.id,
                           page->error);
    if (!first && fak_json_first(models))
        return failure_set(failure,
                           "arm \"%s\" lists its models only by a wildcard; name one with model "
                           "(--model)",
                           arm->shown.id);
    if (!first)
        return refuse_without_list(&arm->shown, page, failure);
    arm->shown.model = worker_keep(fak_copy(first));
    FAK_AUTO char *message = fak_format("arm \"%s\": using the model \"%s\", of %zu listed",
                                        arm->shown.id, first, fak_json_size(models));
    worker_send("say", fak_json("%s", message));
    return true;
}

static bool probe(struct open_arm *arm, struct failure *failure)
{
    struct fak_arm *shown = &arm->shown;
    FAK_AUTO_PAGE struct fak_page page = fak_models_get(shown, PROBE_TIMEOUT_S);
    FAK_AUTO_JSON cJSON *models = fak_models_parse(&page);
    FAK_AUTO_JSON cJSON *offered = models ? fak_json("[]") : NULL;
    if (!discover_model(arm, &page, models, failure))
        return false;
    const cJSON *listed = fak_models_find(models, shown->model);
    const cJSON *card = strchr(fak_json_words(listed, "id"), '*') ? NULL : listed;
    FAK_EACH (entry, models)
        if (fak_json_size(offered) < MODELS_NAMED)
            fak_json_push_unique(offered, fak_json_text(entry, "id"));
    shown->endpoint = endpoint_of(shown, page.peer);
    shown->simulated = page.simulated || fak_says_simulated(listed) ||
                       (arm->behind && arm->behind->shown.simulated);
    worker_send("arm", fak_json("{id: %s, model: %s, offered_instead?: %p, server?: %p, "
                                "described?: %p, redirects: %i, simulated: %i}",
                                shown->id, shown->model, listed ? NULL : FAK_TAKE(offered),
                                fingerprint_of(card), description_of(card), page.status / 100 == 3,
                                shown->simulated));
    return true;
}

static bool list_pages(struct open_arm *arm, struct failure *failure)
{
    static const char *const none[] = {NULL};
    AUTO_FOUND_PAGES struct found_pages found;
    if (!pages_find(&found, arm->shown.id, arm->stated_pages, failure))
        return false;
    FAK_AUTO char *usual = fak_url_beside(arm->shown.url, "/metrics");
    if (!arm->stated_pages)
        fak_json_push_unique(found.urls, usual);
    arm->pod_count = fak_json_size(found.marks);
    arm->shown.metrics_urls = fak_json_first(found.urls) ? kept_list(found.urls) : none;
    return true;
}

/* What an arm does not state about its engine, it has from the arm behind it. */
static bool describe_engine(struct open_arm *arm, const cJSON *keys, struct failure *failure)
{
    const struct fak_arm *behind = arm->behind ? &arm->behind->shown : NULL;
    arm->stated_pages = fak_json_get(keys, "metrics_urls");
    arm->shown.gpus = fak_json_integer(keys, "gpus", behind ? behind->gpus : 0);
    arm->shown.managed = behind ? behind->managed : fak_json_true(keys, "managed");
    if (!behind || arm->stated_pages)
        return list_pages(arm, failure);
    arm->shown.metrics_urls = behind->metrics_urls;
    return true;
}

static struct open_arm *open_chain(const char *id, const char *upstream, struct failure *failure)
{
    const cJSON *keys = fak_json_get(fak_json_get(worker.job, "arms"), id);
    struct open_arm *arm = *FAK_PUSH(arms, arm_count) = fak_alloc(1, sizeof *arm);
    arm->reported = fak_json("[]");
    arm->shown = (struct fak_arm){
        .size = sizeof arm->shown,
        .id = keys->string,
        .model = fak_json_text(keys, "model"),
        .api_key = fak_json_text(keys, "api_key"),
        .proxy = fak_json_text(keys, "proxy"),
        .ca_file = fak_json_text(keys, "ca_file"),
        .fronts = fak_json_text(keys, "fronts"),
    };
    if (arm->shown.fronts && !(arm->behind = open_chain(arm->shown.fronts, NULL, failure)))
        return NULL;
    if (arm->behind && fak_json_get(keys, "command"))
        start_gateway(arm, keys, upstream, failure);
    else
        access_read(&arm->shown, keys, fak_json_text(keys, "url"), 0, failure);
    if (failure->reason)
        return NULL;
    arm->shown.supervisor = arm->gateway.process.keeper;
    return describe_engine(arm, keys, failure) && probe(arm, failure) ? arm : NULL;
}

const struct fak_arm *arm_open(const char *id, const char *upstream)
{
    const cJSON *rungs = fak_json_get(fak_json_get(worker.job, "pins"), "rungs");
    if (!fak_json_lists(fak_json_get(fak_json_get(rungs, job_text("rung")), "arms"), id))
        worker_abandon("the plugin opened the arm \"%s\", which none of its options names",
                       fak_or(id, ""));
    AUTO_FAILURE struct failure failure = {0};
    struct open_arm *arm = open_chain(id, upstream, &failure);
    if (!arm)
        worker_report(&failure);
    return arm ? &arm->shown : NULL;
}

void arm_close(const struct fak_arm *shown)
{
    for (struct open_arm *arm = (struct open_arm *)shown; arm; arm = arm->behind) {
        AUTO_FAILURE struct failure failure = {0};
        if (arm->gateway.process.keeper && !service_is_alive(&arm->gateway, &failure))
            worker_report(&failure);
        service_stop(&arm->gateway);
    }
}

void arm_met(const struct fak_arm *shown, const char *model, bool simulated)
{
    struct open_arm *arm = (struct open_arm *)shown;
    bool new_model = model && !fak_json_lists(arm->reported, model) &&
                     fak_json_size(arm->reported) < MODELS_NAMED;
    if (!new_model && (!simulated || shown->simulated))
        return;
    fak_json_push_unique(arm->reported, model);
    arm->shown.simulated |= simulated;
    worker_send("reply",
                fak_json("{id: %s, model?: %s, simulated: %i}", shown->id, model, simulated));
}

const char *arm_find_pods(const struct fak_arm *shown)
{
    struct open_arm *arm = (struct open_arm *)shown;
    if (arm->behind && !arm->stated_pages) {
        const char *pods = arm_find_pods(&arm->behind->shown);
        arm->shown.metrics_urls = arm->behind->shown.metrics_urls;
        return pods;
    }
    if (!arm->pod_count)
        return NULL;
    AUTO_FAILURE struct failure failure = {0};
    AUTO_FOUND_PAGES struct found_pages found;
    bool serve = pages_find(&found, shown->id, arm->stated_pages, &failure) &&
                 fak_json_size(found.marks) == arm->pod_count;
    if (serve)
        arm->shown.metrics_urls = kept_list(found.urls);
    FAK_AUTO_JSON cJSON *pods = fak_json("{marks: %p, serve: %i}", FAK_TAKE(found.marks), serve);
    return worker_keep(fak_json_compact(pods));
}

void arms_close_all(void)
{
    for (size_t i = 0; i < arm_count; i++)
        arm_close(&arms[i]->shown);
}
