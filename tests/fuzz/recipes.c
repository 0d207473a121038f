/* A recipe or a master file is refused with a reason; and one that lints can be planned. */
#include "plugins/llmd/llmd.h"
#include "tests/fuzz/fuzz.h"

/* libfyaml 0.7 loses a buffer of its own when it refuses a long scalar. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:libfyaml";
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    const char *path = path_holding(bytes, size);
    FAK_AUTO_JSON cJSON *settings = fak_json("{model: 'm'}");
    fak_json_set(settings, "prefill-nodes", fak_json("%zu", 1 + size % 2));
    FAK_AUTO char *error = NULL;
    AUTO_DEPLOYMENT struct deployment deployment = {settings};
    bool loaded = deployment_load(&deployment, path, settings, &error);
    HOLDS(loaded == !error);
    if (loaded) {
        FAK_AUTO_JSON cJSON *findings = lint(&deployment);
        FAK_AUTO_JSON cJSON *plan = plan_on_paper(&deployment, &error);
        HOLDS(plan || (error && lint_blocker(findings, false)));
    }
    FAK_AUTO char *problem = NULL;
    AUTO_DEPLOYMENT struct deployment imported = {settings};
    loaded = master_load(&imported, path, NULL, &problem);
    HOLDS(loaded == !problem);
    return 0;
}
