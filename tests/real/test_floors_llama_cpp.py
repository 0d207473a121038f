"""How much of the floors' possible reuse llama-server gets, with its one slot."""

import json

import pytest
from harness import entry

# Odd lengths, so that the counts show that this engine caches single tokens and not blocks.
SESSION = {"turns": 4, "agents": 1, "prefix": 128, "decode": 7, "result": 16}


def share(done, rung):
    metric = done.metric(rung, "live_share_of_possible")
    assert metric["evidence"] == "live"
    return metric["value"]


def test_the_engine_reports_its_reuse_and_none_without_its_cache(battery, llama, tmp_path):
    shared, first, second = range(16), range(100, 164), range(200, 264)
    requests = [[*shared, *own, *range(turn)] for turn in (0, 8) for own in (first, second)]
    (tmp_path / "w.json").write_text(json.dumps({"name": "two", "requests": requests}))
    done = battery(
        entry("arm", "llama", url=f"{llama}/v1", model="m")
        + entry("rung", "sessionbench", arm="llama", **SESSION)
        + entry("rung", "uncached", plugin="sessionbench", arm="llama", **SESSION)
        + "extra_body = { cache_prompt = false }\n"
        + entry("rung", "radixbench", arm="llama", workload="w.json"),
        timeout=600,
    )
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    print({rung: share(done, rung) for rung in done.statuses})
    assert share(done, "sessionbench") == pytest.approx(1, abs=0.03)
    assert share(done, "uncached") == 0
    assert 0.2 < share(done, "radixbench") < 1.03
