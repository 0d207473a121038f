/* The gate before a deployment: it records the plan and the lint, and pins the GPUs. */
#include "fakrun/evidence.h"
#include "fakrun/steps.h"
#include "plugins/llmd/llmd.h"

#define PLAN_FILE "evidence/plan.json"
#define LINT_FILE "evidence/lint.json"
#define LINT_SHAPE                                                                                 \
    "[{rule: text, severity: 'error'|'warning'|'note', file: text, line: int, reason: text, "      \
    "remedy: "                                                                                     \
    "text, waived?: text}]"

static const struct fak_option options[] = {
    {.name = "recipe", .type = FAK_FILE, .help = "the recipe that the service deploys"},
    {.name = "arm",
     .type = FAK_ARM,
     .optional = true,
     .name_only = true,
     .help = "the arm that the recipe serves; its GPU count is taken from the recipe"},
    {.name = "master",
     .type = FAK_FILE,
     .optional = true,
     .help = "a master config, for the topology"},
    {.name = "entry",
     .type = FAK_TEXT,
     .optional = true,
     .help = "the master config's entry, if it has several for llm-d"},
    {.name = "item",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .help = "which of that entry's arms, from its start; by default the one with this recipe"},
    {.name = "prefill_nodes",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .help = "nodes for prefill; by default the master config's, or 1"},
    {.name = "decode_nodes",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .help = "nodes for decode; by default the master config's, or 1"},
    {.name = "gpus_per_node",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .help = "GPUs in each node; by default the master config's, or 8"},
    {.name = "image", .type = FAK_TEXT, .optional = true, .help = "the container's image"},
    {.name = "load_balancing",
     .type = FAK_TEXT,
     .optional = true,
     .choices = "per-rank,hybrid",
     .help = "how both roles spread requests over their ranks; by default the recipe's"},
    {.name = "max_context",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .help = "the longest request that will be sent, which the engines must take"},
    {.name = "speculates",
     .type = FAK_BOOL,
     .optional = true,
     .help = "whether the recipe must use speculative decoding, or must not"},
    {.name = "strict", .type = FAK_BOOL, .preset = "false", .help = "fail on warnings too"},
    {.name = "waive",
     .type = FAK_TABLE,
     .optional = true,
     .help = "RULE = \"reason\" for findings to accept"},
    {0},
};

static cJSON *settings_of(const struct fak_given *given)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(given->pins);
    FAK_AUTO_JSON cJSON *waivers = fak_json_from(given->text("waive"));
    cJSON *settings = fak_json(
        "{master: %s, entry: %s, image: %s, model: %s, waive: [], load-balancing?: %s}",
        given->text("master"), given->text("entry"), given->text("image"),
        fak_json_text(fak_json_get(pins, "identity"), "model"), given->text("load_balancing"));
    FAK_EACH (service, fak_json_get(pins, "services"))
        if (fak_json_lists(fak_json_get(service, "needs"), given->rung))
            service_lend_settings(service, settings);
    for (const char *const *name =
             FAK_LIST("item", "prefill_nodes", "decode_nodes", "gpus_per_node", "max_context");
         *name; name++) {
        FAK_AUTO_TEXT struct fak_text flag = {0};
        fak_text_put(&flag, *name);
        fak_text_replace(&flag, "_", "-");
        if (given->count(*name))
            fak_json_set(settings, flag.bytes, fak_json("%g", given->number(*name)));
    }
    FAK_EACH (waiver, waivers)
        fak_json_push_format(fak_json_edit(settings, "waive"), "%s=%s", waiver->string,
                             fak_or(waiver->valuestring, ""));
    return settings;
}

static bool matches_manifest(const struct fak_given *given, const struct deployment *deployment,
                             char **error)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(given->pins);
    bool speculates = deployment->roles[DECODE].draft_tokens > 0;
    if (given->count("speculates") && given->flag("speculates") != speculates)
        return fak_fail(error,
                        "it %s, and this rung says otherwise; are the arms' recipes swapped?",
                        speculates ? "speculates" : "does not speculate");
    FAK_EACH (service, fak_json_get(pins, "services")) {
        if (!fak_json_lists(fak_json_get(service, "needs"), given->rung))
            continue;
        const cJSON *arm = fak_json_get(fak_json_get(pins, "arms"), fak_or(given->text("arm"), ""));
        FAK_AUTO char *objection = service_objection(deployment, service);
        objection = objection ? objection : address_objection(deployment, service, arm);
        if (objection)
            return fak_fail(error, "service \"%s\": %s", service->string, objection);
    }
    return true;
}

static void put_role(cJSON *layout, const struct deployment *deployment, const struct role *role)
{
    FAK_AUTO_JSON cJSON *own =
        fak_json("{tp: %d, pp: 1, ep: %d, dp_attention: %s, num_workers: %d}",
                 role->tp * role->dp_size, role->expert_parallel ? role->tp * role->dp_size : 1,
                 role->dp_size > 1 ? "true" : "false", role->workers);
    FAK_EACH (field, own) {
        FAK_AUTO char *key = fak_format("%s_%s", role->name, field->string);
        fak_json_set(layout, key, fak_json_clone(field));
    }
    FAK_AUTO char *key = fak_format("num_%s_gpu", role->name);
    fak_json_set(layout, key, fak_json("%d", role->nodes * deployment->gpus_per_node));
}

