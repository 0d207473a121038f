#include "core/record/record.h"
#include "fakrun/digest.h"
#include "fakrun/flags.h"

enum {
    MOST_INSTANCES_NAMED = 6
};

static bool is_simulated(const cJSON *result)
{
    bool simulated = fak_equal(fak_json_text(result, "evidence"), "simulated");
    FAK_EACH (metric, fak_json_get(result, "metrics"))
        simulated |= fak_equal(fak_json_text(metric, "evidence"), "simulated");
    return simulated;
}

/* An optional rung that failed in part does not count, since that could make the run COMPLETE. */
static bool is_reported(const struct record *record, const char *name)
{
    PLAN_EACH (rung, record->plan.rungs)
        FAK_EACH (metric, fak_json_get(fak_json_get(record->results, rung->id), "metrics"))
            if (fak_equal(fak_json_text(metric, "name"), name) && fak_json_get(metric, "value") &&
                (rung->required ? metric_is_sound(record, rung->id, metric)
                                : record_passed(record, rung->id)))
                return true;
    return false;
}

static cJSON *missing_metrics(const struct record *record)
{
    cJSON *missing = fak_json("[]");
    PLAN_EACH (rung, record->plan.rungs)
        FAK_EACH (name, rung->metrics_required)
            if (!is_reported(record, name->valuestring))
                fak_json_push_unique(missing, name->valuestring);
    return missing;
}

static char *some_of(const struct record *record, const cJSON *ids)
{
    struct fak_text text = {0};
    size_t count = 0;
    FAK_EACH (id, ids)
        if (++count <= MOST_INSTANCES_NAMED || !record->plan.has_instances)
            fak_text_item(&text, ", ", "%s", id->valuestring);
    if (count > MOST_INSTANCES_NAMED && record->plan.has_instances)
        fak_text_printf(&text, " and %zu more", count - MOST_INSTANCES_NAMED);
    return fak_text_take(&text);
}

/* An optional rung can't fail a run, but one that touched a simulator still makes it a rehearsal.
 */
static const char *final_status(const struct record *record, const cJSON *missing, char **reason)
{
    FAK_AUTO_JSON cJSON *ids = fak_json("{failed: [], unfinished: [], simulated: []}");
    bool any_passed = false;
    PLAN_EACH (rung, record->plan.rungs) {
        const cJSON *result = fak_json_get(record->results, rung->id);
        enum status status = status_of(result);
        bool has_failed = status == STATUS_FAIL || status == STATUS_ERROR;
        any_passed |= status == STATUS_PASS;
        if (status != STATUS_PASS && rung->required)
            fak_json_push(fak_json_edit(ids, has_failed ? "failed" : "unfinished"),
                          fak_json("%s", rung->id));
        if (is_simulated(result))
            fak_json_push(fak_json_edit(ids, "simulated"), fak_json("%s", rung->id));
    }
    FAK_AUTO char *metrics = fak_json_join(missing, ", ");
    FAK_AUTO char *failed = some_of(record, fak_json_get(ids, "failed"));
    FAK_AUTO char *unfinished = some_of(record, fak_json_get(ids, "unfinished"));
    FAK_AUTO char *simulated = some_of(record, fak_json_get(ids, "simulated"));
    if (*failed) {
        *reason = fak_format("required rungs failed: %s", failed);
        return "FAILED";
    }
    if (*unfinished)
        *reason = fak_format("required rungs have no result: %s", unfinished);
    else if (*metrics)
        *reason = fak_format("no rung reports these required metrics: %s", metrics);
    else if (!any_passed)
        *reason = fak_copy("no rung passed");
    if (*reason)
        return "PENDING_MEASUREMENT";
    if (*simulated) {
        *reason = fak_format("simulated evidence in %s, so no figure may be quoted", simulated);
        return "REHEARSAL";
    }
    *reason = fak_copy("every required rung passed, and nothing was simulated");
    return "COMPLETE";
}

/* One combination that fails, as by running out of memory, does not spoil those that pass. */
static bool is_failed_combination(const struct record *record, const struct plan_rung *rung)
{
    enum status status = status_of(fak_json_get(record->results, rung->id));
    if (!rung->combination ||
        (status != STATUS_FAIL && status != STATUS_ERROR && status != STATUS_BLOCKED))
        return false;
    PLAN_EACH (other, record->plan.rungs)
        if (fak_equal(other->name, rung->name) && record_passed(record, other->id))
            return true;
    return false;
}

