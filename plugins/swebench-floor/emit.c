#include "fakrun/display.h"
#include "plugins/swebench-floor/floor.h"

int floor_emit(const struct fak_emit *host)
{
    cJSON *findings = fak_json_from(host->findings);
    const cJSON *dataset = fak_json_get(findings, "dataset");
    size_t count = (size_t)fak_json_integer(dataset, "instances", 0);
    FAK_AUTO char *markdown = fak_format(REPORT_NAME, count, "md");
    FAK_AUTO char *json = fak_format(REPORT_NAME, count, "json");
    FAK_AUTO_TEXT struct fak_text page = {0};
    fak_markdown_heading(&page, 1, "The floor at the sizes of %zu %s instances", count,
                         fak_json_true(dataset, "invented") ? "invented" : "SWE-bench");
    fak_markdown_table(&page, FAK_LIST("Difficulty", "Instances"));
    FAK_EACH (bucket, fak_json_get(dataset, "difficulty_distribution"))
        fak_markdown_row(&page, FAK_LIST(bucket->string, fak_figure(bucket->valuedouble).text));
    fak_markdown_table(&page, FAK_LIST("Family", "Kind", "Provenance"));
    FAK_EACH (family, fak_json_get(findings, "families"))
        fak_markdown_row(&page,
                         FAK_LIST(fak_json_text(family, "name"), fak_json_text(family, "kind"),
                                  fak_json_text(family, "provenance")));
    fak_emit_markdown(host, markdown, &page);
    fak_emit_report(host, json, findings);
    return 0;
}
