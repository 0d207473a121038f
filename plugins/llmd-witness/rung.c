/* A sidecar that loses prefill's answer only logs it, and decode then computes the prompt itself.
 * No reply shows that, or whether an engine speculated. The counters around each sweep point do. */
#include <math.h>

#include "fakrun/counters.h"
#include "fakrun/display.h"
#include "fakrun/evidence.h"
#include "fakrun/steps.h"

#define POINT_FILE "evidence/%s/point.json" /* a sweep's, for each of its units */
#define PAGES_SHAPE "[{role: text|null, counters: {*: number}|null}]"
#define POINT_SHAPE "{counters_before: " PAGES_SHAPE ", counters_after: " PAGES_SHAPE "}"

static const struct fak_option options[] = {
    {.name = "stp",
     .type = FAK_RUNG_ID,
     .optional = true,
     .help = "the sweep of an arm that must not speculate"},
    {.name = "mtp", .type = FAK_RUNG_ID, .optional = true, .help = "the sweep of an arm that must"},
    {.name = "least_transferred",
     .type = FAK_NUMBER,
     .preset = "0.9",
     .min = 0.01,
     .max = 1,
     .help = "the share of decode's uncached prompt tokens that must come from prefill"},
    {0},
};

static int prepare(const struct fak_prepare *host)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(host->given->pins);
    if (!host->given->count("stp") && !host->given->count("mtp"))
        return host->refuse("stp", "name a sweep as stp, as mtp, or one as each");
    for (const char *const *option = FAK_LIST("stp", "mtp"); *option; option++) {
        const cJSON *rung =
            fak_json_get(fak_json_get(pins, "rungs"), fak_or(host->given->text(*option), ""));
        const cJSON *arm = fak_json_get(fak_json_get(pins, "arms"),
                                        fak_json_words(fak_json_get(rung, "options"), "arm"));
        FAK_AUTO char *pages = fak_json_join(fak_json_get(arm, "metrics_urls"), " ");
        if (rung && (!strstr(pages, "prefill=") || !strstr(pages, "decode=")))
            host->refuse(
                *option,
                "\"%s\" must sweep an arm whose metrics_urls have prefill=URL and decode=URL",
                rung->string);
    }
    return 0;
}

static int run(const struct fak_run *host)
{
    return 0; /* its evidence is the sweeps' */
}

static double rise(const cJSON *point, const char *counter, const char *role)
{
    return fak_counters_rise(fak_json_get(point, "counters_before"),
                             fak_json_get(point, "counters_after"), counter, role);
}

/* An older vLLM does not count tokens by their source, only its connector's hits. */
static double transferred_share(const cJSON *point)
{
    double transferred = rise(point, "transferred_tokens", "decode"),
           computed = rise(point, "computed_tokens", "decode");
    if (isnan(transferred + computed))
        return rise(point, "external_hits", "decode") / rise(point, "external_queries", "decode");
    /* Decode computes each prompt's last token in any case. */
    return transferred /
           (transferred + fmax(computed - fmax(rise(point, "requests", "decode"), 0), 0));
}

static void judge_point(const struct fak_verify *host, const char *sweep, const char *unit,
                        bool speculates)
{
    FAK_AUTO char *file = fak_format(POINT_FILE, unit);
    FAK_AUTO_JSON cJSON *point = fak_evidence_from(host, sweep, file, POINT_SHAPE);
    FAK_AUTO char *kv_check = fak_format("%s/%s/kv_from_prefill", sweep, unit);
    FAK_AUTO char *draft_check =
        fak_format("%s/%s/%s", sweep, unit, speculates ? "speculated" : "did_not_speculate");
    double prefilled = rise(point, "prompt_tokens", "prefill"), share = transferred_share(point);
    double drafts = rise(point, "drafts", "decode"),
           generated = rise(point, "generated_tokens", "decode");
    host->check(kv_check, prefilled > 0 && share >= host->given->number("least_transferred"),
                "prefill read %s prompt tokens, and decode got a share of %s of its uncached ones "
                "by transfer",
                fak_figure(prefilled).text, fak_figure(share).text);
    host->check(draft_check, generated > 0 && (drafts > 0) == speculates,
                "decode made %s tokens and %s drafts", fak_figure(generated).text,
                fak_figure(isnan(drafts) ? 0 : drafts).text);
    host->metric(FAK_METRIC(.name = "kv_transferred_share",
                            .labels = FAK_LIST("sweep", sweep, "concurrency", unit + 1),
                            .value = share, .better = FAK_HIGHER));
}

static int verify(const struct fak_verify *host)
{
    for (const char *const *option = FAK_LIST("stp", "mtp"); *option; option++) {
        const char *sweep = host->given->text(*option);
        if (!sweep)
            continue;
        if (host->sealed->was_simulated(sweep))
            host->classify(FAK_SIMULATED);
        if (!host->sealed->unit(sweep, 0))
            host->check(sweep, false, "this sweep has no point");
        for (size_t i = 0; host->sealed->unit(sweep, i); i++)
            judge_point(host, sweep, host->sealed->unit(sweep, i), fak_equal(*option, "mtp"));
    }
    return 0;
}

FAK_RUNG(.name = "llmd-witness",
         .summary = "Checks that decode got its KV cache from prefill, and that only the MTP "
                    "server speculated",
         .schema = 1, .options = options, .prepare = prepare, .run = run, .verify = verify,
         .version = "1", .versions = "1");
