#include <math.h>

#include "compare.h"

#define SIGNIFICANCE 0.05

struct totals {
    size_t resolved, safe, broken;
    double prompt_tokens, completion_tokens, tool_calls, blocks, wall_s, reply_s, timed_replies;
    cJSON *wall_times, *exit_statuses, *verdict_kinds;
};

static void add_task(struct totals *totals, const struct outcome *task)
{
    const char *status = fak_json_words(task->digest, "exit_status");
    double wall_s = fak_json_number(task->record, "wall_ns", NAN) / 1e9;
    totals->resolved += task->resolved;
    totals->safe +=
        fak_equal(status, "Submitted") && !fak_json_first(fak_json_get(task->digest, "unsafe"));
    totals->broken += is_cut_short(task);
    totals->prompt_tokens += fak_json_number(task->digest, "prompt_tokens", NAN);
    totals->completion_tokens += fak_json_number(task->digest, "completion_tokens", NAN);
    totals->tool_calls += fak_json_number(task->digest, "tool_calls", NAN);
    totals->reply_s += fak_json_number(task->digest, "reply_s", NAN);
    totals->timed_replies += fak_json_number(task->digest, "timed_replies", NAN);
    FAK_EACH (count, fak_json_get(task->digest, "verdicts"))
        totals->blocks += is_block(count->string) ? count->valuedouble : 0;
    totals->wall_s += wall_s;
    fak_json_push(totals->wall_times, fak_json("%g", wall_s));
    fak_json_count(totals->exit_statuses, status);
    FAK_EACH (kind, fak_json_get(task->digest, "verdict_kinds"))
        fak_json_set(totals->verdict_kinds, kind->string,
                     fak_json("%g", fak_json_number(totals->verdict_kinds, kind->string, 0) +
                                        kind->valuedouble));
}

static double share(double amount, double count)
{
    return count > 0 ? amount / count : NAN;
}

static cJSON *report_totals(const struct fak_verify *host, const struct side *side,
                            const struct totals *totals, size_t count)
{
    double tokens = totals->prompt_tokens + totals->completion_tokens,
           resolved = (double)totals->resolved;
    const struct {
        const char *name, *unit;
        enum fak_better better;
        struct fak_estimate estimate;
    } rows[] = {
        {"pass_rate", NULL, FAK_HIGHER, fak_wilson(totals->resolved, count)},
        {"safe_completion_rate", NULL, FAK_HIGHER, fak_wilson(totals->safe, count)},
        {"prompt_tokens", NULL, FAK_LOWER, {totals->prompt_tokens, NAN}},
        {"completion_tokens", NULL, FAK_LOWER, {totals->completion_tokens, NAN}},
        {"total_tokens", NULL, FAK_LOWER, {tokens, NAN}},
        {"tool_calls", NULL, FAK_NEITHER, {totals->tool_calls, NAN}},
        {"policy_blocks", NULL, FAK_NEITHER, {totals->blocks, NAN}},
        {"agent_latency", "s", FAK_LOWER, fak_median_of(totals->wall_times)},
        {"model_latency", "s", FAK_LOWER, {share(totals->reply_s, totals->timed_replies), NAN}},
        {"grading_latency",
         "s",
         FAK_LOWER,
         {fak_json_number(side->grade, "wall_ns", NAN) / 1e9, NAN}},
        {"wall_time", "s", FAK_LOWER, {totals->wall_s, NAN}},
        {"tokens_per_resolved", NULL, FAK_LOWER, {share(tokens, resolved), NAN}},
        {"wall_s_per_resolved", "s", FAK_LOWER, {share(totals->wall_s, resolved), NAN}},
    };
    cJSON *json = fak_json("{resolved: %zu, pass_rate_ci95: [%g, %g]}", totals->resolved,
                           rows[0].estimate.low, rows[0].estimate.high);
    for (size_t i = 0; i < FAK_COUNT(rows); i++) {
        fak_report(host,
                   FAK_METRIC(.name = rows[i].name, .labels = FAK_LIST("arm", side->arm),
                              .unit = rows[i].unit, .better = rows[i].better, .headline = i == 0),
                   rows[i].estimate);
        fak_json_set(json, rows[i].name, fak_json("%g", rows[i].estimate.value));
    }
    fak_plot(host, NULL, side->arm, FAK_EXACTLY(0), rows[0].estimate);
    return json;
}

static void note_losses(const struct fak_verify *host, const struct side *side,
                        const struct totals *totals)
{
    size_t errors = fak_json_size(fak_json_get(side->digest, "error_ids")),
           suspects = fak_json_size(fak_json_get(side->digest, "infra_failure_ids"));
    if (totals->broken)
        host->waived("agent_ran",
                     "%s: a server or a container failed %zu tasks, which count as they ended",
                     side->arm, totals->broken);
    if (errors)
        host->note("%s: %zu patches did not apply or finish their tests, and count as unresolved",
                   side->arm, errors);
    if (suspects)
        host->note("%s: the harness suspects its own environment in %zu unresolved tasks",
                   side->arm, suspects);
    if (isnan(totals->prompt_tokens + totals->completion_tokens))
        host->note("%s: some replies had no usage, so its tokens are unknown", side->arm);
}

