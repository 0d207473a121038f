#include "core/record/record.h"
#include "fakrun/digest.h"
#include "fakrun/display.h"

static const char *field(const cJSON *object, const char *key)
{
    return fak_or(fak_json_text(object, key), "");
}

static void put_identity(struct fak_text *out, const struct record *record)
{
    fak_markdown_table(out, FAK_LIST("Item", "Value"));
    fak_markdown_row(out, FAK_LIST("run", field(record->run, "run_id")));
    fak_markdown_row(out, FAK_LIST("started", field(record->run, "started_at")));
    const cJSON *identity = fak_json_get(record_pins(record), "identity");
    FAK_EACH (arm, fak_json_get(record->run, "observed")) {
        FAK_AUTO char *label = fak_format("model at arm %s", fak_or(arm->string, ""));
        fak_markdown_row(out, FAK_LIST(label, field(arm, "model")));
    }
    FAK_EACH (item, cJSON_IsObject(identity) ? identity : NULL) {
        FAK_AUTO char *value = fak_json_spell(item);
        fak_markdown_row(out, FAK_LIST(item->string, value));
    }
}

static char *final_check_markdown(const struct record *record, const cJSON *final_check)
{
    struct fak_text out = {0};
    fak_markdown_heading(&out, 1, "%s: %s", field(final_check, "name"),
                         field(final_check, "status"));
    fak_markdown_paragraph(&out, "Why: %s.", field(final_check, "reason"));
    put_identity(&out, record);
    FAK_EACH (arm, fak_json_get(final_check, "left_out_arms"))
        fak_markdown_paragraph(&out, "Arm \"%s\" was left out: %s.", fak_or(arm->string, ""),
                               fak_or(arm->valuestring, ""));
    fak_markdown_table(&out, FAK_LIST("Rung", "Required", "Status", "Evidence"));
    FAK_EACH (rung, fak_json_get(final_check, "rungs"))
        fak_markdown_row(&out, FAK_LIST(field(rung, "rung"),
                                        fak_json_true(rung, "required") ? "yes" : "no",
                                        field(rung, "status"), field(rung, "evidence")));
    FAK_EACH (result, record->results) {
        fak_markdown_heading(&out, 2, "%s", result->string);
        fak_markdown_result(&out, result, 3);
    }
    return fak_text_take(&out);
}

static void put_figures(struct fak_text *out, const cJSON *result)
{
    FAK_AUTO char *text = fak_json_pretty(result);
    fak_markdown_paragraph(out, "Artifact: %s/result.json, SHA-256 %s.", result->string,
                           fak_digest(text, strlen(text)).hex);
    fak_markdown_table(out, FAK_LIST("Figure", "Value [95% interval]", "Evidence"));
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        FAK_AUTO char *title = fak_metric_title(metric);
        FAK_AUTO char *reading = fak_metric_reading(metric);
        if (!cJSON_IsFalse(fak_json_get(metric, "quotable")))
            fak_markdown_row(
                out, FAK_LIST(title, reading,
                              fak_or(field(metric, "evidence"), field(result, "evidence"))));
    }
}

/* Whoever quotes a figure must also see what limits it, and what did not pass beside it. */
static void put_quotable(struct fak_text *out, const cJSON *result)
{
    fak_markdown_heading(out, 2, "%s: %s", result->string, field(result, "status"));
    if (!fak_equal(field(result, "status"), "PASS")) {
        fak_markdown_paragraph(out, "This optional rung supports no figure: %s",
                               field(result, "reason"));
        return;
    }
    if (fak_json_first(fak_json_get(result, "metrics")))
        put_figures(out, result);
    FAK_EACH (note, fak_json_get(result, "notes"))
        fak_markdown_paragraph(out, "Note: %s", fak_or(note->valuestring, ""));
}

static char *authority_draft(const struct record *record, const cJSON *final_check)
{
    struct fak_text out = {0};
    fak_markdown_heading(&out, 1, "Benchmark authority (draft): %s", field(final_check, "name"));
    fak_text_put(&out, "\nThe figures that this run supports. `fakrun verify` on its folder "
                       "recomputes each from the raw evidence.\n");
    put_identity(&out, record);
    FAK_EACH (result, record->results)
        put_quotable(&out, result);
    return fak_text_take(&out);
}

static void add_file(cJSON *files, const char *name, char *text)
{
    fak_json_set(files, name, fak_json("%s", text));
    free(text);
}

cJSON *gate_files(const struct record *record, const cJSON *final_check)
{
    cJSON *files = fak_json("{}");
    add_file(files, FINAL_CHECK_FILE, fak_json_pretty(final_check));
    add_file(files, "FINAL-CHECK.md", final_check_markdown(record, final_check));
    if (fak_json_true(final_check, "result_claim_allowed"))
        add_file(files, "BENCHMARK-AUTHORITY-DRAFT.md", authority_draft(record, final_check));
    return files;
}
