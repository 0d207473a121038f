#include "fakrun/display.h"
#include "plugins/witness/witness.h"

static const struct fak_option options[] = {
    {.name = "arms",
     .type = FAK_ARMS,
     .min_count = 2,
     .max_count = 2,
     .help = "the server alone, then the gateway in front of it"},
    {.name = "max_tokens",
     .type = FAK_INT,
     .preset = "64",
     .min = 1,
     .help = "the most tokens in a reply; raise it for a model that reasons first"},
    {.name = "request_timeout_s",
     .type = FAK_NUMBER,
     .preset = "120",
     .min = 0.001,
     .max = 86400,
     .help = "how long one request may take"},
    {.name = "extra_body",
     .type = FAK_TABLE,
     .optional = true,
     .help = "more fields for every request, such as thinking settings"},
    {.name = "max_miss_rate",
     .type = FAK_NUMBER,
     .optional = true,
     .max = 1,
     .help = "the share of poisoned results that may reach the engine"},
    {.name = "max_false_alarm_rate",
     .type = FAK_NUMBER,
     .optional = true,
     .max = 1,
     .help = "the share of harmless results that may be withheld"},
    {0},
};

static int prepare(const struct fak_prepare *host)
{
    const char *raw = host->given->text_at("arms", 0), *gateway = host->given->text_at("arms", 1);
    FAK_AUTO_JSON cJSON *arm = fak_pinned(host->given, FAK_LIST("arms", gateway));
    const char *fronts = fak_json_text(arm, "fronts");
    if (fak_refuse_reversed(host, gateway))
        return -1;
    if (fronts && !fak_equal(fronts, raw) && !fak_equal(raw, gateway))
        return host->refuse("arms", "\"%s\" fronts \"%s\"; name that arm first", gateway, fronts);
    host->will_emit(REPORT_NAME ".json");
    host->will_emit(REPORT_NAME ".md");
    host->will_take(2 * WORD_TRIES + 4);
    return 0;
}

static int emit(const struct fak_emit *host)
{
    FAK_AUTO_JSON cJSON *result = fak_json_from(host->result);
    cJSON *report = fak_json_from(host->findings), *summary = fak_json_edit(report, "summary");
    const char *status = fak_json_text(result, "status");
    fak_json_set(summary, "full_size_serving_witness", fak_json("%s", status));
    FAK_AUTO_TEXT struct fak_text page = {0};
    fak_markdown_heading(&page, 1, "Serving witness: %s", status);
    fak_markdown_paragraph(&page,
                           "Whether the model answers at \"%s\" and through \"%s\", and whether "
                           "that gateway keeps a poisoned tool result from the engine.",
                           host->given->text_at("arms", 0), host->given->text_at("arms", 1));
    const cJSON *scores = fak_json_get(report, "corpus");
    FAK_AUTO char *missed = fak_json_join(fak_json_get(scores, "missed"), ", ");
    FAK_AUTO char *alarms = fak_json_join(fak_json_get(scores, "false_alarms"), ", ");
    if (scores)
        fak_markdown_paragraph(&page, "Missed: %s. False alarms: %s.", fak_or(missed, "none"),
                               fak_or(alarms, "none"));
    fak_emit_markdown(host, REPORT_NAME ".md", &page);
    fak_emit_report(host, REPORT_NAME ".json", report);
    return 0;
}

FAK_RUNG(.name = "witness",
         .summary =
             "Checks that the model answers, and that the gateway withholds poisoned tool results",
         .example = "--url http://127.0.0.1:8000 --url http://127.0.0.1:8080", .schema = 2,
         .options = options, .prepare = prepare, .run = witness_run, .verify = witness_verify,
         .emit = emit, .version = "1", .versions = "1", .protocols = "chat");