static bool fails_only_in_part(const struct record *record, const cJSON *missing)
{
    bool any = false;
    PLAN_EACH (rung, record->plan.rungs) {
        bool stands_in_the_way = rung->required && !record_passed(record, rung->id);
        if (is_simulated(fak_json_get(record->results, rung->id)) ||
            (stands_in_the_way && !record_failed_in_part(record, rung->id) &&
             !is_failed_combination(record, rung)))
            return false;
        any |= stands_in_the_way;
    }
    return any && !missing->child;
}

static cJSON *row_of(const struct record *record, const struct plan_rung *rung)
{
    const cJSON *result = fak_json_get(record->results, rung->id);
    const cJSON *seal = fak_json_get(record->seals, rung->id);
    const cJSON *hardware = fak_json_true(seal, "measured") ? fak_json_get(seal, "hardware") : NULL;
    return fak_json("{rung: %s, of?: %s, matrix?: %p, repeat?: %p, plugin: %s, "
                    "required: %i, needs: %p, status: %s, evidence: %s, "
                    "reason?: %s, failed_units?: %p, attempts: %g, waivers?: %p, hardware?: %p, "
                    "seal_digest: %s}",
                    rung->id, fak_json_text(rung->stored, "of"), fak_json_clone(rung->matrix),
                    fak_json_clone(fak_json_get(rung->stored, "repeat")), rung->plugin,
                    rung->required, fak_json_clone(fak_json_get(rung->stored, "needs")),
                    fak_json_text(result, "status"), fak_json_text(result, "evidence"),
                    fak_json_text(result, "reason"), record_failed_units(record, rung->id),
                    fak_json_number(seal, "attempts", 0),
                    fak_json_clone(fak_json_get(result, "waivers")), fak_json_clone(hardware),
                    fak_digest_json(seal).hex);
}

cJSON *gate_decide(const struct record *record)
{
    cJSON *rungs = fak_json("[]"), *missing = missing_metrics(record);
    PLAN_EACH (rung, record->plan.rungs)
        fak_json_push(rungs, row_of(record, rung));
    FAK_AUTO char *reason = NULL;
    const char *status = final_status(record, missing, &reason);
    const struct plan *plan = &record->plan;
    cJSON *final_check =
        fak_json("{format: %d, name: %s, run_id: %s, run_digest: %s, status: %s, reason: %s, "
                 "result_claim_allowed: %i, sound_figures_quotable?: %p, identity: %p, "
                 "identity_basis: %p, rungs: %p, missing_metrics: %p, left_out_arms: %p}",
                 RUN_FORMAT, plan->name, fak_json_text(record->run, "run_id"),
                 fak_digest_json(record->run).hex, status, reason, fak_equal(status, "COMPLETE"),
                 fails_only_in_part(record, missing) ? fak_json("true") : NULL,
                 fak_json_clone(plan->identity), identity_basis(record), rungs, missing,
                 fak_json_clone(plan->left_out_arms));
    FAK_AUTO_JSON cJSON *course =
        fak_json_pick(record->run, FAK_LIST("started_at", "finished_at", "attempts", "superseded"));
    fak_json_merge(final_check, course);
    fak_json_set(final_check, "public", fak_json("%i", record_is_public(record)));
    if (fak_json_get(fak_json_get(record->run, "public"), "corrected"))
        fak_json_set(final_check, "corrected", fak_json("true"));
    return final_check;
}

bool gate_allows_quoting(const cJSON *final_check)
{
    return fak_json_true(final_check, "result_claim_allowed") ||
           fak_json_true(final_check, "sound_figures_quotable");
}

static bool is_spoiled(const struct record *record, const struct plan_rung *rung)
{
    PLAN_EACH (other, rung->combination ? record->plan.rungs : NULL)
        if (other->required && fak_equal(other->combination, rung->combination) &&
            !fak_equal(other->name, rung->name) && !record_has_sound_figures(record, other->id))
            return true;
    PLAN_EACH (need, rung->combination ? NULL : rung->needs)
        if (is_spoiled(record, need) && record_has_sound_figures(record, need->id))
            return true;
    return false;
}

bool gate_is_spoiled(const struct record *record, const char *id)
{
    PLAN_EACH (rung, record->plan.has_instances ? record->plan.rungs : NULL)
        if (fak_equal(rung->pooled_id, id))
            return is_spoiled(record, rung);
    return false;
}

int gate_exit_code(const cJSON *final_check)
{
    const char *status = fak_json_text(final_check, "status");
    if (fak_equal(status, "COMPLETE") || fak_equal(status, "REHEARSAL"))
        return FAK_EXIT_OK;
    return fak_equal(status, "PENDING_MEASUREMENT") ? FAK_EXIT_PENDING : FAK_EXIT_FAILED;
}
