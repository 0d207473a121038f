#include "fakrun/clock.h"
#include "plugins/contract/contract.h"

static const struct fak_option options[] = {
    {.name = "arms",
     .type = FAK_ARMS,
     .optional = true,
     .name_only = true,
     .help = "the only arms that later rungs may use; by default all"},
    {.name = "selection",
     .type = FAK_TEXT,
     .list = true,
     .optional = true,
     .help = "the task ids; by default those that other rungs pin"},
    {.name = "budgets",
     .type = FAK_TABLE,
     .optional = true,
     .help = "workers, time limits and retries, the same for every arm"},
    {.name = "metrics_required",
     .type = FAK_TEXT,
     .list = true,
     .optional = true,
     .help = "metrics without which the run stays pending"},
    {.name = "claim",
     .type = FAK_TEXT,
     .preset = "Differences between these arms, serving this model, under these settings.",
     .help = "the one claim that a complete run allows"},
    {.name = "claims_forbidden",
     .type = FAK_TEXT,
     .list = true,
     .optional = true,
     .help = "what the run must never be quoted for"},
    {0},
};

static int prepare(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    fak_refuse_repeats(host, "selection");
    static const char *const pinned[] = {"arms", "selection", "metrics_required"};
    for (size_t i = 0; i < FAK_COUNT(pinned); i++)
        if (given->count(pinned[i]))
            fak_pin(host, pinned[i], fak_option_list(given, pinned[i]));
    FAK_AUTO char *file = contract_file_name(given);
    host->will_emit(file);
    return 0;
}

static int run(const struct fak_run *host)
{
    fak_record(
        host, STATEMENT_FILE,
        fak_json("{stated_at: %s, terms: %p}", fak_date_now().text, contract_terms(host->given)));
    return 0;
}

static int emit(const struct fak_emit *host)
{
    FAK_AUTO_JSON cJSON *statement = fak_sealed_json(host->sealed, STATEMENT_FILE);
    FAK_AUTO char *file = contract_file_name(host->given);
    cJSON *contract = fak_json("{stated_at: %s}", fak_json_text(statement, "stated_at"));
    fak_json_merge(contract, fak_json_get(statement, "terms"));
    fak_emit_report(host, file, contract);
    return 0;
}

FAK_RUNG(.name = "contract",
         .summary = "Records what will be measured and claimed, before anything is", .schema = 1,
         .options = options, .prepare = prepare, .run = run, .verify = contract_verify,
         .emit = emit, .version = "1", .versions = "1");