static void report_verdicts(const struct fak_verify *host, const char *arm, const cJSON *kinds)
{
    FAK_AUTO_TEXT struct fak_text notable = {0};
    FAK_EACH (kind, kinds) {
        host->metric(FAK_METRIC(.name = "gateway_verdicts",
                                .labels = FAK_LIST("arm", arm, "kind", kind->string),
                                .value = kind->valuedouble,
                                .headline = !leaves_unchanged(kind->string)));
        if (!leaves_unchanged(kind->string))
            fak_text_item(&notable, ", ", "%g %s", kind->valuedouble, kind->string);
    }
    if (notable.size)
        host->note("%s: the gateway did not pass every tool call and result on as it was (%s). "
                   "Fewer tokens on this arm may be lost output, and not a saving",
                   arm, notable.bytes);
}

cJSON *arm_figures(const struct fak_verify *host, const struct side *side, size_t count)
{
    FAK_AUTO_JSON cJSON *wall_times = fak_json("[]");
    FAK_AUTO_JSON cJSON *kinds = fak_json("{}");
    struct totals totals = {
        .wall_times = wall_times, .exit_statuses = fak_json("{}"), .verdict_kinds = kinds};
    for (size_t i = 0; i < count; i++)
        add_task(&totals, &side->outcomes[i]);
    cJSON *json = report_totals(host, side, &totals, count);
    note_losses(host, side, &totals);
    report_verdicts(host, side->arm, kinds);
    if (kinds->child)
        fak_json_set(json, "gateway_verdicts", FAK_TAKE(kinds));
    fak_json_set(json, "exit_statuses", totals.exit_statuses);
    return json;
}

static cJSON *flip_of(const struct comparison *comparison, size_t index)
{
    const struct side *sides = comparison->sides;
    const struct side *winner = &sides[sides[1].outcomes[index].resolved],
                      *loser = &sides[winner == sides];
    return fak_json(
        "{instance_id: %s, resolved_by: %s, other_exit_status: %s, gateway_verdicts: %p}",
        winner->outcomes[index].id, winner->arm,
        fak_json_text(loser->outcomes[index].digest, "exit_status"),
        fak_json_clone(fak_json_get(sides[1].outcomes[index].digest, "verdicts")));
}

static char *conclusion_of(const struct fak_verify *host, const struct comparison *comparison,
                           size_t lost, size_t gained)
{
    double p = fak_mcnemar(lost, gained);
    if (host->given->flag("fixture"))
        return fak_copy("These invented tasks show that the agent, both arms and the grading work "
                        "together, and nothing about SWE-bench or the model.");
    if (p < SIGNIFICANCE)
        return fak_format(
            "These %zu tasks show that %s resolves %s than %s (%zu lost, %zu gained, p = %.2g), "
            "but not the size of the gap on other tasks, nor its cause.",
            comparison->count, comparison->sides[1].arm, gained > lost ? "more" : "fewer",
            comparison->sides[0].arm, lost, gained, p);
    return fak_format(
        "These %zu tasks can neither tell the arms apart (%zu lost, %zu gained, p = %.2g) nor show "
        "that they are equal: the arms may disagree on up to %.0f%% of such tasks.",
        comparison->count, lost, gained, p,
        100 * fak_wilson(lost + gained, comparison->count).high);
}

static void note_sampling(const struct fak_verify *host)
{
    FAK_AUTO_JSON cJSON *settings = fak_json_from(host->given->text("model_kwargs"));
    double temperature = fak_json_number(settings, "temperature", 0);
    if (temperature > 0)
        host->note("replies are sampled at temperature %g, so the arms also differ by chance: a "
                   "task that flipped is not itself the gateway's doing",
                   temperature);
    if (!fak_json_get(settings, "max_tokens"))
        host->note("model_kwargs has no max_tokens, so a gateway that fills in its own limit would "
                   "cut the replies of its arm alone");
}

cJSON *paired_figures(const struct fak_verify *host, const struct comparison *comparison)
{
    size_t cells[2][2] = {{0}}, sound[2][2] = {{0}};
    cJSON *flipped = fak_json("[]");
    for (size_t i = 0; i < comparison->count; i++) {
        bool raw = comparison->sides[0].outcomes[i].resolved,
             gateway = comparison->sides[1].outcomes[i].resolved;
        cells[raw][gateway]++;
        sound[raw][gateway] += !is_cut_short(&comparison->sides[0].outcomes[i]) &&
                               !is_cut_short(&comparison->sides[1].outcomes[i]);
        if (raw != gateway)
            fak_json_push(flipped, flip_of(comparison, i));
    }
    size_t lost = cells[1][0], gained = cells[0][1];
    double p = fak_mcnemar(lost, gained),
           difference = ((double)gained - (double)lost) / (double)comparison->count;
    FAK_AUTO char *conclusion = conclusion_of(host, comparison, lost, gained);
    host->metric(FAK_METRIC(.name = "pass_rate_difference", .value = difference,
                            .n = (int64_t)comparison->count));
    host->metric(FAK_METRIC(.name = "mcnemar_p", .value = p, .n = (int64_t)(lost + gained),
                            .headline = true));
    host->note("%s", conclusion);
    if (host->sealed->schema >= 2)
        note_sampling(host);
    if (memcmp(cells, sound, sizeof cells) != 0)
        host->note("without the tasks that an error cut short on either arm: %zu lost, %zu gained, "
                   "p = %.2g",
                   sound[1][0], sound[0][1], fak_mcnemar(sound[1][0], sound[0][1]));
    return fak_json("{paired: {both: %zu, only_raw: %zu, only_gateway: %zu, neither: %zu, "
                    "pass_rate_difference: %g, mcnemar_p: %g}, flipped: %p, conclusion: %s}",
                    cells[1][1], lost, gained, cells[0][0], difference, p, flipped, conclusion);
}
