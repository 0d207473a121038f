#include "plugins/fidelity/fidelity.h"

static const struct fak_option options[] = {
    {.name = "arms",
     .type = FAK_ARMS,
     .min_count = 2,
     .help = "the server alone, then each gateway in front of it"},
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

static void check_waiver(const struct fak_prepare *host, const cJSON *waiver)
{
    const char *slash = strchr(waiver->string, '/');
    struct fak_guess guess = {.typed = slash ? slash + 1 : waiver->string};
    AUTO_PROBES struct probe *probes = probes_new("");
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
    FAK_AUTO_JSON cJSON *waivers = fak_json_from(host->given->text("waive"));
    const char *raw = host->given->text_at("arms", 0);
    for (size_t i = 1; i < host->given->count("arms"); i++) {
        const char *id = host->given->text_at("arms", i);
        FAK_AUTO_JSON cJSON *arm = fak_pinned(host->given, FAK_LIST("arms", id));
        if (arm && (!fak_json_get(arm, "command") || !fak_equal(fak_json_text(arm, "fronts"), raw)))
            host->refuse(
                "arms",
                "\"%s\" must be started in front of a tap: give it a command with "
                "@UPSTREAM@, and fronts = \"%s\". For one that is already running, list only "
                "the others here",
                id, raw);
    }
    FAK_EACH (waiver, waivers)
        check_waiver(host, waiver);
    fak_refuse_repeats(host, "arms");
    cJSON *gateways = fak_option_list(host->given, "arms");
    cJSON_DeleteItemFromArray(gateways, 0);
    fak_pin(host, "checks_arms", gateways);
    host->will_emit("fidelity.json");
    host->will_emit("fidelity.md");
    host->will_take(host->given->number("disconnect_s") * (double)host->given->count("arms"));
    return 0;
}

FAK_RUNG(.name = "fidelity",
         .summary = "Checks which API features a gateway keeps, changes or drops",
         .example = "--url http://127.0.0.1:8000 --url http://127.0.0.1:8080", .schema = 1,
         .options = options, .prepare = prepare, .run = fidelity_run, .verify = fidelity_verify,
         .emit = fidelity_emit, .version = "2", .versions = "1,2", .protocols = "chat");
