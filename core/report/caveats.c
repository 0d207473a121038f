/* What every form of report says beside its figures. */
#include "core/report/report.h"
#include "fakrun/display.h"

static void add_failed_units(cJSON *caveats, const cJSON *rung, bool may_quote)
{
    FAK_AUTO char *units = fak_json_join(fak_json_get(rung, "failed_units"), ", ");
    if (*units)
        fak_json_push_format(
            caveats, "In \"%s\", only %s failed, so the figures of the rest may be %s",
            fak_json_words(rung, "rung"), units, may_quote ? "compared and quoted" : "compared");
}

cJSON *caveats_of(const cJSON *final_check)
{
    cJSON *caveats = fak_json("[]");
    FAK_EACH (rung, fak_json_get(final_check, "rungs")) {
        const char *id = fak_json_words(rung, "rung"), *status = fak_json_words(rung, "status");
        if (!fak_json_true(rung, "required") && status_of(rung) != STATUS_PASS)
            fak_json_push_format(caveats, "The optional rung \"%s\" did not pass: it is %s", id,
                                 status);
        add_failed_units(caveats, rung, gate_allows_quoting(final_check));
        FAK_EACH (waiver, fak_json_get(rung, "waivers"))
            fak_json_push_format(caveats, "In \"%s\", the check %s was waived: %s", id,
                                 fak_json_words(waiver, "id"), fak_json_words(waiver, "detail"));
    }
    FAK_EACH (arm, fak_json_get(final_check, "left_out_arms"))
        fak_json_push_format(caveats, "Arm \"%s\" was left out: %s", fak_or(arm->string, ""),
                             fak_or(arm->valuestring, ""));
    if (fak_json_number(final_check, "attempts", 1) > 1)
        fak_json_push_format(caveats, "This run took %g attempts",
                             fak_json_number(final_check, "attempts", 1));
    FAK_EACH (entry, fak_json_get(final_check, "superseded"))
        fak_json_push_format(caveats, "An attempt at \"%s\" (%s) was set aside in %s, because %s",
                             fak_json_words(entry, "rung"), fak_json_words(entry, "status"),
                             fak_json_words(entry, "folder"), fak_json_words(entry, "why"));
    if (fak_json_true(final_check, "public"))
        fak_json_push_format(caveats,
                             "This is a public copy: prompts, replies, logs, host names, paths and "
                             "superseded evidence are withheld");
    if (fak_json_true(final_check, "corrected"))
        fak_json_push_format(caveats, "Its figures were computed again by a later fakrun, and some "
                                      "differ from those that the run first reported");
    return caveats;
}

/* Where fakrun itself ran. A resumed run may have moved, and then each machine names its rungs. */
static void add_machines(cJSON *rows, const cJSON *final_check)
{
    FAK_AUTO_JSON cJSON *machines = fak_json("{}");
    FAK_EACH (rung, fak_json_get(final_check, "rungs")) {
        const cJSON *hardware = fak_json_get(rung, "hardware");
        FAK_AUTO char *name = fak_format("%s, %g cores", fak_json_words(hardware, "cpu"),
                                         fak_json_number(hardware, "cores", 0));
        if (hardware && !fak_json_get(machines, name))
            fak_json_set(machines, name, fak_json("[]"));
        fak_json_push_unique(fak_json_edit(machines, name),
                             hardware ? fak_json_text(rung, "rung") : NULL);
    }
    FAK_EACH (machine, machines) {
        FAK_AUTO char *rungs = fak_json_join(machines->child->next ? machine : NULL, ", ");
        fak_json_push(rows, fak_json("['machine', %s, %s]", machine->string, rungs));
    }
}

cJSON *particulars_of(const cJSON *final_check)
{
    cJSON *rows = fak_json("[]");
    FAK_EACH (field, fak_json_get(final_check, "identity_basis")) {
        const char *said = fak_json_text(field, "server_says");
        FAK_AUTO char *remark = fak_format("%s%s%s", fak_json_words(field, "basis"),
                                           said ? "; the server says " : "", fak_or(said, ""));
        fak_json_push(
            rows, fak_json("[%s, %s, %s]", field->string, fak_json_words(field, "value"), remark));
    }
    add_machines(rows, final_check);
    fak_json_push(rows, fak_json("['run', %s, '']", fak_json_words(final_check, "run_id")));
    fak_json_push(rows, fak_json("['started', %s, '']", fak_json_words(final_check, "started_at")));
    fak_json_push(rows,
                  fak_json("['finished', %s, '']", fak_json_words(final_check, "finished_at")));
    fak_json_push(rows, fak_json("['attempts', %s, '']",
                                 fak_figure(fak_json_number(final_check, "attempts", 1)).text));
    return rows;
}

cJSON *result_to_show(const struct record *record, const char *rung)
{
    cJSON *result = fak_json_clone(fak_json_get(record->results, rung));
    FAK_EACH (metric, record_failed_in_part(record, rung) ? fak_json_get(result, "metrics") : NULL)
        if (cJSON_IsObject(metric) && !metric_is_sound(record, rung, metric))
            fak_json_set((cJSON *)metric, "quotable", fak_json("false"));
    if (!record_has_sound_figures(record, rung))
        withhold_met_slo(result);
    if (result)
        fak_json_set(result, "has_sound_figures",
                     fak_json("%i", record_has_sound_figures(record, rung)));
    return result;
}

const char *evidence_of(const cJSON *item, const cJSON *result)
{
    return fak_or(fak_json_text(item, "evidence"), fak_json_words(result, "evidence"));
}
