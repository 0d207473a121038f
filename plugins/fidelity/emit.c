#include "fakrun/display.h"
#include "plugins/fidelity/fidelity.h"

int fidelity_emit(const struct fak_emit *host)
{
    cJSON *findings = fak_json_from(host->findings);
    const cJSON *arms = fak_json_get(findings, "arms");
    FAK_AUTO const char **cells = fak_alloc(fak_json_size(arms) + 2, sizeof *cells);
    FAK_AUTO_TEXT struct fak_text page = {0};
    fak_markdown_heading(&page, 1, "What each gateway kept, changed and dropped");
    fak_markdown_paragraph(&page, "The gateways are real. The replies behind them are scripted.");
    size_t count = 0;
    cells[count++] = "Probe";
    FAK_EACH (arm, arms)
        cells[count++] = arm->string;
    fak_markdown_table(&page, cells);
    FAK_EACH (probe, fak_json_first(arms)) {
        cells[count = 0] = probe->string;
        FAK_EACH (arm, arms)
            cells[++count] = fak_json_words(fak_json_get(arm, probe->string), "fate");
        fak_markdown_row(&page, cells);
    }
    fak_emit_markdown(host, "fidelity.md", &page);
    fak_emit_report(host, "fidelity.json", findings);
    return 0;
}
