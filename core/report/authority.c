/* The list of quotable figures. Each entry stands alone, so that it can be copied into a
 * project's own authority file, where `fakrun claims` reads it. */
#include <ctype.h>

#include "core/base/index.h"
#include "core/report/report.h"
#include "fakrun/digest.h"
#include "fakrun/display.h"

struct draft {
    struct fak_text out;
    const struct record *record; /* with its repeats pooled */
    const char *command;
    const char *pooled_hash; /* of POOLED_FILE */
    struct index anchors;
};

/* A heading of these letters is its own anchor in every Markdown renderer. */
static char *anchor_for(struct index *taken, const char *rung, const char *title)
{
    FAK_AUTO char *name = fak_format("%s %s", rung, title);
    FAK_AUTO_TEXT struct fak_text slug = {0};
    for (const char *at = name; *at; at++) {
        bool after_word = at > name && isalnum((unsigned char)at[-1]);
        if (isalnum((unsigned char)*at))
            fak_text_printf(&slug, "%s%c", slug.size && !after_word ? "-" : "",
                            tolower((unsigned char)*at));
    }
    char *anchor = fak_copy(fak_or(slug.bytes, "figure"));
    for (int copy = 2; index_get(taken, anchor); copy++) {
        free(anchor);
        anchor = fak_format("%s-%d", fak_or(slug.bytes, "figure"), copy);
    }
    index_add(taken, anchor, fak_json("true"));
    return anchor;
}

static char *command_for(const struct record *record)
{
    const cJSON *manifest = fak_json_get(record->run, "manifest");
    struct fak_text command = {0};
    fak_text_put(&command, "fakrun run ");
    fak_put_shell(&command, fak_json_words(manifest, "path"));
    FAK_EACH (profile, fak_json_get(manifest, "profiles")) {
        fak_text_put(&command, " --profile ");
        fak_put_shell(&command, fak_or(profile->valuestring, ""));
    }
    for (const char *const *source = FAK_LIST("environment", "settings"); *source; source++) {
        FAK_EACH (value, fak_json_get(manifest, *source)) {
            FAK_AUTO char *setting =
                fak_format("%s=%s", fak_or(value->string, ""), fak_or(value->valuestring, ""));
            fak_text_put(&command, " --set ");
            fak_put_shell(&command, setting);
        }
    }
    FAK_EACH (values, fak_json_get(manifest, "matrix")) {
        FAK_AUTO char *flag =
            fak_format("%s=%s", fak_or(values->string, ""), fak_or(values->valuestring, ""));
        fak_text_put(&command, " --matrix ");
        fak_put_shell(&command, flag);
    }
    if (fak_json_get(manifest, "repeats"))
        fak_text_printf(&command, " --repeats %s", fak_figure_of(manifest, "repeats").text);
    return fak_text_take(&command);
}

static void put_field(struct fak_text *out, const char *label, const char *text)
{
    fak_text_printf(out, "- %s: ", label);
    fak_put_markdown(out, text);
    fak_text_put(out, "\n");
}

/* Its fence is longer than any run of backticks in it. */
static void put_code_field(struct fak_text *out, const char *label, const char *code)
{
    FAK_AUTO_TEXT struct fak_text fence = {0};
    do
        fak_text_put(&fence, "`");
    while (strstr(code, fence.bytes));
    fak_text_printf(out, "- %s: %s", label, fence.bytes);
    fak_put_plain(out, code);
    fak_text_printf(out, "%s\n", fence.bytes);
}

static char *failure_caveat(const struct record *record, const char *rung)
{
    FAK_AUTO_JSON cJSON *failed = record_failed_units(record, rung);
    FAK_AUTO char *units = fak_json_join(failed, ", ");
    return failed ? fak_format("its rung failed in %s, which this figure is not from", units)
                  : NULL;
}

