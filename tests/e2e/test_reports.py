import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

from harness import entry, trial

HOSTILE = "<script>alert(1)</script>\"'><img src=//x>]]> [a](b) `c` |\x1b[2J\n# =1+1"


class Page(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.source = (run.folder / "report.html").read_text()
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        if "body" in self.tags and data.strip():
            self.texts.append(data.strip())


def test_the_demos_report_stands_alone_and_marks_every_simulated_figure(demo):
    page = Page(demo)
    assert "This is a rehearsal, not a measurement." in page.texts[:4]
    names = dict.fromkeys(rung.partition("--")[0] for rung in demo.statuses)
    assert page.links == [f"#rung-{name}" for name in names] * 2
    assert not {"script", "link", "img"} & set(page.tags)
    for title in ("Added latency by case", "Throughput against", "Distribution of the time to"):
        assert any(text.startswith(title) for text in page.texts)
    *charts, _ = re.findall("<svg.*?</svg>", page.source, re.DOTALL)
    once = [rung for rung in demo.statuses if rung in names]
    figures = re.findall('<td class="figure">.*?</td>', page.source)
    assert len(figures) == sum(len(demo.result(rung)["metrics"]) for rung in once)
    assert len(charts) >= 9
    marked = [f for f in figures if "simulated" in f.lower()]
    served = ("preflight", "witness", "tax", "frontier", "capacity", "sweep-stp", "sweep-mtp")
    assert len(marked) == sum(len(demo.result(rung)["metrics"]) for rung in served)
    drawn_unasked = 3  # the witness's rates, and the bars of the matrix
    assert sum("simulated" in chart.lower() for chart in charts) == drawn_unasked + sum(
        len(demo.result(rung).get("charts", [])) for rung in served
    )


def test_a_private_plugin_gets_charts_and_its_waivers_are_shown(battery):
    run = battery(
        trial("plain", act="floor", margin=1)
        + trial("adorned", act="adorn", text="by decree")
        + trial("extra", act="fail", required=False)
    )
    page = Page(run)
    assert "FLOOR: computed, not measured on a server" in page.texts
    assert run.result("adorned")["charts"][0]["points"][0]["y"] == [3, 0, 9]
    assert page.tags.count("svg") == 3
    for sentence in (
        "the check too_hard was waived: by decree",
        '"extra" did not pass: it is FAIL',
    ):
        assert sentence in " ".join(page.texts[:8])
        assert sentence in run.stdout
        assert sentence in (run.folder / "BENCHMARK-AUTHORITY-DRAFT.md").read_text()


def test_a_lower_bound_is_shown_as_one(battery):
    run = battery(trial("a", at_least=True, margin=1))
    page = Page(run)
    assert "at least <b>3</b>" in page.source
    assert "svg" not in page.tags  # no bar
    for text in (run.stdout, (run.folder / "FINAL-CHECK.md").read_text()):
        assert "at least 3 things" in text


def test_identity_is_observed_or_only_declared(battery, sim):
    identity = '[identity]\nmodel = "m"\nengine = "vllm"\nquant = "fp8"\n'
    run = battery(identity + entry("arm", "x", url=sim()) + trial("a", arm="x"))
    basis = run.json("final-check.json")["identity_basis"]
    assert (basis["model"]["basis"], basis["quant"]["basis"]) == ("observed", "declared")
    assert "declared; the server says fakrun-sim" in Page(run).texts
    unmet = battery(identity + trial("a")).json("final-check.json")["identity_basis"]
    assert unmet["model"]["basis"] == "declared"


def test_junit_fails_when_the_run_does(battery):
    def totals(run):
        suites = ElementTree.parse(run.folder / "junit.xml").getroot()
        assert all(int(suite.get("tests")) == len(suite.findall("testcase")) for suite in suites)
        kinds = ("failures", "errors", "skipped")
        return {suite.get("name"): [int(suite.get(kind)) for kind in kinds] for suite in suites}

    failed = battery(trial("a", act="fail") + trial("b", act="crash") + trial("c", needs="a"))
    assert totals(failed) == {
        "a": [2, 0, 0],
        "b": [0, 1, 0],
        "c": [0, 0, 1],
        "final check": [1, 0, 0],
    }
    passed = battery(trial("a") + trial("b", act="fail", required=False))
    assert totals(passed) == {"a": [0, 0, 0], "b": [0, 0, 2], "final check": [0, 0, 0]}


def test_text_stays_text(run, manifest):
    head = f"format = 1\nname = {json.dumps(HOSTILE)}\n[vars]\nword = ''\n"
    path = manifest(trial("a", act="adorn", text="${word}", unit=HOSTILE, margin=1), head=head)
    done = run(path, "--set", f"word={HOSTILE}")
    page = Page(done)
    assert (done.code, done.verify().returncode, page.links) == (0, 0, [])
    assert not {"script", "img"} & set(page.tags)
    assert any("<script>alert(1)</script>" in text for text in page.texts)
    assert (
        ElementTree.parse(done.folder / "junit.xml").getroot().get("name").startswith(HOSTILE[:30])
    )
    assert "\x1b" not in done.output + done.verify().output + page.source
    for name in ("FINAL-CHECK.md", "BENCHMARK-AUTHORITY-DRAFT.md"):
        prose = re.sub("``.*``", "", (done.folder / name).read_text())
        assert not re.search(r"<script|<img|(?<!\\)\]\(|\n# =", prose)
