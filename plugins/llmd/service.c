/* A gate is worth nothing if the service behind it deploys something else. */
#include "plugins/llmd/llmd.h"

/* A plan leaves a variable that is unset as it was written. */
static const char *known_value(const cJSON *command, const char *flag)
{
    return fak_starts_with(flag_value(command, flag), "${") ? NULL : flag_value(command, flag);
}

static char *topology_objection(const struct deployment *deployment, const cJSON *command)
{
    const struct {
        const char *flag;
        int planned, usual;
    } sizes[] = {{"--prefill-nodes", deployment->roles[PREFILL].nodes, 1},
                 {"--decode-nodes", deployment->roles[DECODE].nodes, 1},
                 {"--gpus-per-node", deployment->gpus_per_node, 8}};
    for (size_t i = 0; i < FAK_COUNT(sizes); i++) {
        double deployed =
            flag_number(command, sizes[i].flag,
                        flag_word(command, "--master") ? sizes[i].planned : sizes[i].usual);
        if (deployed != sizes[i].planned)
            return fak_format("it has %s %g, and this rung %d; make them agree", sizes[i].flag,
                              deployed, sizes[i].planned);
    }
    return NULL;
}

void service_lend_settings(const cJSON *service, cJSON *settings)
{
    const cJSON *command = fak_json_get(service, "command");
    double timeout_s = flag_number(command, "--load-timeout", 0);
    fak_json_set(settings, "runtime", fak_json("%s", known_value(command, "--runtime")));
    if (timeout_s > 0)
        fak_json_set(settings, "load-timeout", fak_json("%g", timeout_s));
}

char *service_objection(const struct deployment *deployment, const cJSON *service)
{
    const cJSON *command = fak_json_get(service, "command");
    int64_t nodes = fak_json_integer(service, "nodes", deployment->nodes);
    if (nodes != deployment->nodes)
        return fak_format("it has %lld nodes, and the plan has %d; make them agree",
                          (long long)nodes, deployment->nodes);
    if (!fak_json_lists(command, "llmd") || !fak_json_lists(command, "serve"))
        return NULL;
    const char *recipe = basename(deployment->recipe.path);
    bool names_recipe = false;
    FAK_EACH (word, command)
        names_recipe |= fak_equal(basename(word->valuestring), recipe);
    if (!names_recipe)
        return fak_format("it does not deploy %s; give both one recipe", recipe);
    if (!fak_equal(fak_or(flag_value(command, "--load-balancing"), ""),
                   fak_json_words(deployment->settings, "load-balancing")))
        return fak_copy("its --load-balancing is not this rung's load_balancing; make them agree");
    FAK_AUTO_JSON cJSON *settings =
        fak_json("{runtime: %s, weights: %s, router-dir: %s}",
                 fak_or(known_value(command, "--runtime"), "bare"),
                 known_value(command, "--weights"), known_value(command, "--router-dir"));
    char *objection =
        runtime_objection(settings, fak_or(known_value(command, "--image"), deployment->image));
    return objection ? objection : topology_objection(deployment, command);
}
