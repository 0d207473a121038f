#include <math.h>

#include "fakrun/display.h"
#include "plugins/fanbench/fanbench.h"

enum quantity {
    SHARED_SAVED,
    ISOLATED_SAVED,
    UPLIFT,
    QUANTITY_COUNT,
};

static const char *const names[] = {"shared_saved", "isolated_saved", "cross_uplift"};

struct summary {
    struct fak_estimate median[QUANTITY_COUNT];
    cJSON *spreads;
    double calls, evictions;
    bool all_judged; /* every call, and each either answered or executed */
};

static double saved_in(const cJSON *counters)
{
    return fak_json_number(counters, "answered", NAN) + fak_json_number(counters, "repaired", NAN);
}

static bool accounts_for(const cJSON *counters, double calls)
{
    return fak_json_number(counters, "judged", NAN) == calls &&
           fak_json_number(counters, "answered", NAN) +
                   fak_json_number(counters, "executed", NAN) ==
               calls;
}

/* The sorted sample at the place ceil(fraction * n), so always one that occurred. */
static double percentile(const double *samples, size_t n, double fraction)
{
    return round(fak_quantile(
        samples, n, n > 1 ? (fmax(ceil(fraction * (double)n), 1) - 1) / (double)(n - 1) : 0));
}

static struct summary summarise(const cJSON *cell)
{
    const cJSON *trials = fak_json_get(cell, "trials");
    double agents = fak_json_number(cell, "agents", NAN),
           turns = fak_json_number(cell, "sub_turns", NAN);
    double plan = (double)profile_named(fak_json_text(cell, "profile"))->plan_reads;
    size_t n = fak_json_size(trials);
    struct summary summary = {
        .spreads = fak_json("{}"), .calls = plan + agents * turns, .all_judged = n > 0};
    FAK_AUTO double *samples = fak_alloc(n, sizeof *samples);
    for (enum quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++) {
        double sum = 0, *sample = samples;
        FAK_EACH (trial, trials) {
            const cJSON *shared = fak_json_get(trial, "shared"),
                        *isolated = fak_json_get(trial, "isolated");
            const double values[] = {saved_in(shared), saved_in(isolated),
                                     saved_in(shared) - saved_in(isolated)};
            sum += *sample++ = values[quantity];
            summary.evictions += quantity == UPLIFT ? fak_json_number(shared, "evictions", 0) : 0;
            summary.all_judged &= accounts_for(shared, summary.calls) &&
                                  accounts_for(isolated, agents * (plan + turns));
        }
        struct fak_estimate *median = &summary.median[quantity];
        *median = fak_median(samples, n);
        median->value = percentile(samples, n, 0.5);
        fak_json_set(
            summary.spreads, names[quantity],
            fak_json("{min: %g, p10: %g, p50: %g, p90: %g, max: %g, mean: %g, ci95: %p}",
                     percentile(samples, n, 0), percentile(samples, n, 0.1), median->value,
                     percentile(samples, n, 0.9), percentile(samples, n, 1), sum / (double)n,
                     isnan(median->low) ? NULL : fak_json("[%g, %g]", median->low, median->high)));
    }
    return summary;
}

static cJSON *check_controls(const struct fak_verify *host, const cJSON *controls)
{
    struct summary apart = summarise(fak_json_at(controls, 0)),
                   writing = summarise(fak_json_at(controls, 1));
    const cJSON *spread = fak_json_get(apart.spreads, names[UPLIFT]);
    double least = fak_json_number(spread, "min", NAN), most = fak_json_number(spread, "max", NAN);
    host->check("no_share_control", apart.all_judged && least == 0 && most == 0,
                "%d agents that share nothing gained %g to %g calls from one cache; it must be 0",
                CONTROL_AGENTS, least, most);
    host->check(
        "write_heavy_control", writing.all_judged && writing.median[UPLIFT].value < 0,
        "%d agents whose writes void each other's cache gained %g calls; it must be negative",
        CONTROL_AGENTS, writing.median[UPLIFT].value);
    return fak_json("{agents: %d, no_share: %p, write_heavy: %p}", CONTROL_AGENTS, apart.spreads,
                    writing.spreads);
}

static void report_row(const struct fak_verify *host, const cJSON *row, const char *agents,
                       const char *turns)
{
    struct fak_figure prefix = fak_figure_of(row, "prefix_tokens");
    for (const char *const *name = FAK_LIST("tax_clawed_back", "capped_parallel_speedup",
                                            "prefix_dollars_saved", "dedup_dollars_saved");
         *name; name++)
        host->metric(FAK_METRIC(.name = *name, .value = fak_json_number(row, *name, NAN),
                                .better = FAK_HIGHER,
                                .labels = FAK_LIST("agents", agents, "sub_turns", turns, "prefix",
                                                   prefix.text, "basis", "modelled")));
}

