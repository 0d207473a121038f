/* A master entry as a manifest: for each arm a gate, a deployment, a sweep and a witness. */
#include <math.h>

#include "plugins/llmd/llmd.h"

#define POINT_S 3600
#define LOAD_S 2700

/* As a TOML string in which no variable is expanded. */
static char *literal(const char *text)
{
    struct fak_text out = {0};
    fak_json_write_string(&out, text, strlen(text));
    fak_text_replace(&out, "${", "$${");
    return fak_text_take(&out);
}

static void put_deployment(struct fak_text *out, const struct deployment *arm, const char *id,
                           const char *recipe, size_t item)
{
    int prefill = arm->roles[PREFILL].nodes;
    FAK_AUTO char *whole = realpath(arm->master.path, NULL);
    FAK_AUTO char *master = literal(fak_or(whole, ""));
    FAK_AUTO char *entry = literal(arm->entry->string);
    fak_text_printf(out,
                    "\n[[rung]]\nid = \"llmd-%s\"\nplugin = \"llmd\"\narm = \"%s\"\nrecipe = "
                    "%s\nmaster = %s\nentry = %s\nimage = \"${image}\"\n"
                    "item = %zu\n",
                    id, id, recipe, master, entry, item);
    fak_text_printf(out,
                    "\n[[service]]\nid = \"%s\"\nneeds = [\"llmd-%s\"]\nnodes = %d\n"
                    "command = [\"fakrun\", \"llmd\", \"serve\", %s, \"--rank\", \"@RANK@\",\n"
                    "           \"--master\", %s, \"--entry\", %s,\n"
                    "           \"--hosts\", \"${%s.hosts}\", \"--item\", \"%zu\",\n"
                    "           \"--runtime\", \"${runtime}\", \"--image\", \"${image}\", "
                    "\"--weights\", \"${weights}\",\n"
                    "           \"--router-dir\", \"${router_dir}\"]\n"
                    "ready = \"http://${%s.host.%d}:8090/\"\nstartup_s = %d\ntimeout_s = %d\n",
                    id, id, arm->nodes, recipe, master, entry, id, item, id, prefill, LOAD_S,
                    LOAD_TIMEOUT_S);
    fak_text_printf(
        out,
        "\n[[arm]]\nid = \"%s\"\nurl = \"http://${%s.host.%d}:8080/v1\"\nsession_header = "
        "\"x-session-id\"\nmetrics_urls = [\n",
        id, id, prefill);
    for (int rank = 0; rank < arm->nodes; rank++) {
        const struct role *role = &arm->roles[rank >= prefill];
        int ports = ports_on(arm, rank);
        FAK_AUTO char *last = ports > 1 ? fak_format("-%d", 8200 + ports - 1) : NULL;
        if (role->expert_parallel || (rank >= prefill ? rank - prefill : rank) % role->span == 0)
            fak_text_printf(out, "    \"%s=http://${%s.host.%d}:8200%s/metrics\",\n", role->name,
                            id, rank, fak_or(last, ""));
    }
    fak_text_put(out, "]\n");
}

static void put_sweep(struct fak_text *out, const struct deployment *deployment, const cJSON *arm,
                      const char *id, const char *baseline)
{
    const cJSON *lengths = fak_json_get(arm, "lengths"), *points = fak_json_get(arm, "concurrency");
    FAK_AUTO char *concurrency = fak_json_compact(points);
    const cJSON *config = deployment->roles[DECODE].speculation;
    fak_text_printf(out,
                    "\n[[rung]]\nid = \"sweep-%s\"\nplugin = \"sweep\"\narm = \"%s\"\nconcurrency "
                    "= %s\nreset_cache = false\ntimeout_s = %zu\n",
                    id, id, concurrency, 2 * (size_t)POINT_S * (fak_json_size(points) + 1));
    if (lengths->child)
        fak_text_printf(out, "input_tokens = %g\noutput_tokens = %g\n",
                        number_in(lengths, "isl", 0), number_in(lengths, "osl", 0));
    else
        fak_text_printf(out,
                        "workload = \"trace\"\ntraces = \"${traces}\"\ngenerated_scale = "
                        "\"real\"\nduration_s = %d\n",
                        POINT_S);
    if (baseline)
        fak_text_printf(out, "baseline = \"sweep-%s\"\n", baseline);
    if (fak_json_get(config, "synthetic_acceptance_length"))
        fak_text_put(out, "forced_acceptance = true\n");
    fak_text_printf(
        out, "\n[[rung]]\nid = \"witness-%s\"\nplugin = \"llmd-witness\"\n%s = \"sweep-%s\"\n", id,
        config ? "mtp" : "stp", id);
}

