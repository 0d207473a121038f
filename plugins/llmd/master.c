/* An entry of InferenceX's master config: the model, the image, and a topology for each arm. */
#include <math.h>

#include "plugins/llmd/llmd.h"

static const char *setting_text(const cJSON *stated, const char *name)
{
    FAK_EACH (setting, fak_json_get(stated, "additional-settings"))
        if (fak_starts_with(setting->valuestring, name) &&
            setting->valuestring[strlen(name)] == '=')
            return setting->valuestring + strlen(name) + 1;
    return NULL;
}

double setting_in(const cJSON *stated, const char *name, double fallback)
{
    const char *text = setting_text(stated, name);
    return !text || fak_parse_number(text, &fallback) ? fallback : NAN;
}

static cJSON *concurrency_of(const cJSON *keys)
{
    const double most = 1e6;
    cJSON *points = fak_json("[]");
    double number, end = number_in(keys, "conc-end", 0);
    FAK_EACH (point, fak_json_get(keys, "conc-list"))
        if (fak_parse_number(point->valuestring, &number))
            fak_json_push(points, fak_json("%g", number));
    number = number_in(keys, "conc-start", 0);
    while (number >= 1 && number <= end && end <= most) {
        fak_json_push(points, fak_json("%g", number));
        number = number < end && 2 * number > end ? end : 2 * number;
    }
    return points;
}

static cJSON *arm_of(const char *scenario, const cJSON *variant, const cJSON *keys)
{
    const char *speculation = fak_or(fak_json_text(keys, "spec-decoding"), "none");
    const char *recipe = setting_text(fak_json_get(keys, "prefill"), "CONFIG_FILE");
    return fak_json("{scenario: %s, spec_decoding: %s, speculates: %i, concurrency: %p, "
                    "recipe: %s, keys: %p, lengths: %p}",
                    scenario, speculation, !fak_equal(speculation, "none"), concurrency_of(keys),
                    recipe ? recipe : setting_text(fak_json_get(keys, "decode"), "CONFIG_FILE"),
                    fak_json_clone(keys), fak_json_pick(variant, FAK_LIST("isl", "osl")));
}

bool master_load(struct deployment *deployment, const char *path, const char *name, char **error)
{
    if (!source_read(&deployment->master, path, error))
        return false;
    struct fak_guess guess = {.typed = fak_or(name, "")};
    size_t found = 0;
    FAK_EACH (entry, deployment->master.root) {
        if (!fak_starts_with(fak_json_text(entry, "framework"), "llmd"))
            continue;
        fak_guess_consider(&guess, entry->string);
        if (!name || fak_equal(entry->string, name)) {
            deployment->entry = entry;
            found++;
        }
    }
    FAK_AUTO char *advice = fak_guess_advice(&guess, "it has none whose framework is llmd-vllm");
    if (found != 1)
        return fak_fail(error, "%s:1: name one of its entries with --entry; %s", path, advice);
    deployment->arms = fak_json("[]");
    FAK_EACH (scenario, fak_json_get(deployment->entry, "scenarios"))
        FAK_EACH (variant, scenario)
            FAK_EACH (keys, fak_json_get(variant, "search-space"))
                fak_json_push(deployment->arms, arm_of(scenario->string, variant, keys));
    return deployment->arms->child ||
           fak_fail(error, "%s:%d: this entry has no scenario with a search-space", path,
                    line_of(deployment->entry));
}

char *path_beside(const char *file, const char *name)
{
    const char *slash = *name == '/' ? NULL : strrchr(file, '/');
    return fak_format("%.*s%s", slash ? (int)(slash - file) + 1 : 0, file, name);
}
