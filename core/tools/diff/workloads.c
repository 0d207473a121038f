/* Whether the runs asked the same of what they measured. Each plugin says which options decide. */
#include "core/options/keys.h"
#include "core/tools/diff/diff.h"
#include "fakrun/query.h"

/* An empty list or table asks for nothing, as an unset option does. */
static const cJSON *given_value(const struct plan_rung *rung, const char *option)
{
    const cJSON *value = fak_json_get(rung->options, option);
    return (cJSON_IsArray(value) || cJSON_IsObject(value)) && !value->child ? NULL : value;
}

/* What prepare chose for an unset option: the pin of its name, or that pin's "kind". */
static const cJSON *chosen_value(const struct plan_rung *rung, const struct fak_option *option)
{
    const cJSON *pin = fak_json_get(fak_json_get(rung->stored, "pins"), option->name);
    return cJSON_IsObject(pin) && option->type != FAK_TABLE ? fak_json_get(pin, "kind") : pin;
}

struct setting {
    const cJSON *value; /* NULL for none */
    const cJSON *given; /* NULL when it is unset */
    bool is_unknown;    /* a file of a rung that never started has no hash */
};

static struct setting setting_of(const struct record *record, const char *id,
                                 const struct fak_option *option, const cJSON *presets)
{
    const struct plan_rung *rung = plan_rung(&record->plan, id);
    const cJSON *given = given_value(rung, option->name);
    if (option->type == FAK_FILE && !fak_is_among(cJSON_GetStringValue(given), option->builtins) &&
        (given || !option->builtins)) {
        const cJSON *inputs = fak_json_get(fak_json_get(record->seals, id), "inputs");
        const cJSON *hashes = given ? fak_json_get(inputs, option->name) : NULL;
        return (struct setting){hashes, given, given && !hashes};
    }
    given = given ? given : fak_json_get(presets, option->name);
    return (struct setting){given ? given : chosen_value(rung, option), given};
}

static bool settings_differ(struct setting a, struct setting b)
{
    bool both_unset = !a.given && !b.given;
    if (a.is_unknown || b.is_unknown || (both_unset && !(a.value && b.value)))
        return false;
    return !fak_json_equal(a.value, b.value);
}

/* Two files may have one path, so their hashes are shown too. */
static cJSON *shown(struct setting setting, const struct fak_option *option)
{
    if (option->type != FAK_FILE || !cJSON_IsArray(setting.value))
        return fak_json_clone(setting.value);
    FAK_AUTO char *paths = fak_json_spell(setting.given);
    FAK_AUTO_TEXT struct fak_text hashes = {0};
    FAK_EACH (hash, setting.value)
        fak_text_item(&hashes, ", ", "%.12s", fak_or(hash->valuestring, "none"));
    FAK_AUTO char *text = fak_format("%s (SHA-256 %s)", paths, fak_text_string(&hashes));
    return fak_json("%s", text);
}

static void add_difference(cJSON *differences, const char *rung, const char *option,
                           cJSON *baseline, cJSON *candidate)
{
    FAK_AUTO_JSON cJSON *difference = fak_json(
        "{rung: %s, option: %s, baseline: %p, candidate: %p}", rung, option, baseline, candidate);
    FAK_EACH (known, differences)
        if (fak_json_equal(known, difference))
            return;
    fak_json_push(differences, FAK_TAKE(difference));
}

static void compare_options(cJSON *differences, const char *rung, const struct fak_option *options,
                            const struct record *baseline, const struct record *candidate)
{
    FAK_AUTO_JSON cJSON *presets = keys_presets(options);
    for (const struct fak_option *option = options; option->name; option++) {
        struct setting then = setting_of(baseline, rung, option, presets);
        struct setting now = setting_of(candidate, rung, option, presets);
        if (option->shapes_workload && settings_differ(then, now))
            add_difference(differences, rung, option->name, shown(then, option),
                           shown(now, option));
    }
}

/* The keys of a rung's first arm that change what the server is asked to do. */
static cJSON *request_form(const struct plan_rung *rung)
{
    const struct plan_arm *arm = *rung->arms;
    const cJSON *keys = arm ? arm->stored : NULL;
    return fak_json("{protocol: %s, forces_length: %i}",
                    fak_or(fak_json_text(keys, "protocol"), fak_protocol_of(NULL)->name),
                    !fak_json_lists(fak_json_get(keys, "omit"), FAK_FORCING_FIELD));
}

static void compare_arms(cJSON *differences, const struct plan_rung *earlier,
                         const struct plan_rung *rung)
{
    FAK_AUTO_JSON cJSON *then = request_form(earlier);
    FAK_AUTO_JSON cJSON *now = request_form(rung);
    FAK_EACH (value, *earlier->arms && *rung->arms ? now : NULL)
        if (!fak_json_equal(value, fak_json_get(then, value->string)))
            add_difference(differences, rung->id, value->string,
                           fak_json_clone(fak_json_get(then, value->string)),
                           fak_json_clone(value));
}

cJSON *workload_differences(const struct runs *runs, struct catalog *catalog)
{
    cJSON *differences = fak_json("[]");
    const struct record *candidate = runs->records[runs->baselines];
    PLAN_EACH (rung, candidate->plan.rungs) {
        const struct plugin *plugin = catalog_load(catalog, rung->plugin);
        for (size_t i = 0; i < runs->baselines; i++) {
            const struct plan_rung *earlier = plan_rung(&runs->records[i]->plan, rung->id);
            if (earlier)
                compare_arms(differences, earlier, rung);
            if (earlier && !fak_equal(earlier->plugin, rung->plugin))
                add_difference(differences, rung->id, "plugin", fak_json("%s", earlier->plugin),
                               fak_json("%s", rung->plugin));
            else if (earlier && plugin && plugin->options)
                compare_options(differences, rung->id, plugin->options, runs->records[i],
                                candidate);
        }
    }
    return differences;
}

char *workload_difference_text(const cJSON *difference)
{
    const cJSON *then = fak_json_get(difference, "baseline");
    const cJSON *now = fak_json_get(difference, "candidate");
    FAK_AUTO char *baseline = then ? fak_json_spell(then) : fak_copy("unset");
    FAK_AUTO char *candidate = now ? fak_json_spell(now) : fak_copy("unset");
    return fak_format("%s is %s in a baseline and %s in the candidate",
                      fak_json_words(difference, "option"), baseline, candidate);
}
