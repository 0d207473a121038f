#include "fakrun/chart.h"
#include "fakrun/display.h"
#include "plugins/sweep/frontier/frontier.h"
#include "plugins/sweep/options.h"

static const struct fak_option options[] = {
    {.name = "sweeps",
     .type = FAK_RUNG_ID,
     .list = true,
     .gathers = true,
     .help = "the sweeps to rank; each stands for all its combinations and repeats"},
    SLO_OPTIONS,
    {0},
};

/* What the files hold is compared after the run; this spares the run where the options tell. */
static int prepare(const struct fak_prepare *host)
{
    FAK_AUTO_JSON cJSON *sweeps = fak_pinned(host->given, FAK_LIST("gathered"));
    const cJSON *first = fak_json_first(sweeps);
    fak_refuse_repeats(host, "sweeps");
    FAK_EACH (sweep, sweeps)
        if (!fak_equal(fak_json_text(sweep, "plugin"), "sweep"))
            return host->refuse("sweeps", "\"%s\" is no sweep; name only sweeps",
                                fak_json_words(sweep, "rung"));
    FAK_EACH (sweep, sweeps) {
        const char *key =
            workload_difference(fak_json_get(sweep, "options"), fak_json_get(first, "options"));
        if (fak_equal(key, "text")) /* two paths may hold one text */
            continue;
        if (key && sweep == first)
            return host->refuse(
                "sweeps",
                "\"%s\" has several %s, and different workloads are never ranked; give it one",
                fak_json_words(sweep, "rung"), key);
        if (key)
            return host->refuse("sweeps",
                                "\"%s\" and \"%s\" differ in %s, and different workloads are never "
                                "ranked; give all the same",
                                fak_json_words(first, "rung"), fak_json_words(sweep, "rung"), key);
    }
    for (const char *const *file = FAK_LIST("frontier.json", "frontier.md", "frontier.svg"); *file;
         file++)
        host->will_emit(*file);
    return 0;
}

/* All its evidence is the sweeps'. */
static int run(const struct fak_run *host)
{
    return 0;
}

static int emit(const struct fak_emit *host)
{
    FAK_AUTO_JSON cJSON *result = fak_json_from(host->result);
    FAK_AUTO char *caption =
        fak_format("%s, %s", fak_json_text(result, "evidence"), fak_json_text(result, "status"));
    FAK_AUTO char *svg = fak_chart_svg(fak_json_first(fak_json_get(result, "charts")), caption);
    FAK_AUTO_TEXT struct fak_text page = {0};
    host->write("frontier.svg", svg, strlen(svg));
    fak_markdown_heading(&page, 1, "Frontier");
    fak_text_put(&page, "\n![Throughput against interactivity](frontier.svg)\n");
    fak_emit_markdown(host, "frontier.md", &page);
    fak_emit_report(host, "frontier.json", fak_json_pick(result, FAK_LIST("tables")));
    return 0;
}

FAK_RUNG(.name = "frontier",
         .summary = "Ranks the configurations of several sweeps, and names the best within an SLO",
         .schema = SWEEP_SCHEMA, .options = options, .prepare = prepare, .run = run,
         .verify = frontier_verify, .emit = emit, .version = "1", .versions = "1");
