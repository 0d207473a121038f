/* The launcher, and its [kubernetes] table. */
#include "core/launch/kubernetes/kubernetes.h"

#include "core/base/secrets.h"
#include "core/plan/pages.h"

static const struct fak_option kubernetes_keys[] = {
    {.name = "image", .type = FAK_TEXT, .optional = true},
    {.name = "pull_policy",
     .type = FAK_TEXT,
     .optional = true,
     .choices = "Always,IfNotPresent,Never"},
    {.name = "pull_secrets", .type = FAK_TEXT, .optional = true, .list = true},
    {.name = "context", .type = FAK_TEXT, .optional = true},
    {.name = "namespace", .type = FAK_TEXT, .optional = true},
    {.name = "claim", .type = FAK_TEXT, .optional = true},
    {.name = "storage", .type = FAK_TEXT, .optional = true},
    {.name = "storage_class", .type = FAK_TEXT, .optional = true},
    {.name = "cpu", .type = FAK_NUMBER, .preset = "2", .min = 0.001, .max = 4096},
    {.name = "memory", .type = FAK_TEXT, .optional = true},
    {.name = "service_account", .type = FAK_TEXT, .optional = true},
    {.name = "secrets", .type = FAK_TEXT, .optional = true, .list = true},
    {.name = "files", .type = FAK_TEXT, .optional = true, .list = true},
    {.name = "mounts", .type = FAK_TABLE, .optional = true},
    {.name = "node_selector", .type = FAK_TABLE, .optional = true},
    {.name = "tolerations", .type = FAK_TABLE, .optional = true, .list = true},
    {.name = "priority_class", .type = FAK_TEXT, .optional = true},
    {.name = "labels", .type = FAK_TABLE, .optional = true},
    {.name = "annotations", .type = FAK_TABLE, .optional = true},
    {.name = "user", .type = FAK_INT, .preset = "65532", .min = 1, .max = INT32_MAX},
    {.name = "cluster_picks_user", .type = FAK_BOOL, .preset = "false"},
    {.name = "restarts", .type = FAK_INT, .preset = "6", .max = 1000},
    {0},
};

void kubernetes_refuse(const struct launch_settings *settings, const char *key, const char *format,
                       ...)
{
    FAK_FORMATTED(text, format);
    const struct node *table = settings->source, *value = node_get(table, key);
    const struct node *place = value ? value : table;
    mistake(settings->mistakes, place ? place->at : (struct place){0}, "[kubernetes]: %s", text);
}

static void check(const struct launch_settings *settings)
{
    for (const char *const *key = FAK_LIST("mounts", "node_selector", "labels", "annotations");
         *key; key++)
        EACH_NODE (value, node_get(settings->source, *key))
            if (value->key && value->kind != NODE_TEXT && value->kind != NODE_UNKNOWN)
                kubernetes_refuse(settings, *key,
                                  "\"%s\" in \"%s\" must be text; put values, and keys that have "
                                  "dots, in quotes",
                                  value->key, *key);
}

bool kubernetes_finds_pods(const struct plan *plan)
{
    PLAN_EACH (arm, plan->arms)
        FAK_EACH (entry, fak_json_get(arm->stored, "metrics_urls"))
            if (pages_are_of_pods(entry->valuestring))
                return true;
    return false;
}

static void check_secrets(const struct submission *submission)
{
    const struct launch_settings *settings = submission->settings;
    FAK_EACH (flag, submission->secret_flags) {
        const char *setting = flag->child->next->valuestring;
        kubernetes_refuse(settings, "secrets",
                          "--set would show the secret \"%.*s\" in the Job; give that variable an "
                          "\"env\", and name a Secret with that key in \"secrets\"",
                          (int)strcspn(setting, "="), setting);
    }
    FAK_EACH (variable, submission->secret_environment)
        if (!fak_json_first(fak_json_get(settings->values, "secrets")))
            kubernetes_refuse(settings, "secrets",
                              "the run needs $%s, and no secret leaves this machine; name a Secret "
                              "with that key in \"secrets\"",
                              variable->string);
    FAK_AUTO_JSON cJSON *shown =
        fak_json("[%p, %p]", fak_json_clone(settings->values), fak_json_clone(submission->flags));
    FAK_AUTO_TEXT struct fak_text text = {0};
    fak_json_write(&text, shown);
    if (secrets_mask(&text, SECRET_IN_DATA))
        kubernetes_refuse(settings, "secrets",
                          "a value of this table or of --set holds a secret, which the Job would "
                          "show; take it from a Secret that \"secrets\" names");
}

/* With --only, a variable that no selected rung uses may have been left unset. */
static bool is_unknown(const struct node *value)
{
    EACH_NODE (part, value)
        if (is_unknown(part))
            return true;
    return value->kind == NODE_UNKNOWN;
}

static void check_job(const struct submission *submission)
{
    const struct launch_settings *settings = submission->settings;
    if (fak_is_empty(fak_json_text(settings->values, "image")))
        kubernetes_refuse(settings, "image",
                          "a Job needs \"image\"; build one from tools/image/Containerfile");
    EACH_NODE (value, settings->source)
        if (is_unknown(value))
            kubernetes_refuse(settings, value->key,
                              "\"%s\" rests on a variable that is not set; pass it with --set",
                              value->key);
    for (const char *const *key = FAK_LIST("storage", "storage_class"); *key; key++)
        if (*fak_json_words(settings->values, "claim") && *fak_json_words(settings->values, *key))
            kubernetes_refuse(settings, *key,
                              "\"%s\" is for a new claim, and \"claim\" names one that exists; "
                              "give only one of them",
                              *key);
    PLAN_EACH (service, submission->plan->services)
        if (service->nodes)
            kubernetes_refuse(settings, "",
                              "service \"%s\" has \"nodes\", and a Job is one pod; deploy it "
                              "yourself and give an arm its url, or submit --on slurm",
                              service->name);
    check_secrets(submission);
    AUTO_CARGO struct cargo cargo;
    FAK_AUTO char *error = NULL;
    if (!cargo_load(&cargo, submission, &error))
        kubernetes_refuse(settings, "files", "%s", error);
}

const struct launcher kubernetes_launcher = {
    .name = "kubernetes",
    .keys = kubernetes_keys,
    .check = check,
    .check_job = check_job,
    .submit = kubernetes_submit,
    .is_remote = true,
};
