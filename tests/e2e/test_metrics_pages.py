"""Entries of `metrics_urls` that stand for several pages."""

import pytest
from harness import SIM_SERVICE, entry, fakrun, free_hundred
from mocks import engine

SWEEP = entry("rung", "sweep", arm="a", concurrency=2, requests=4, warmup=0, output_tokens=4)


def rank(number):
    return lambda exchange: exchange.reply(b"vllm:prompt_tokens_total %d\n" % number)


def pages_read(done, point="c2"):
    pages = done.json(f"sweep/evidence/{point}/point.json")["counters_before"]
    return [(page["role"], page["counters"]["prompt_tokens"]) for page in pages]


def test_a_port_range_names_a_page_on_each_port(battery, serve):
    port = 100 * free_hundred()
    for number in range(4):
        serve(rank(number), port=port + number)
    pages = [
        f"prefill=http://127.0.0.1:{port + 3}-{port + 3}/a-b:1-2",
        f"decode=http://${{host}}:{port}-${{last}}/metrics",
    ]
    variables = f'[vars]\nhost = "127.0.0.1"\nlast = {port + 2}\n'
    done = battery(
        variables + entry("arm", "a", url=serve(engine()).url, metrics_urls=pages) + SWEEP
    )
    assert pages_read(done) == [("prefill", 3), ("decode", 0), ("decode", 1), ("decode", 2)]


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        ("h:8207-8200", "from low to high"),
        ("h:0-3", "from 1 to 65535"),
        ("h:65535-65536", "from 1 to 65535"),
        ("h:8200-", "such as 8200-8207"),
        ("h:-8200", "such as 8200-8207"),
        ("h:1-2-3", "such as 8200-8207"),
        ("h:8200-9207", "has 1008 ports, and 256 is the most"),
        ("${engine.host.0}:2-1", "from low to high"),
        ("${engine.host.0}:1-2", None),
        ("[::1]:1-256", None),
        ("user:a-b@my-host", None),
    ],
)
def test_a_port_range_is_checked_before_anything_starts(manifest, address, complaint):
    arm = entry("arm", "a", url="http://h", metrics_urls=[f"http://{address}/metrics"])
    done = fakrun("plan", manifest(SIM_SERVICE + "nodes = 1\n" + arm + SWEEP))
    assert done.returncode == (2 if complaint else 0), done.output
    assert (complaint or "") in done.stderr
