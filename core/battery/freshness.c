#include "core/battery/battery.h"
#include "fakrun/digest.h"

static const char *meaning_of(const char *mismatch)
{
    if (fak_equal(mismatch, "options"))
        return "its options changed";
    if (fak_equal(mismatch, "pins_sha256"))
        return "the identity, or its pins, arms or services changed";
    return fak_equal(mismatch, "dependencies") ? "a rung that it needs was set aside"
                                               : "it is from another run";
}

/* An input of a rung that is not to run may lie on another machine. */
static char *changed_input(const struct battery *battery, const struct plan_rung *rung,
                           const cJSON *seal, const cJSON *files)
{
    AUTO_FAILURE struct failure failure = {0};
    FAK_AUTO_JSON cJSON *paths = battery_inputs(battery, rung);
    FAK_AUTO_JSON cJSON *inputs = inputs_hash(paths, &failure);
    FAK_EACH (hashes, inputs)
        if (!input_is_unchanged(hashes, seal, files) &&
            (battery_selects(battery, rung) || !cJSON_IsNull(hashes->child)))
            return fak_format("the file that \"%s\" names changed", hashes->string);
    return NULL;
}

char *why_stale(const struct battery *battery, const struct plan_rung *rung, const cJSON *seal,
                const cJSON *files)
{
    FAK_AUTO_JSON cJSON *mismatches = seal_mismatches(&battery->record, rung, seal);
    if (mismatches->child)
        return fak_copy(meaning_of(mismatches->child->valuestring));
    struct fak_digest library = {""};
    fak_digest_file(battery_plugin(battery, rung)->path, &library, NULL);
    if (battery_selects(battery, rung) &&
        !fak_equal(library.hex, fak_json_text(fak_json_get(seal, "plugin"), "sha256")))
        return fak_copy("its plugin changed");
    return fak_json_true(seal, "measured") ? changed_input(battery, rung, seal, files) : NULL;
}

bool units_are_stale(const struct battery *battery, const struct plan_rung *rung, const cJSON *seal,
                     const cJSON *files)
{
    FAK_AUTO_JSON cJSON *stored = fak_json_clone(rung->stored);
    cJSON *options = fak_json_edit(stored, "options");
    struct plan_rung as_then = *rung;
    as_then.stored = stored;
    as_then.options = options;
    for (const struct fak_option *row = battery_plugin(battery, rung)->options; row && row->name;
         row++) {
        const cJSON *then = fak_json_get(fak_json_get(seal, "options"), row->name);
        if (row->spares_units && then && fak_json_get(options, row->name))
            fak_json_set(options, row->name, fak_json_clone(then));
    }
    FAK_AUTO char *reason = why_stale(battery, &as_then, seal, files);
    return reason != NULL;
}