static bool judge_cell(const struct fak_verify *host, const cJSON *cell, bool is_last, cJSON *rows)
{
    const struct fak_given *given = host->given;
    struct summary summary = summarise(cell);
    double count = fak_json_number(cell, "agents", NAN),
           length = fak_json_number(cell, "sub_turns", NAN);
    struct fak_figure agents = fak_figure(count), turns = fak_figure(length);
    for (enum quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++)
        fak_report(host,
                   FAK_METRIC(.name = names[quantity],
                              .labels = FAK_LIST("agents", agents.text, "sub_turns", turns.text),
                              .unit = "calls", .better = FAK_HIGHER, .headline = is_last),
                   summary.median[quantity]);
    struct fak_estimate uplift = summary.median[UPLIFT];
    FAK_AUTO char *series = fak_format("%s turns each", turns.text);
    fak_plot(host, series, NULL, FAK_EXACTLY(count),
             (struct fak_estimate){uplift.value / count, uplift.low / count, uplift.high / count});
    if (summary.evictions > 0)
        host->note("%s agents: the shared cache had to evict, which lowers the uplift",
                   agents.text);
    for (size_t i = 0; i < given->count("prefix"); i++) {
        cJSON *row =
            model_row(given, (struct cell){count, length, given->number_at("prefix", i),
                                           summary.calls, summary.median[SHARED_SAVED].value,
                                           summary.median[ISOLATED_SAVED].value, uplift.value});
        report_row(host, row, agents.text, turns.text);
        fak_json_merge(row, summary.spreads);
        fak_json_push(rows, row);
    }
    cJSON_Delete(summary.spreads);
    return summary.all_judged;
}

static bool is_the_grid(const struct fak_given *given, const cJSON *cells)
{
    size_t index = 0, width = given->count("agents");
    bool same = fak_json_size(cells) == width * given->count("sub_turns");
    FAK_EACH (cell, cells) {
        same &= fak_equal(fak_json_text(cell, "profile"), given->text("profile")) &&
                fak_json_number(cell, "agents", NAN) == given->number_at("agents", index % width) &&
                fak_json_number(cell, "sub_turns", NAN) ==
                    given->number_at("sub_turns", index / width) &&
                (int64_t)fak_json_size(fak_json_get(cell, "trials")) == given->integer("trials");
        index++;
    }
    return same;
}

static cJSON *describe(const struct fak_given *given)
{
    cJSON *cost_model = fak_json("{}"), *bases = fak_json("{}");
    for (const char *const *option = cost_options; *option; option++)
        fak_json_set(cost_model, *option, fak_json("%g", given->number(*option)));
    for (const struct column *column = columns; column->name; column++)
        fak_json_set(bases, column->name, fak_json("%s", column->basis));
    return fak_json("{profile: %s, cost_model: %p, seed: %g, trials: %g, agent_grid: %p, "
                    "sub_turn_grid: %p, prefix_grid: %p, columns: %p}",
                    profile_named(given->text("profile"))->reported_name, cost_model,
                    given->number("seed"), given->number("trials"),
                    fak_option_numbers(given, "agents"), fak_option_numbers(given, "sub_turns"),
                    fak_option_numbers(given, "prefix"), bases);
}

static void present(const struct fak_verify *host)
{
    const char *agents = host->given->text_at("agents", host->given->count("agents") - 1);
    FAK_AUTO char *uplift = fak_format("cross_uplift{agents=%s}", agents);
    FAK_AUTO char *sentence = fak_format(
        "With %s sub-agents, one shared tool cache saves {} more than a cache for each.", agents);
    host->finding(FAK_FINDING(sentence, FAK_LIST(uplift), "The gain from sharing"));
    host->metric_table(FAK_METRIC_TABLE(
        "Tool calls saved", FAK_LIST("agents", "Agents", "sub_turns", "Calls each"),
        FAK_COLUMNS({"A cache each", "isolated_saved"}, {"One shared cache", "shared_saved"},
                    {"Gain", "cross_uplift"})));
}

int fanbench_verify(const struct fak_verify *host)
{
    present(host);
    const struct fak_given *given = host->given;
    FAK_AUTO_JSON cJSON *cells = fak_evidence_records(host, CELLS_FILE, CELL_SHAPE);
    FAK_AUTO_JSON cJSON *controls = fak_evidence_records(host, CONTROLS_FILE, CELL_SHAPE);
    FAK_AUTO_JSON cJSON *timings = fak_evidence_json(host, TIMING_FILE, "[number]");
    cJSON *findings = describe(given), *rows = fak_json("[]");
    bool all_judged = true;
    host->classify(FAK_FLOOR);
    host->chart(FAK_CHART(.title = "What one shared tool cache saves each agent",
                          .x_title = "Agents", .y_title = "Calls, beyond a cache of its own",
                          .log_x = true));
    FAK_EACH (cell, cells)
        all_judged &= judge_cell(host, cell, !cell->next, rows);
    host->check("whole_grid", is_the_grid(given, cells),
                "%zu cells of the %s profile, with %g trials each", fak_json_size(cells),
                given->text("profile"), given->number("trials"));
    host->check("every_call_adjudicated", all_judged,
                "%s call was judged, and then answered or executed",
                all_judged ? "every" : "not every");
    fak_json_set(findings, "controls", check_controls(host, controls));
    fak_json_set(findings, "cells", rows);
    fak_report(
        host,
        FAK_METRIC(.name = "call_ns", .unit = "ns", .better = FAK_LOWER, .evidence = FAK_KERNEL),
        fak_median_of(timings));
    host->note("only the saved calls are counted. Tokens, dollars and speed-ups are modelled, and "
               "the prefix saving is what any prompt cache gives");
    fak_hand_over(host, findings);
    return 0;
}
