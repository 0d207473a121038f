#include "fakrun/reuse.h"
#include "plugins/sessionbench/sessionbench.h"

static const struct fak_option options[] = {
    {.name = "synthetic",
     .type = FAK_TEXT,
     .preset = "smollm2-135m",
     .shapes_workload = true,
     .help = "the model's shape: smollm2-135m, glm-5.2 or tiny"},
    {.name = "config",
     .type = FAK_FILE,
     .optional = true,
     .shapes_workload = true,
     .help = "a Hugging Face config.json, in place of synthetic"},
    {.name = "turns",
     .type = FAK_INT,
     .list = true,
     .preset = "50",
     .min = 1,
     .max = 1e4,
     .max_count = 16,
     .help = "turns in each session"},
    {.name = "agents",
     .type = FAK_INT,
     .list = true,
     .preset = "5",
     .min = 1,
     .max = 1e5,
     .max_count = 16,
     .help = "sessions that share the prefix"},
    {.name = "prefix",
     .type = FAK_INT,
     .preset = "2048",
     .min = 1,
     .max = 1e8,
     .shapes_workload = true,
     .help = "tokens in the shared prefix"},
    {.name = "decode",
     .type = FAK_INT,
     .preset = "32",
     .min = 1,
     .max = 1e8,
     .shapes_workload = true,
     .help = "tokens generated in each turn"},
    {.name = "result",
     .type = FAK_INT,
     .preset = "64",
     .min = 1,
     .max = 1e8,
     .shapes_workload = true,
     .help = "tokens of a tool's result between turns"},
    FAK_REUSE_OPTIONS,
    {0},
};

size_t cell_count(const struct fak_given *given)
{
    return given->count("turns") * given->count("agents");
}

struct fak_geometry cell_at(const struct fak_given *given, size_t index)
{
    size_t width = given->count("agents");
    return (struct fak_geometry){
        .turns = (size_t)given->number_at("turns", index / width),
        .agents = (size_t)given->number_at("agents", index % width),
        .prefix = (size_t)given->integer("prefix"),
        .decode = (size_t)given->integer("decode"),
        .result = (size_t)given->integer("result"),
    };
}

static int prepare(const struct fak_prepare *host)
{
    const double typical_request_s = 0.2;
    const struct fak_given *given = host->given;
    FAK_AUTO char *error = NULL;
    double expected_s = 1;
    for (size_t i = 0; i < cell_count(given); i++) {
        struct fak_geometry cell = cell_at(given, i);
        if (fak_sessions_excess(cell))
            return host->refuse("agents", "%s; lower it, turns or the lengths",
                                fak_sessions_excess(cell));
        expected_s +=
            given->count("arm") ? (double)(cell.turns * cell.agents) * typical_request_s : 0;
    }
    if (given->count("config") && !fak_equal(given->text("synthetic"), options[0].preset))
        return host->refuse("config", "give it or `synthetic`, not both");
    fak_refuse_repeats(host, "turns");
    fak_refuse_repeats(host, "agents");
    cJSON *model = config_load(given, &error);
    if (!model)
        return host->refuse(given->count("config") ? "config" : "synthetic", "%s", error);
    fak_pin(host, "model", model);
    host->will_emit(REPORT_NAME);
    host->will_take(expected_s);
    return 0;
}

static int emit(const struct fak_emit *host)
{
    fak_emit_report(host, REPORT_NAME, fak_json_from(host->findings));
    return 0;
}

FAK_RUNG(.name = "sessionbench",
         .summary = "Counts the prefill that a prefix cache saves in long agent sessions",
         .example = "--turns 50 --agents 5", .schema = 3, .options = options, .prepare = prepare,
         .run = sessionbench_run, .verify = sessionbench_verify, .emit = emit, .version = "4",
         .versions = "1,2,3,4", .protocols = "*");
