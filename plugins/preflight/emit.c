#include "fakrun/display.h"
#include "plugins/preflight/preflight.h"

int preflight_emit(const struct fak_emit *host)
{
    cJSON *report = fak_json_from(host->findings);
    const cJSON *summary = fak_json_get(report, "summary"), *node = fak_json_get(report, "node");
    FAK_AUTO_TEXT struct fak_text page = {0};
    fak_markdown_heading(&page, 1, "Preflight: %s", fak_json_text(summary, "node_verdict"));
    fak_markdown_table(&page, FAK_LIST("GPU", "Count", "Architecture", "Memory (GB)", "Free (GB)"));
    fak_markdown_row(&page,
                     FAK_LIST(fak_or(fak_json_text(node, "gpu_name"), "none"),
                              fak_figure_of(node, "gpu_count").text, fak_json_text(node, "arch"),
                              fak_figure_of(node, "total_vram_gb").text,
                              fak_figure_of(node, "free_vram_gb").text));
    fak_markdown_table(&page, FAK_LIST("Engine", "Version", "Verdict", "Quant", "Needs (GB)",
                                       "On each card (GB)"));
    FAK_EACH (engine, fak_json_get(report, "engines"))
        fak_markdown_row(&page,
                         FAK_LIST(fak_json_text(engine, "engine"),
                                  fak_or(fak_json_text(engine, "engine_version"), "not found"),
                                  fak_json_text(engine, "verdict"), fak_json_text(engine, "quant"),
                                  fak_figure_of(engine, "required_vram_gb").text,
                                  fak_figure_of(engine, "required_per_gpu_vram_gb").text));
    fak_emit_markdown(host, "preflight.md", &page);
    fak_emit_report(host, "preflight.json", report);
    return 0;
}
