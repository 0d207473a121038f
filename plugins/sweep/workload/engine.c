/* What an engine says of its own setup, for a comparison with another engine. */
#include "fakrun/url.h"
#include "plugins/sweep/workload/point.h"

#define PAGE_TIMEOUT_S 60.0 /* vLLM first lists its Python packages */

/* Each fact is at a path of keys on the engine's page. Of several paths, the first with a value
 * counts. */
static const struct {
    const char *owner, *route;
    const char *precision[2], *context_length, *batch_limit;
} pages[] = {
    {"vllm",
     "/server_info?config_format=json",
     {"vllm_config.model_config.quantization", "vllm_config.model_config.dtype"},
     "vllm_config.model_config.max_model_len",
     "vllm_config.scheduler_config.max_num_seqs"},
    {"sglang",
     "/get_server_info",
     {"quantization", "dtype"},
     "context_length",
     "max_running_requests"},
    {"llamacpp", "/props", {NULL}, "default_generation_settings.n_ctx", "total_slots"},
};

static void take(cJSON *facts, const char *name, const cJSON *page, const char *path)
{
    FAK_AUTO char *keys = fak_copy(path);
    const cJSON *value = path ? page : NULL;
    for (char *rest = keys, *key; (key = strsep(&rest, "."));)
        value = fak_json_get(value, key);
    bool is_known = cJSON_IsNumber(value) ||
                    (cJSON_IsString(value) && !fak_equal(cJSON_GetStringValue(value), "auto"));
    if (is_known && !fak_json_get(facts, name))
        fak_json_set(facts, name, fak_json_clone(value));
}

static bool runs_on_nodes(const struct fak_given *given)
{
    FAK_AUTO_JSON cJSON *services = fak_pinned(given, FAK_LIST("services"));
    FAK_AUTO_JSON cJSON *used = fak_pinned(given, FAK_LIST("rungs", given->rung, "services"));
    FAK_EACH (id, used)
        if (fak_json_get(fak_json_get(services, id->valuestring), "nodes"))
            return true;
    return false;
}

bool engine_may_be_local(const struct fak_run *host, const struct fak_arm *arm)
{
    const char *address = strstr(arm->url, "://") + strlen("://");
    bool is_loopback = fak_starts_with(address, "127.") || fak_starts_with(address, "[::1]") ||
                       fak_starts_with(address, "localhost");
    return (arm->managed || (is_loopback && !arm->fronts)) && !runs_on_nodes(host->given);
}

/* Only an arm that declares a setup is asked for more than its list of models. */
cJSON *engine_describe(const struct fak_run *host, const struct fak_arm *arm)
{
    FAK_AUTO_PAGE struct fak_page list = fak_models_get(arm, PAGE_TIMEOUT_S);
    FAK_AUTO_JSON cJSON *models = fak_models_parse(&list);
    FAK_AUTO_JSON cJSON *declared = fak_pinned(host->given, FAK_LIST("arms", arm->id, "setup"));
    const cJSON *card = arm->fronts ? NULL : fak_models_find(models, arm->model);
    cJSON *facts = fak_json("{is_local: %i}", arm->managed && !runs_on_nodes(host->given));
    take(facts, "name", card, "owned_by");
    take(facts, "checkpoint", card, "root");
    take(facts, "context_length", card, "max_model_len");
    for (size_t i = 0; i < FAK_COUNT(pages) && declared; i++) {
        if (!fak_equal(pages[i].owner, fak_json_text(card, "owned_by")))
            continue;
        FAK_AUTO char *url = fak_url_beside(arm->url, pages[i].route);
        FAK_AUTO_PAGE struct fak_page page = fak_http_get(url, fak_arm_access(arm), PAGE_TIMEOUT_S);
        FAK_AUTO_JSON cJSON *info = page.status == 200 ? fak_json_from(page.body.bytes) : NULL;
        if (!info)
            host->say("%s gave HTTP %d, so the setup of arm \"%s\" is only declared",
                      pages[i].route, page.status, arm->id);
        take(facts, "precision", info, pages[i].precision[0]);
        take(facts, "precision", info, pages[i].precision[1]);
        take(facts, "context_length", info, pages[i].context_length);
        take(facts, "batch_limit", info, pages[i].batch_limit);
    }
    return facts;
}