/* Under InferenceX's names, in which `tp` is all of a worker's GPUs. */
static cJSON *layout_of(const struct deployment *deployment)
{
    cJSON *layout = fak_json("{}");
    for (size_t role = 0; role < ROLES; role++)
        put_role(layout, deployment, &deployment->roles[role]);
    return layout;
}

/* {plan, findings, layout}, with files named without their folders. */
static cJSON *examine(const struct fak_given *given, char **error)
{
    FAK_AUTO_JSON cJSON *settings = settings_of(given);
    AUTO_DEPLOYMENT struct deployment deployment;
    cJSON *plan = deployment_load(&deployment, given->text("recipe"), settings, error) &&
                          matches_manifest(given, &deployment, error)
                      ? plan_on_paper(&deployment, error)
                      : NULL;
    if (!plan)
        return NULL;
    cJSON *findings = lint(&deployment);
    for (cJSON *finding = findings->child; finding; finding = finding->next)
        fak_json_set(finding, "file", fak_json("%s", basename(fak_json_words(finding, "file"))));
    return fak_json("{plan: %p, findings: %p, layout: %p}", plan, findings, layout_of(&deployment));
}

static void pin_gpus(const struct fak_prepare *host, double gpus, const cJSON *layout)
{
    const char *arm = host->given->text("arm");
    fak_pin(host, "gpu_count", fak_json("%g", gpus));
    if (!arm || gpus == 0)
        return;
    FAK_AUTO_JSON cJSON *stated = fak_pinned(host->given, FAK_LIST("arms", arm, "gpus"));
    if (stated && cJSON_IsNumber(stated) && stated->valuedouble != gpus)
        host->refuse("arm",
                     "\"%s\" says that it has %g GPUs, and the plan has %g; remove its `gpus`", arm,
                     stated->valuedouble, gpus);
    cJSON *by_arm = fak_json("{}");
    fak_json_set(by_arm, arm, fak_json("%g", gpus));
    fak_pin(host, "arm_gpus", by_arm);
    cJSON *layouts = fak_json("{}");
    fak_json_set(layouts, arm, fak_json_clone(layout));
    fak_pin(host, "arm_layouts", layouts);
}

static int prepare(const struct fak_prepare *host)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *found = examine(host->given, &error);
    if (!found)
        return host->refuse("recipe", "%s", error);
    FAK_EACH (finding, fak_json_get(found, "findings")) { /* before the plan is stored */
        FAK_AUTO char *text = finding_text(finding);
        if (fak_equal(fak_json_text(finding, "rule"), "secret") && !fak_json_get(finding, "waived"))
            return host->refuse("recipe", "%s", text);
    }
    const cJSON *blocker =
        lint_blocker(fak_json_get(found, "findings"), host->given->flag("strict"));
    FAK_AUTO char *objection = blocker ? finding_text(blocker) : NULL;
    if (objection)
        fak_pin(host, "will_fail", fak_json("%s", objection));
    pin_gpus(host, fak_json_number(fak_json_get(found, "plan"), "gpus", 0),
             fak_json_get(found, "layout"));
    host->will_emit("llmd.json");
    return 0;
}

static int run(const struct fak_run *host)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *found = examine(host->given, &error);
    if (!found)
        return host->given->fail("%s", error);
    fak_record(host, PLAN_FILE, fak_json_clone(fak_json_get(found, "plan")));
    fak_record(host, LINT_FILE, fak_json_clone(fak_json_get(found, "findings")));
    return 0;
}

static int verify(const struct fak_verify *host)
{
    FAK_AUTO_JSON cJSON *plan =
        fak_evidence_json(host, PLAN_FILE, "{gpus: count, stand_ins?: text}");
    FAK_AUTO_JSON cJSON *findings = fak_evidence_json(host, LINT_FILE, LINT_SHAPE);
    const cJSON *blocker = lint_blocker(findings, host->given->flag("strict"));
    FAK_AUTO char *objection = blocker ? finding_text(blocker) : NULL;
    host->classify(FAK_PLAN);
    host->check("lint", !blocker, "%s", fak_or(objection, "nothing stops this deployment"));
    FAK_EACH (finding, findings) {
        FAK_AUTO char *text = finding_text(finding);
        if (fak_json_get(finding, "waived"))
            host->waived(fak_json_words(finding, "rule"), "%s", text);
        else if (finding != blocker)
            host->note("%s", text);
    }
    if (fak_json_get(plan, "stand_ins"))
        host->caveat(host->given->text("arm"), "%s", fak_json_text(plan, "stand_ins"));
    host->metric(FAK_METRIC(.name = "gpus", .value = fak_json_number(plan, "gpus", 0)));
    return 0;
}

static int emit(const struct fak_emit *host)
{
    fak_emit_report(host, "llmd.json",
                    fak_json("{findings: %p, plan: %p}", fak_sealed_json(host->sealed, LINT_FILE),
                             fak_sealed_json(host->sealed, PLAN_FILE)));
    return 0;
}

FAK_RUNG(.name = "llmd",
         .summary = "Expands an llm-d recipe and finds its mistakes, before anything is deployed",
         .example = "--recipe recipe.yaml", .schema = 1, .options = options, .prepare = prepare,
         .run = run, .verify = verify, .emit = emit, .version = "1", .versions = "1");