static void put_head(struct fak_text *out, const struct deployment *master, int nodes, int gpus,
                     double seconds)
{
    FAK_AUTO char *name = literal(master->entry->string);
    FAK_AUTO char *model = literal(fak_json_words(master->entry, "model"));
    FAK_AUTO char *image = literal(fak_json_words(master->entry, "image"));
    fak_text_printf(out,
                    "format = 1\nname = %s\n\n[vars]\naccount = { env = \"SLURM_ACCOUNT\" "
                    "}\npartition = { env = \"SLURM_PARTITION\" }\n"
                    "weights = { env = \"MODEL_PATH\", help = \"the model's folder on every node\" "
                    "}\nimage = %s\nruntime = \"docker\"\n"
                    "router_dir = { default = \"\", help = \"holds epp, pd-sidecar and envoy, if "
                    "the image lacks them\" }\n"
                    "traces = { default = \"\", help = \"recorded sessions; without them, some are "
                    "generated\" }\n\n"
                    "[identity]\nmodel = %s\nengine = \"vllm\"\n\n"
                    "[slurm]\naccount = \"${account}\"\npartition = \"${partition}\"\nnodes = "
                    "%d\ngpus_per_node = %d\ntime = \"%.0f:00:00\"\n",
                    name, image, model, nodes, gpus, ceil(1.2 * seconds / 3600));
}

/* A speculating arm is compared with the plain one just before it, if that has the same load. */
static bool has_baseline(const cJSON *arms, const cJSON *arm)
{
    return arm != arms->child && fak_json_true(arm, "speculates") &&
           !fak_json_true(arm->prev, "speculates") &&
           fak_json_equal(fak_json_get(arm, "lengths"), fak_json_get(arm->prev, "lengths")) &&
           fak_json_equal(fak_json_get(arm, "concurrency"), fak_json_get(arm->prev, "concurrency"));
}

char *manifest_of(const struct deployment *master, char **error)
{
    FAK_AUTO_TEXT struct fak_text body = {0};
    FAK_AUTO_JSON cJSON *ids = fak_json("[]");
    FAK_AUTO char *folder = fak_format("%s/", fak_json_words(master->settings, "recipes"));
    int nodes = 0, gpus = 0;
    double seconds = 0;
    FAK_EACH (arm, master->arms) {
        size_t index = fak_json_size(ids);
        FAK_AUTO char *path =
            path_beside(fak_json_get(master->settings, "recipes") ? folder : master->master.path,
                        fak_json_words(arm, "recipe"));
        FAK_AUTO_JSON cJSON *settings =
            fak_json("{master: %s, entry: %s, item: %zu}", master->master.path,
                     master->entry->string, index + 1);
        AUTO_DEPLOYMENT struct deployment deployment;
        if (!deployment_load(&deployment, path, settings, error))
            return NULL;
        const char *kind = fak_json_true(arm, "speculates") ? "mtp" : "stp";
        FAK_AUTO char *id =
            fak_json_lists(ids, kind) ? fak_format("%s-%zu", kind, index + 1) : fak_copy(kind);
        FAK_AUTO char *whole = realpath(path, NULL);
        FAK_AUTO char *recipe = literal(fak_or(whole, path));
        put_deployment(&body, &deployment, id, recipe, index + 1);
        put_sweep(&body, &deployment, arm, id,
                  has_baseline(master->arms, arm) ? fak_json_at(ids, index - 1)->valuestring
                                                  : NULL);
        fak_json_push(ids, fak_json("%s", id));
        nodes = (int)fmax(nodes, deployment.nodes);
        gpus = (int)fmax(gpus, deployment.gpus_per_node);
        seconds += LOAD_S + POINT_S * (double)fak_json_size(fak_json_get(arm, "concurrency"));
    }
    struct fak_text out = {0};
    put_head(&out, master, nodes, gpus, seconds);
    fak_text_put(&out, fak_text_string(&body));
    return fak_text_take(&out);
}
