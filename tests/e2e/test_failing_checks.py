"""Evidence that a sound run does not leave, and the check that each edit must fail."""

from quick_host import fails, stored

STATEMENT, TASKS = "evidence/statement.json", "evidence/tasks.jsonl"
GRADES, CONTROLS = "evidence/grades.jsonl", "evidence/controls.jsonl"


def restate(evidence, edit):
    """Edits the pins and the contract's terms alike, so that the statement stays true."""
    edit(evidence.pins["rungs"])
    edit(evidence[STATEMENT]["terms"]["rungs"])


@fails("contract", "states_the_pins")
def test_a_statement_that_differs_from_the_pins(evidence):
    evidence[STATEMENT]["terms"]["budgets"]["agent_workers"] = 9


@fails("contract", "stated_before_measuring")
def test_a_contract_that_comes_after_a_measurement(evidence):
    restate(evidence, lambda rungs: rungs.update(contract=rungs.pop("contract")))
    paths = evidence[STATEMENT]["terms"]["result_paths"]
    paths.sort(key=lambda path: path.startswith("contract/"))


@fails("contract", "models_pinned")
def test_an_engine_with_another_model_than_the_identity(evidence):
    evidence.pins["arms"]["stp"]["model"] = "other"
    evidence[STATEMENT]["terms"]["arms"][0]["model"] = "other"


@fails("contract", "one_selection")
def test_two_rungs_that_pin_different_tasks(evidence):
    restate(evidence, lambda rungs: rungs["llmd"]["pins"].update(selection=["other__task-1"]))


@fails("dsa", "ceilings_measured")
def test_a_ceiling_of_zero(evidence):
    evidence["evidence/ceilings.json"]["bytes_per_s"] = 0


@fails("dsa", "all_measured")
def test_a_context_that_was_not_measured(evidence):
    del evidence["evidence/points.jsonl"][1]


@fails("dsa", "all_measured")
def test_a_stage_with_too_few_samples(evidence):
    del evidence["evidence/points.jsonl"][0]["ms"]["topk"][3:]


@fails("fanbench", "whole_grid")
def test_a_cell_that_is_missing(evidence):
    evidence["evidence/cells.jsonl"].pop()


@fails("fanbench", "every_call_adjudicated")
def test_a_call_that_was_not_judged(evidence):
    evidence["evidence/cells.jsonl"][1]["trials"][0]["isolated"]["judged"] -= 1


@fails("fanbench", "no_share_control")
def test_agents_that_share_nothing_and_gain(evidence):
    shared = evidence[CONTROLS][0]["trials"][3]["shared"]
    shared |= {"answered": shared["answered"] + 1, "executed": shared["executed"] - 1}


@fails("fanbench", "write_heavy_control")
def test_writers_that_lose_nothing(evidence):
    for trial in evidence[CONTROLS][1]["trials"]:
        saved, shared = trial["isolated"]["answered"], trial["shared"]
        shared |= {"answered": min(saved, shared["judged"]), "repaired": 99}
        shared["executed"] = shared["judged"] - shared["answered"]


@fails("fanbench", "no_share_control", "write_heavy_control")
def test_controls_that_were_not_run(evidence):
    evidence[CONTROLS].clear()


@fails("llmd", "lint")
def test_a_warning_under_strict(evidence):
    evidence["evidence/lint.json"] = stored("llmd", "failing")["evidence/lint.json"]
    evidence["evidence/lint.json"][0]["severity"] = "warning"
    assert not evidence.verify().failed
    evidence.options["strict"] = True


@fails("llmd-witness", "sweep-split")
def test_a_sweep_without_a_point(evidence):
    evidence.needs["sweep-split"].seal["units"].clear()


@fails("preflight", "architecture")
def test_a_card_that_is_too_old(evidence):
    evidence.options["gpu_name"] = "A100"


@fails("preflight", "memory")
def test_a_node_that_is_too_small(evidence):
    evidence.options["gpu_memory_total_gb"] = 640


@fails("preflight", "gpu_count")
def test_more_gpus_than_the_node_has(evidence):
    evidence.options["gpus_used"] = 16


@fails("radixbench", "few-shot.cache_hits")
def test_a_tree_that_reuses_other_than_sorting_finds(evidence):
    evidence["evidence/workloads.jsonl"][0]["sorted_overlap"] += 1


@fails("radixbench", "agents.budgets_swept")
def test_a_budget_that_was_not_tried(evidence):
    evidence["evidence/passes-3.jsonl"].pop()


@fails("radixbench", "agents.budgets_swept")
def test_a_pass_that_lacks_a_request(evidence):
    evidence["evidence/passes-3.jsonl"][-1]["reused"].pop()


@fails("radixbench", "agents.budgets_swept")
def test_a_request_that_reuses_more_than_the_budget(evidence):
    played = evidence["evidence/passes-3.jsonl"][2]
    played["reused"][-1] = played["budget"] + 1


@fails("radixbench", "poisoned_suffix_gone")
def test_a_poisoned_branch_that_stays(evidence):
    evidence["evidence/witness.json"]["poisoned_match_after"] += 1


@fails("radixbench", "benign_sibling_kept")
def test_a_benign_branch_that_goes(evidence):
    evidence["evidence/witness.json"]["benign_match_after"] -= 1


@fails("sessionbench", "t50-a5.counts_match_formulas")
def test_a_session_that_cached_one_token_more(evidence):
    evidence["evidence/cells.jsonl"][0]["arms"][2]["requests"][0][1] += 1


@fails("swebench-floor", "counts_match_formulas")
def test_an_instance_that_computed_one_token_more(evidence):
    evidence["evidence/instances.json"]["instances"][2]["prefill"][1][2] += 1


@fails("swebench-floor", "all_instances")
def test_fewer_instances_than_the_limit(evidence):
    evidence.options["limit"] = 7


@fails("swebench-floor", "spawned_verdicts_agree")
def test_a_hook_that_gave_no_verdict(evidence):
    evidence["evidence/timing.json"]["verdicts"][0][1] = None


@fails("sweep-stp", "all_points_measured")
def test_a_point_that_was_not_measured(evidence):
    evidence.options["concurrency"].append(64)


@fails("turntax", "counters_consistent")
def test_counters_that_differ_from_the_calls(evidence):
    evidence["evidence/setup.json"]["counters"]["denies"] += 1


@fails("swebench-compare", "grading.graded")
def test_a_harness_that_failed(evidence):
    evidence[GRADES][1]["exit_code"] = 1


@fails("swebench-compare", "grading.own_run_ids", "digests_match_sources")
def test_two_grades_under_one_run_id(evidence):
    evidence[GRADES][1]["run_id"] = evidence[GRADES][0]["run_id"]


@fails("swebench-compare", "digests_match_sources")
def test_a_digest_with_other_tokens_than_its_trajectory(evidence):
    evidence[TASKS][0]["digest"]["prompt_tokens"] += 1


@fails("swebench-compare", "arms_differ")
def test_two_arms_at_one_endpoint(evidence):
    first, second = evidence["evidence/preflight.json"]["arms"]
    second["endpoint"] = first["endpoint"]


def test_a_comparison_of_no_task_fails():
    evidence = stored("swebench-compare")
    evidence.pins["rungs"]["swebench-compare"]["pins"]["selection"] = []
    assert "agent_ran" in evidence.verify().failed
