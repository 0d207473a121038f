#include "core/report/report.h"
#include "fakrun/display.h"

void markdown_preamble(struct fak_text *out, const cJSON *final_check)
{
    FAK_AUTO_JSON cJSON *caveats = caveats_of(final_check);
    FAK_AUTO_JSON cJSON *rows = particulars_of(final_check);
    FAK_EACH (caveat, caveats)
        fak_markdown_paragraph(out, "%s.", caveat->valuestring);
    fak_markdown_table(out, FAK_LIST("Item", "Value", "Basis"));
    FAK_EACH (row, rows)
        fak_markdown_row(out, FAK_LIST(row->child->valuestring, fak_json_at(row, 1)->valuestring,
                                       fak_json_at(row, 2)->valuestring));
}

char *final_check_markdown(const struct record *record, const cJSON *whole_check)
{
    AUTO_OVERVIEW struct overview overview = overview_of(record, whole_check, NULL);
    const cJSON *final_check = overview.final_check;
    struct fak_text out = {0};
    fak_markdown_heading(&out, 1, "%s: %s", fak_json_words(final_check, "name"),
                         fak_json_words(final_check, "status"));
    fak_markdown_paragraph(&out, "Why: %s.", fak_json_words(final_check, "reason"));
    markdown_preamble(&out, final_check);
    fak_markdown_table(&out, FAK_LIST("Rung", "Required", "Status", "Evidence", "Attempts"));
    FAK_EACH (rung, fak_json_get(final_check, "rungs"))
        fak_markdown_row(&out,
                         FAK_LIST(fak_json_words(rung, "rung"),
                                  fak_json_true(rung, "required") ? "yes" : "no",
                                  fak_json_words(rung, "status"), fak_json_words(rung, "evidence"),
                                  fak_figure(fak_json_number(rung, "attempts", 0)).text));
    FAK_EACH (result, overview.results) {
        fak_markdown_heading(&out, 2, "%s", result->string);
        fak_markdown_result(&out, result, 3);
    }
    return fak_text_take(&out);
}
