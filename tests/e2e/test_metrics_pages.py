"""Entries of `metrics_urls` that stand for several pages."""

import itertools
import re
import shutil
from urllib.parse import parse_qsl, urlsplit

import pytest
from harness import OUR_GATEWAY, SIM_SERVICE, entry, fakrun, free_hundred
from mocks import engine

SELECTOR = "llm-d.ai/role=decode,size in (a, b)"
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
        ("pods{a/b=c}", "a label selector and their ports"),
        ("pods{}:1", "a label selector and their ports"),
        ("pods{a=b:1", "a label selector and their ports"),
        ("pods{a=b}:metrics", "such as 8200-8207"),
        ("pods{a/b=c}:8200", None),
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


class Api:
    """Lists `pods` as the API server does, two in a page."""

    def __init__(self, serve, tls, folder):
        self.pods, self.status = [], 200
        self.server = serve(self.answer, tls=tls)
        folder.mkdir()
        (folder / "token").write_text("own-token\n")
        (folder / "namespace").write_text("bench")
        shutil.copy(tls.certificate, folder / "ca.crt")
        self.env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "FAKRUN_SERVICE_ACCOUNT": str(folder)}
        self.env["KUBERNETES_SERVICE_PORT"] = str(self.server.server_port)

    def answer(self, exchange):
        url = urlsplit(exchange.path)
        query = dict(parse_qsl(url.query))
        asked = (url.path, exchange.headers["Authorization"])
        if self.status != 200 or asked != ("/api/v1/namespaces/bench/pods", "Bearer own-token"):
            return exchange.reply({"kind": "Status", "message": "pods is forbidden"}, self.status)
        found = self.pods if query["labelSelector"] == SELECTOR else []
        first = int(query.get("continue", "+/0=").strip("+/="))
        metadata = {"continue": f"+/{first + 2}="} if found[first + 2 :] else {}
        return exchange.reply({"kind": "PodList", "metadata": metadata, "items": found[first:][:2]})


def pod(number, uid="first", restarts=0, state="running", ready=True, **status):
    containers = [{"restartCount": restarts, "state": {state: {}}}]
    conditions = [{"type": "Ready", "status": str(ready)}]
    usual = {"phase": "Running", "podIP": f"127.0.77.{number}", "conditions": conditions}
    return {
        "metadata": {"name": f"hidden-{number}", "uid": f"{uid}-{number}"},
        "status": usual | {"containerStatuses": containers} | status,
    }


@pytest.fixture
def api(serve, tls, tmp_path):
    return Api(serve, tls, tmp_path / "account")


@pytest.fixture
def sweep_pods(battery, serve, api):
    """Pods 1 to 4 have two ranks each. `during` is called with each measured request."""
    port = 100 * free_hundred()
    for number, offset in itertools.product(range(1, 5), range(2)):
        serve(rank(10 * number + offset), host=f"127.0.77.{number}", port=port + offset)

    def start(during=lambda: None, gateway=False, concurrency=2):
        def behave(exchange):
            if b"ignore_eos" in exchange.raw:
                during()
            return engine()(exchange)

        pages = [f"decode=http://pods{{{SELECTOR}}}:{port}-{port + 1}/metrics"]
        text = entry("arm", "raw" if gateway else "a", url=serve(behave).url, metrics_urls=pages)
        text += entry("arm", "a", fronts="raw", command=OUR_GATEWAY) if gateway else ""
        text += SWEEP.replace("concurrency = 2", f"concurrency = {concurrency}")
        return battery(text, env=api.env)

    return start


def test_every_rank_of_every_pod_is_read_and_no_pod_is_named(sweep_pods, api):
    api.pods = [pod(1), pod(2), pod(3)]
    done = sweep_pods()
    assert pages_read(done) == [("decode", number) for number in (10, 11, 20, 21, 30, 31)]
    assert (done.faults(), "The run verifies" in done.verify().stdout) == (set(), True), done
    assert "c2.pods_unchanged" in [check["id"] for check in done.result("sweep")["checks"]]
    stored = b"".join(path.read_bytes() for path in done.folder.rglob("*") if path.is_file())
    assert not re.search(rb"hidden-|first-\d|127\.0\.77|own-token", stored)


@pytest.mark.parametrize(
    ("later", "fails"),
    [
        ([pod(1), pod(2, restarts=1)], True),
        ([pod(1), pod(2, uid="second")], True),
        ([pod(1), pod(2, state="terminated")], True),
        ([pod(1), pod(2, initContainerStatuses=[{"restartCount": 1}])], True),
        ([pod(1)], True),
        ([pod(1), pod(2), pod(3)], True),
        ([pod(1), pod(2, ready=False)], False),
    ],
)
def test_a_pod_that_changes_during_a_point_fails_it(sweep_pods, api, later, fails):
    api.pods = [pod(1), pod(2)]
    done = sweep_pods(lambda: setattr(api, "pods", later))
    assert ("c2.pods_unchanged" in done.failed_checks("sweep")) == fails, done


@pytest.mark.parametrize("gateway", [False, True])
def test_the_next_point_reads_the_pod_that_took_its_place(sweep_pods, api, gateway):
    api.pods = [pod(1), pod(2)]
    done = sweep_pods(lambda: setattr(api, "pods", [pod(1), pod(4)]), gateway, [1, 2])
    assert done.faults() == {"c1.pods_unchanged"}, done
    assert [number for _, number in pages_read(done)] == [10, 11, 40, 41]


@pytest.mark.parametrize("later", [[pod(1)], [pod(1), pod(2, restarts=1, ready=False)]])
def test_a_point_that_begins_without_a_pod_fails_too(sweep_pods, api, later):
    api.pods = [pod(1), pod(2)]
    done = sweep_pods(lambda: setattr(api, "pods", later), concurrency=[1, 2])
    assert done.faults() == {"c1.pods_unchanged", "c2.pods_unchanged"}, done


def test_a_point_fails_if_its_pods_can_no_longer_be_listed(sweep_pods, api):
    api.pods = [pod(1)]
    done = sweep_pods(lambda: setattr(api, "status", 503))
    assert done.faults() == {"c2.pods_unchanged"}, done


@pytest.mark.parametrize(
    ("pods", "status", "message"),
    [
        ([], 200, f"no pod in this namespace has the labels {SELECTOR}"),
        ([pod(1), pod(2), pod(3, phase="Pending")], 200, "pod hidden-3 is Pending"),
        ([pod(1, ready=False)], 200, "pod hidden-1 is not ready"),
        ([pod(1)], 403, "give the service account a Role to list pods"),
    ],
)
def test_pods_that_do_not_serve_stop_the_rung(sweep_pods, api, pods, status, message):
    api.pods, api.status = pods, status
    done = sweep_pods()
    assert (done.statuses, message in done.output) == ({"sweep": "ERROR"}, True), done
    assert "hidden" not in done.result("sweep")["reason"]


def test_outside_a_pod_the_rung_is_pending(sweep_pods, api):
    api.env = {}
    done = sweep_pods()
    assert (done.code, "--on kubernetes" in done.result("sweep")["reason"]) == (3, True), done
