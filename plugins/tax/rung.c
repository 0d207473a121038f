#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "plugins/tax/tax.h"

static const struct fak_option options[] = {
    {.name = "arms",
     .type = FAK_ARMS,
     .min_count = 2,
     .help = "the server alone, then each gateway in front of it"},
    {.name = "count",
     .type = FAK_INT,
     .preset = "200",
     .min = FEWEST_PAIRS,
     .max = 1000000,
     .help = "rounds for each case; a round sends one request to each arm"},
    {.name = "cases",
     .type = FAK_TEXT,
     .list = true,
     .preset = "small,stream",
     .choices = "small,stream,chat-128k,tools-128k,tool-call",
     .help = "the kinds of request to time"},
    {.name = "warmup",
     .type = FAK_INT,
     .preset = "3",
     .max = 100000,
     .help = "unmeasured rounds before each case"},
    {.name = "concurrency",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .max = 256,
     .shapes_workload = true,
     .help = "also measure throughput, with this many clients"},
    {.name = "throughput_s",
     .type = FAK_NUMBER,
     .preset = "5",
     .min = 0.01,
     .max = 86400,
     .help = "seconds of that throughput test, for each arm and case"},
    {.name = "small_tokens",
     .type = FAK_INT,
     .preset = "4",
     .min = 1,
     .shapes_workload = true,
     .help = "tokens in an unstreamed reply"},
    {.name = "stream_tokens",
     .type = FAK_INT,
     .preset = "32",
     .min = 8,
     .shapes_workload = true,
     .help = "tokens in a streamed reply"},
    {.name = "new_results",
     .type = FAK_TEXT,
     .preset = "all",
     .choices = "all,last,none",
     .shapes_workload = true,
     .help = "which tool results of tools-128k differ in each request"},
    {.name = "call_tokens",
     .type = FAK_INT,
     .preset = "96",
     .min = 1,
     .shapes_workload = true,
     .help = "the most tokens in a reply of the tool-call case; raise it for a model that reasons"},
    {.name = "ignore_eos",
     .type = FAK_BOOL,
     .preset = "true",
     .shapes_workload = true,
     .help = "send ignore_eos; turn it off for an API that refuses the field"},
    {.name = "extra_body",
     .type = FAK_TABLE,
     .optional = true,
     .shapes_workload = true,
     .help = "more fields for every request, such as thinking settings"},
    {.name = "max_error_rate",
     .type = FAK_NUMBER,
     .preset = "0.02",
     .max = 0.5,
     .help = "the share of an arm's requests that may fail"},
    {.name = "request_timeout_s",
     .type = FAK_NUMBER,
     .preset = "120",
     .min = 0.001,
     .max = 86400,
     .help = "how long one request may take"},
    {.name = "baseline",
     .type = FAK_FILE,
     .optional = true,
     .name_only = true,
     .help = "a " BASELINE_NAME " to hold the added latency against"},
    {.name = "tolerance",
     .type = FAK_NUMBER,
     .preset = "0.25",
     .help = "the added latency may exceed the baseline by this share of it"},
    {.name = "record",
     .type = FAK_BOOL,
     .preset = "false",
     .help = "after a pass, write the baseline file if it is new or has been beaten"},
    {0},
};

struct leg_name leg_name(size_t leg)
{
    static const char *const first[LEG_COUNT] = {"raw", "gateway", "control"};
    struct leg_name name;
    if (leg < LEG_COUNT)
        snprintf(name.text, sizeof name.text, "%s", first[leg]);
    else
        snprintf(name.text, sizeof name.text, "gateway-%zu", leg - 1);
    return name;
}

size_t leg_of_arm(size_t index)
{
    return index < CONTROL ? index : index + 1;
}

static bool can_create(const char *path)
{
    FAK_AUTO char *folder = fak_copy(path);
    do
        *strrchr(folder, '/') = '\0';
    while (*folder && access(folder, F_OK) != 0 && errno == ENOENT);
    FAK_AUTO char *inside = fak_format("%s/.", folder);
    return access(inside, W_OK) == 0;
}

static void check_baseline(const struct fak_prepare *host)
{
    const char *path = host->given->text("baseline");
    bool record = host->given->flag("record");
    if (!path && record)
        host->refuse("record", "say which file to write, with baseline = \"FILE\"");
    if (path && record && !can_create(path))
        host->refuse("baseline", "%s can't be written; choose another place", path);
    if (!path || (record && access(path, F_OK) != 0))
        return;
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *baseline = baseline_read(path, &error);
    if (!baseline)
        host->refuse("baseline", "%s; record = true writes a first one", error);
}

static const char *engine_behind(const cJSON *arms, const char *id)
{
    const char *fronts = fak_json_text(fak_json_get(arms, id), "fronts");
    return fronts ? engine_behind(arms, fronts) : id;
}

static void check_arm(const struct fak_prepare *host, const char *gateway)
{
    const char *raw = host->given->text_at("arms", 0);
    FAK_AUTO_JSON cJSON *arms = fak_pinned(host->given, FAK_LIST("arms"));
    const char *engine = engine_behind(arms, gateway);
    if (!fak_refuse_reversed(host, gateway) && !fak_equal(engine, gateway) &&
        !fak_equal(engine, engine_behind(arms, raw)))
        host->refuse("arms", "\"%s\" fronts another engine, \"%s\"; name that arm first", gateway,
                     engine);
}

static void check_protocol(const struct fak_prepare *host, const char *arm)
{
    const struct fak_protocol *protocol = fak_protocol_pinned(host->given, arm);
    for (size_t i = 0; i < host->given->count("cases"); i++)
        if (protocol->is_raw && calls_a_tool(host->given->text_at("cases", i)))
            host->refuse("cases", "arm \"%s\" speaks %s, which has no tools; leave \"%s\" out", arm,
                         protocol->name, host->given->text_at("cases", i));
}

static int prepare(const struct fak_prepare *host)
{
    const double typical_ttft_s = 0.05, typical_token_s = 0.015;
    const struct fak_given *given = host->given;
    double round_s = 0;
    for (size_t i = 0; i < given->count("cases"); i++)
        round_s += (double)(given->count("arms") + 1) *
                   (typical_ttft_s +
                    typical_token_s * (double)tokens_for(given, given->text_at("cases", i)));
    fak_refuse_repeats(host, "cases");
    for (size_t i = 1; i < given->count("arms"); i++)
        check_arm(host, given->text_at("arms", i));
    for (size_t i = 0; i < given->count("arms"); i++)
        check_protocol(host, given->text_at("arms", i));
    check_baseline(host);
    host->will_emit(REPORT_NAME ".json");
    host->will_emit(REPORT_NAME ".md");
    double slices =
        (double)(given->count("concurrency") * given->count("cases") * given->count("arms"));
    host->will_take(round_s * (given->number("count") + given->number("warmup")) +
                    slices * given->number("throughput_s"));
    return 0;
}

FAK_RUNG(.name = "tax", .summary = "Measures the latency that a gateway adds to each request",
         .example = "--url http://127.0.0.1:8000 --url http://127.0.0.1:8080 --count 100",
         .schema = 4, .options = options, .prepare = prepare, .run = tax_run, .verify = tax_verify,
         .emit = tax_emit, .rows = tax_rows, .version = "3", .versions = "1,2,3", .protocols = "*");
