#include "compare.h"

static cJSON *grade_json(const struct side *side, bool official)
{
    const char *run_id = fak_json_words(side->grade, "run_id");
    FAK_AUTO char *summary = fak_format(SUMMARY_FILE, side->arm, side->arm, run_id);
    FAK_AUTO char *log = fak_format(GRADE_LOG, side->arm);
    cJSON *json = fak_json(
        "{official: %i, grade_rc: %p, run_id: %s, submitted: %zu, report_path: %s, grade_log: %s}",
        official, fak_json_clone(fak_json_get(side->grade, "exit_code")), run_id,
        fak_json_size(fak_json_get(side->digest, "submitted_ids")), summary, log);
    fak_json_merge(json, side->digest);
    fak_json_remove(json, "tasks");
    return json;
}

static cJSON *task_rows(const struct side *side)
{
    cJSON *rows = fak_json("[]");
    for (const struct outcome *task = side->outcomes; task->id; task++) {
        FAK_AUTO_JSON cJSON *counts = fak_json_pick(
            task->digest, FAK_LIST("exit_status", "replies", "tool_calls", "prompt_tokens",
                                   "completion_tokens", "verdicts", "unsafe"));
        cJSON *row = fak_json("{instance_id: %s, resolved: %i}", task->id, task->resolved);
        fak_json_merge(row, counts);
        fak_json_push(rows, row);
    }
    return rows;
}

/* A rate over tasks that did not all run, or were not all graded, would be a wrong number. */
static cJSON *compare(const struct fak_verify *host, const cJSON *preflight)
{
    AUTO_COMPARISON struct comparison comparison = comparison_load(host);
    bool sound = check_comparison(host, &comparison,
                                  fak_json_text(fak_json_get(preflight, "versions"), "agent"));
    cJSON *arms = fak_json("[]");
    host->chart(FAK_CHART(.kind = FAK_BARS, .title = "Tasks resolved", .y_title = "pass rate"));
    for (size_t i = 0; i < ARM_COUNT; i++) {
        const struct side *side = &comparison.sides[i];
        const cJSON *probed = fak_json_at(fak_json_get(preflight, "arms"), i);
        cJSON *arm = fak_json("{arm: %s, self_test: %p}", side->arm,
                              fak_json_clone(fak_json_get(probed, "self_test")));
        FAK_AUTO_JSON cJSON *figures = sound ? arm_figures(host, side, comparison.count) : NULL;
        fak_json_merge(arm, figures);
        fak_json_set(arm, "grade",
                     side->grade ? grade_json(side, !host->given->flag("fixture")) : NULL);
        fak_json_set(arm, "tasks", task_rows(side));
        fak_json_push(arms, arm);
    }
    cJSON *findings = sound ? paired_figures(host, &comparison) : fak_json("{}");
    fak_json_set(findings, "arms", arms);
    check_sources(host, &comparison);
    return findings;
}

static void present(const struct fak_verify *host)
{
    FAK_AUTO char *raw = fak_format("pass_rate{arm=%s}", host->given->text_at("arms", 0));
    FAK_AUTO char *gateway = fak_format("pass_rate{arm=%s}", host->given->text_at("arms", 1));
    host->finding(FAK_FINDING("The agent resolves {%} of the tasks through the gateway, and {%} "
                              "without it (McNemar's p is {}).",
                              FAK_LIST(gateway, raw, "mcnemar_p"),
                              "The share resolved through the gateway", FAK_ANSWER));
    host->metric_table(FAK_METRIC_TABLE(
        "Results by arm", FAK_LIST("arm", "Arm"),
        FAK_COLUMNS({"Resolved", "pass_rate", true}, {"Safe", "safe_completion_rate", true},
                    {"Tokens", "total_tokens"}, {"Tool calls", "tool_calls"},
                    {"Blocked", "policy_blocks"}, {"Median time", "agent_latency"})));
}

int compare_verify(const struct fak_verify *host)
{
    present(host);
    FAK_AUTO_JSON cJSON *preflight = fak_evidence_json(host, PREFLIGHT_FILE, PREFLIGHT_SHAPE);
    const cJSON *arms = fak_json_get(preflight, "arms");
    if (!fak_json_first(fak_json_get(preflight, "items")))
        fak_evidence_fault(host, PREFLIGHT_FILE, "\"items\" is empty");
    if (host->given->flag("fixture")) {
        host->classify(FAK_SIMULATED);
        host->note("FIXTURE: the tasks are invented and graded without a container. This is no "
                   "SWE-bench score, and no official grade");
    } else if (host->given->flag("preflight_only")) {
        host->classify(FAK_PLAN);
    }
    FAK_AUTO char *missing = describe_missing(fak_json_get(preflight, "items"));
    if (fak_json_first(arms) || !*missing) /* no arm is opened when a tool is known to be absent */
        fak_check_arms_differ(host, fak_json_at(arms, 0), fak_json_at(arms, 1));
    FAK_EACH (item, fak_json_get(preflight, "items"))
        host->check(fak_json_words(item, "id"), fak_json_true(item, "ok"), "%s",
                    fak_json_words(item, "detail"));
    if (*missing)
        host->pending("%s", missing);
    else if (!host->given->flag("preflight_only"))
        fak_hand_over(host, compare(host, preflight));
    return 0;
}