static void put_entries(struct draft *draft, const cJSON *result)
{
    struct fak_text *out = &draft->out;
    const struct record *record = draft->record;
    bool is_pooled = fak_json_get(result, "runs") != NULL;
    FAK_AUTO char *combination = matrix_text(fak_json_get(result, "matrix"));
    FAK_AUTO char *failure = failure_caveat(record, result->string);
    FAK_AUTO char *text = fak_json_pretty(result);
    FAK_AUTO char *artifact = fak_format("%s/result.json", result->string);
    struct fak_digest digest = fak_digest(text, strlen(text));
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        if (cJSON_IsFalse(fak_json_get(metric, "quotable")) || !fak_json_get(metric, "value") ||
            !metric_is_sound(record, result->string, metric))
            continue;
        FAK_AUTO char *title = fak_metric_title(metric);
        FAK_AUTO char *reading = fak_metric_reading(metric);
        FAK_AUTO char *anchor = anchor_for(&draft->anchors, result->string, title);
        fak_text_printf(out, "\n### %s\n\n", anchor);
        put_field(out, "Figure", title);
        if (*combination)
            put_field(out, "Combination", combination);
        put_field(out, "Value", reading);
        if (is_pooled)
            put_field(out, "Repeats", fak_figure_of(metric, "n").text);
        put_field(out, "Evidence", evidence_of(metric, result));
        FAK_EACH (caveat, fak_json_get(result, "caveats"))
            put_field(out, "Caveat", fak_json_words(caveat, "text"));
        if (failure)
            put_field(out, "Caveat", failure);
        if (fak_json_get(metric, "needs_longer"))
            put_field(out, "Caveat",
                      "The run is too short for an interval, so another may differ widely");
        put_field(out, "Run", fak_json_words(result, "run_id"));
        if (is_pooled)
            put_code_field(out, "Rung", result->string);
        put_code_field(out, "Artifact", is_pooled ? POOLED_FILE : artifact);
        put_code_field(out, "SHA-256", is_pooled ? draft->pooled_hash : digest.hex);
        put_code_field(out, "Reproduce", draft->command);
    }
}

/* Whoever quotes a figure must also see what limits it, and what did not pass beside it. */
static void put_rung(struct draft *draft, const cJSON *result, bool is_spoiled)
{
    struct fak_text *out = &draft->out;
    const struct record *record = draft->record;
    fak_markdown_heading(out, 2, "%s: %s", result->string, fak_json_words(result, "status"));
    if (!record_has_sound_figures(record, result->string)) {
        fak_markdown_paragraph(out, "This %s supports no figure: %s",
                               fak_json_get(result, "matrix") ? "combination" : "optional rung",
                               fak_json_words(result, "reason"));
        return;
    }
    if (is_spoiled) {
        fak_markdown_paragraph(out, "This supports no figure: " SPOILED_TEXT ".");
        return;
    }
    fak_markdown_paragraph(out, "Attempts: %g.", fak_json_number(result, "attempts", 1));
    FAK_EACH (check, fak_json_get(result, "checks"))
        if (!fak_json_true(check, "ok"))
            fak_markdown_paragraph(out, "Failed: %s: %s", fak_json_words(check, "id"),
                                   fak_json_words(check, "detail"));
    FAK_EACH (note, fak_json_get(result, "notes"))
        fak_markdown_paragraph(out, "Note: %s", fak_or(note->valuestring, ""));
    put_entries(draft, result);
}

char *authority_draft(const struct record *record, const cJSON *final_check)
{
    if (!gate_allows_quoting(final_check))
        return NULL;
    AUTO_RECORD struct record storage = {0};
    FAK_AUTO char *command = command_for(record);
    FAK_AUTO char *pooled = pooled_json(record, final_check);
    struct fak_digest digest = fak_digest(fak_or(pooled, ""), strlen(fak_or(pooled, "")));
    struct draft draft = {{0}, record_pooled(record, &storage), command, digest.hex};
    struct fak_text *out = &draft.out;
    fak_markdown_heading(out, 1, "Benchmark authority (draft): %s",
                         fak_json_words(final_check, "name"));
    fak_text_put(
        out, "\nThe figures that this run supports, each with its 95% interval where it has "
             "one. Link a quoted number to its entry's heading, and `fakrun claims` checks it.\n");
    if (!fak_json_true(final_check, "result_claim_allowed"))
        fak_markdown_paragraph(out, "The run is %s: %s. No figure of a failed part is listed.",
                               fak_json_words(final_check, "status"),
                               fak_json_words(final_check, "reason"));
    markdown_preamble(out, final_check);
    FAK_EACH (result, draft.record->results)
        put_rung(&draft, result, gate_is_spoiled(record, result->string));
    index_free(&draft.anchors);
    return fak_text_take(out);
}
