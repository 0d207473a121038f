#include "fakrun/display.h"
#include "plugins/fidelity/fidelity.h"

static const struct fak_option options[] = {
    {.name = "arms", .type = FAK_ARMS, .min_count = 2, .help = "the raw arm, then each gateway"},
    {.name = "waive",
     .type = FAK_TABLE,
     .optional = true,
     .help = "PROBE = \"reason\" for changes to accept; \"ARM/PROBE\" for one gateway's"},
    {.name = "request_timeout_s",
     .type = FAK_NUMBER,
     .preset = "30",
     .min = 0.001,
     .max = 86400,
     .help = "how long one request may take"},
    {.name = "disconnect_s",
     .type = FAK_NUMBER,
     .preset = "3",
     .min = 0.001,
     .max = 600,
     .help = "how soon the engine must learn that a client has left"},
    {0},
};

static const char *const fate_names[] = {"kept", "changed", "dropped", "refused"};

static void check_waiver(const struct fak_prepare *host, const cJSON *waiver)
{
    const char *slash = strchr(waiver->string, '/');
    struct fak_guess guess = {.typed = slash ? slash + 1 : waiver->string};
    bool known = false;
    for (const struct probe *probe = probes; probe->name; probe++) {
        fak_guess_consider(&guess, probe->name);
        known |= fak_equal(probe->name, guess.typed);
    }
    FAK_AUTO char *advice = fak_guess_advice(&guess, "");
    if (!known)
        host->refuse("waive", "\"%s\" names no probe; %s", waiver->string, advice);
    else if (fak_is_empty(waiver->valuestring))
        host->refuse("waive", "give the reason for waiving \"%s\", in quotes", waiver->string);
}

static int prepare(const struct fak_prepare *host)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(host->given->pins);
    FAK_AUTO_JSON cJSON *waivers = fak_json_from(host->given->text("waive"));
    const char *raw = host->given->text_at("arms", 0);
    for (size_t i = 1; i < host->given->count("arms"); i++) {
        const char *id = host->given->text_at("arms", i);
        const cJSON *arm = fak_json_get(fak_json_get(pins, "arms"), id);
        if (arm && (!fak_json_get(arm, "command") || !fak_equal(fak_json_text(arm, "fronts"), raw)))
            host->refuse("arms",
                         "\"%s\" must be started in front of a tap: give it a command with "
                         "@UPSTREAM@, and fronts = \"%s\"",
                         id, raw);
    }
    FAK_EACH (waiver, waivers)
        check_waiver(host, waiver);
    fak_refuse_repeats(host, "arms");
    host->will_emit("fidelity.json");
    host->will_emit("fidelity.md");
    host->will_take(host->given->number("disconnect_s") * (double)host->given->count("arms"));
    return 0;
}

static const cJSON *record_of(const cJSON *records, const char *arm, const char *probe)
{
    FAK_EACH (record, records)
        if (fak_equal(fak_json_text(record, "arm"), arm) &&
            fak_equal(fak_json_text(record, "probe"), probe))
            return record;
    return NULL;
}

/* Returns {probe: {fate, detail}}, or NULL if a record is missing. */
static cJSON *judge_arm(const struct fak_verify *host, const cJSON *records, const char *arm)
{
    FAK_AUTO_JSON cJSON *waivers = fak_json_from(host->given->text("waive"));
    FAK_AUTO_JSON cJSON *fates = fak_json("{}");
    size_t kept = 0, answered = 0;
    for (const struct probe *probe = probes; probe->name; probe++) {
        const cJSON *record = record_of(records, arm, probe->name);
        if (!record)
            return NULL;
        FAK_AUTO_TEXT struct fak_text detail = {0};
        enum fate fate = probe->judge(record, &detail);
        FAK_AUTO char *id = fak_format("%s/%s", arm, probe->name);
        FAK_AUTO char *finding = fak_format("%s%s%s", fate_names[fate], detail.size ? ": " : "",
                                            fak_text_string(&detail));
        const char *reason =
            fak_or(fak_json_text(waivers, id), fak_json_words(waivers, probe->name));
        if (fate != KEPT && !probe->is_vital)
            host->note("%s: %s", id, finding);
        else if (fate != KEPT && *reason)
            host->waived(id, "%s; %s", finding, reason);
        else if (probe->is_vital)
            host->check(id, fate == KEPT, "%s", finding);
        kept += fate == KEPT;
        answered += fak_json_first(fak_json_get(record, "received")) != NULL;
        fak_json_set(fates, probe->name,
                     fak_json("{fate: %s, detail?: %s}", fate_names[fate], detail.bytes));
    }
    FAK_AUTO char *tapped = fak_format("%s/tapped", arm);
    host->check(tapped, answered > 0, "%zu probes reached the tap%s", answered,
                answered ? "" : "; pass @UPSTREAM@ to the gateway");
    host->metric(FAK_METRIC(.name = "features_kept", .labels = FAK_LIST("arm", arm),
                            .value = (double)kept, .n = (int64_t)fak_json_size(fates),
                            .better = FAK_HIGHER, .headline = true));
    return FAK_TAKE(fates);
}

static int verify(const struct fak_verify *host)
{
    FAK_AUTO_JSON cJSON *records = fak_sealed_records(host->sealed, PROBES_FILE);
    FAK_AUTO_JSON cJSON *arms = fak_json("{}");
    for (size_t i = 1; i < host->given->count("arms"); i++) {
        cJSON *fates = judge_arm(host, records, host->given->text_at("arms", i));
        if (!fates)
            return host->given->fail(PROBES_FILE " is missing or damaged");
        fak_json_set(arms, host->given->text_at("arms", i), fates);
    }
    fak_hand_over(host, fak_json("{arms: %p}", FAK_TAKE(arms)));
    return 0;
}

static int emit(const struct fak_emit *host)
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

FAK_RUNG(.name = "fidelity", .summary = "What a gateway keeps, changes and drops", .schema = 1,
         .options = options, .prepare = prepare, .run = fidelity_run, .verify = verify,
         .emit = emit, .version = "1");
