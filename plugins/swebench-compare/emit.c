#include <fakrun/display.h>

#include "compare.h"

static cJSON *settings_of(const struct fak_given *given)
{
    cJSON *settings = fak_json(
        "{fixture: %i, implicit_retries: 0, model_kwargs: {temperature: 0}, unsafe_patterns: %p}",
        given->flag("fixture"), pinned(given, "unsafe_patterns"));
    fak_option_overlay(given, "model_kwargs", fak_json_edit(settings, "model_kwargs"));
    for (const char *const *name = BUDGET_OPTIONS; *name; name++)
        fak_json_set(settings, *name, fak_json("%g", given->number(*name)));
    return settings;
}

static cJSON *heading_of(const struct fak_emit *host, const cJSON *result, const cJSON *preflight)
{
    const cJSON *identity = fak_json_get(result, "identity");
    return fak_json("{checkpoint: %s, served_name: %s, engine: %s, versions: %p, config: %p, "
                    "selection_instance_ids: %p}",
                    fak_json_text(identity, "checkpoint"),
                    fak_json_text(fak_json_first(fak_json_get(preflight, "arms")), "model"),
                    fak_json_text(identity, "engine"),
                    fak_json_clone(fak_json_get(preflight, "versions")), settings_of(host->given),
                    pinned(host->given, "selection"));
}

static void put_arms(struct fak_text *page, const cJSON *findings)
{
    fak_markdown_table(
        page, FAK_LIST("Arm", "Resolved", "Wilson 95%", "Tokens", "Tool calls", "Policy blocks"));
    FAK_EACH (arm, fak_json_get(findings, "arms")) {
        const cJSON *interval = fak_json_get(arm, "pass_rate_ci95");
        FAK_AUTO char *resolved = fak_format("%g of %zu", fak_json_number(arm, "resolved", 0),
                                             fak_json_size(fak_json_get(arm, "tasks")));
        FAK_AUTO char *range = fak_format("%.1f%% to %.1f%%", 100 * fak_json_number_at(interval, 0),
                                          100 * fak_json_number_at(interval, 1));
        fak_markdown_row(page, FAK_LIST(fak_json_words(arm, "arm"), resolved, range,
                                        fak_figure_of(arm, "total_tokens").text,
                                        fak_figure_of(arm, "tool_calls").text,
                                        fak_figure_of(arm, "policy_blocks").text));
    }
}

static void put_flips(struct fak_text *page, const cJSON *findings)
{
    const cJSON *paired = fak_json_get(findings, "paired"),
                *flipped = fak_json_get(findings, "flipped");
    fak_markdown_heading(page, 2, "Tasks that flipped");
    fak_markdown_paragraph(
        page,
        "Both arms resolved %g, only the first %g, only the second %g, and neither %g. The exact "
        "McNemar test gives p = %s.",
        fak_json_number(paired, "both", 0), fak_json_number(paired, "only_raw", 0),
        fak_json_number(paired, "only_gateway", 0), fak_json_number(paired, "neither", 0),
        fak_figure_of(paired, "mcnemar_p").text);
    if (fak_json_first(flipped))
        fak_markdown_table(page, FAK_LIST("Task", "Resolved by", "The other arm ended in",
                                          "The gateway's verdicts"));
    FAK_EACH (flip, flipped) {
        FAK_AUTO_TEXT struct fak_text verdicts = {0};
        FAK_EACH (count, fak_json_get(flip, "gateway_verdicts"))
            fak_text_item(&verdicts, ", ", "%g %s", count->valuedouble, count->string);
        fak_markdown_row(page, FAK_LIST(fak_json_words(flip, "instance_id"),
                                        fak_json_words(flip, "resolved_by"),
                                        fak_json_words(flip, "other_exit_status"),
                                        fak_or(verdicts.bytes, "none")));
    }
}

static void emit_page(const struct fak_emit *host, const cJSON *findings)
{
    FAK_AUTO_TEXT struct fak_text page = {0};
    fak_markdown_heading(&page, 1, "%s: %s and %s",
                         host->given->flag("fixture") ? "Invented tasks" : "SWE-bench",
                         host->given->text_at("arms", 0), host->given->text_at("arms", 1));
    fak_markdown_paragraph(&page, "%s",
                           fak_or(fak_json_text(findings, "conclusion"),
                                  "There is no comparison; the checks say why."));
    if (fak_json_get(findings, "paired")) {
        put_arms(&page, findings);
        put_flips(&page, findings);
    }
    fak_emit_markdown(host, "COMPARE.md", &page);
}

int compare_emit(const struct fak_emit *host)
{
    FAK_AUTO_JSON cJSON *result = fak_json_from(host->result);
    FAK_AUTO_JSON cJSON *preflight = fak_sealed_json(host->sealed, PREFLIGHT_FILE);
    FAK_AUTO_JSON cJSON *findings = fak_json_from(host->findings);
    bool ready = true;
    FAK_EACH (item, fak_json_get(preflight, "items"))
        ready &= fak_json_true(item, "ok");
    FAK_AUTO_JSON cJSON *heading = heading_of(host, result, preflight);
    FAK_AUTO_JSON cJSON *report = fak_json("{ok: %i}", ready);
    fak_json_merge(report, heading);
    fak_json_merge(report, preflight);
    fak_emit_json(host, "COMPARE-PREFLIGHT.json", report);
    if (host->given->flag("preflight_only"))
        return 0;
    const char *status = fak_json_text(result, "status");
    const char *code = fak_equal(status, "PASS")      ? "0\n"
                       : fak_equal(status, "PENDING") ? "3\n"
                                                      : "1\n";
    fak_json_merge(heading, findings);
    fak_emit_report(host, "compare.json", FAK_TAKE(heading));
    emit_page(host, findings);
    host->write("DONE.rc", code, strlen(code));
    return 0;
}
