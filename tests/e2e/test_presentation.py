"""What the terminal and the top of report.html tell a reader."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import FAKRUN, SIM_SERVICE, entry, fakrun
from mocks import DONE, delta, engine
from test_reports import Page

SMALL = ["--output-tokens=4", "--warmup=0", "--requests=16"]


def rows_of(output, title):
    """The cells of a table in the terminal, without its line of units."""
    headings, _, *rows = output.partition(f"{title}:\n")[2].partition("\n\n")[0].splitlines()
    return [
        dict(zip(*(re.split("  +", x.strip()) for x in (headings, row)), strict=False))
        for row in rows
    ]


@pytest.mark.timed
def test_a_valid_run_that_misses_its_slo_says_both(run, serve):
    url = serve(engine(ttft=lambda body: 0.05)).url
    done = run("rung", "sweep", "--url", url, "--concurrency=2,4", "--goodput-ttft-ms=4", *SMALL)
    assert (done.code, done.status) == (0, "COMPLETE"), done
    assert [row["SLO"] for row in rows_of(done.stdout, "Results by load")] == ["missed, 0%"] * 2
    assert "The SLO was missed. At the best load point, 0% of the requests met it." in done.stdout
    page = Page(done)
    opening = page.source.partition("</header>")[0].partition("<header>")[2]
    assert "<h1>No load met the SLO." in opening
    assert '<p class="bad"><b>The SLO was missed.</b>' in opening
    assert "The measurement is valid." in opening
    assert 'class="good"' not in opening
    assert "client's machine" in page.texts


@pytest.mark.timed
def test_a_sweeps_table_has_the_metrics_of_each_point(run, sim):
    url = sim("--ttft-ms=30", "--batch-limit=2")
    done = run("rung", "sweep", "--url", url, "--concurrency=2,8", "--goodput-ttft-ms=60", *SMALL)
    rows = rows_of(done.stdout, "Results by load")
    assert [(row["Concurrency"], row["Errors"], row["SLO"]) for row in rows] == [
        ("2", "0", "met, 100%"),
        ("8", "0", "missed, 12.5%"),
    ]
    for row in rows:
        for heading in ("TTFT p50", "TTFT p99", "TPOT p50", "TPOT p99"):
            name, stat = heading.lower().split()
            metric = done.metric("sweep", name, stat=stat, concurrency=row["Concurrency"])
            assert float(row[heading].rstrip("*")) == pytest.approx(metric["value"], rel=0.006)
            assert row[heading].endswith("*") == (stat == "p99")
    assert f"reached {rows[0]['Throughput']} tok/s at concurrency 2," in done.stdout
    assert "The SLO was met in part. It held at 1 of 2 load points." in done.stdout
    flags = ["--concurrency=8", "--goodput-ttft-ms=60", "--goodput-attainment=0.1", *SMALL]
    assert "The SLO was met." in run("rung", "sweep", "--url", url, *flags).stdout


def test_a_note_on_every_point_is_said_once(run, serve):
    url = serve(lambda x: x.stream([delta(content=" a")] * 4 + [delta("length"), DONE])).url
    done = run("rung", "sweep", "--url", url, "--model=m", "--concurrency=1,2,4", *SMALL)
    assert done.notes("sweep").count("replies had no usage") == 3
    assert done.stdout.count("replies had no usage") == 1
    assert "concurrency 1; concurrency 2; concurrency 4: 16 replies had no usage" in done.stdout


def test_a_failed_run_has_no_finding_and_its_paths_open(battery, serve):
    refusing = serve(lambda exchange: exchange.reply({"error": "no"}, 400)).url
    done = battery(
        entry("arm", "x", url=refusing, model="m")
        + entry("rung", "sweep", arm="x", concurrency=[1], requests=2, warmup=0)
        + entry("service", "engine", command=["false"], ready="http://127.0.0.1:${engine.port}")
        + entry("rung", "other", plugin="trial", needs=["engine"])
    )
    paths = re.findall(r"\S*private/[\w./-]*\w|(?<=Report: ).*", done.output)
    assert {Path(path).name for path in paths} == {"errors.jsonl", "engine.log", "report.html"}
    assert all(Path(path).is_absolute() and Path(path).is_file() for path in paths)
    assert "<h1>&#34;sweep&#34; failed: c1.requests_succeeded: " in Page(done).source


def test_the_report_says_what_was_measured_and_hides_a_key(battery):
    command = f"env MY_TOKEN=hunter2-abc {FAKRUN} sim --model m --cache-tokens 999"
    command += " --listen 127.0.0.1:${engine.port}"
    secrets = [
        "H=Authorization: Bearer hunter2",
        "U=http://me:hunter2@host/v1",
        "S=a --api-key hunter2",
    ]
    words = command.split()
    done = battery(
        entry("service", "engine", command=[*words[:2], *secrets, *words[2:]])
        + entry("arm", "x", url="http://127.0.0.1:${engine.port}", gpus=4)
        + entry(
            "rung",
            "sweep",
            arm="x",
            rate=[50],
            requests=8,
            input_tokens=64,
            arrivals="poisson",
            concurrency=[8],
        )
    )
    page = Page(done)
    rows = dict(re.findall("<tr><th>(.*)</th><td>(.*)</td>", page.source.partition("</header>")[0]))
    assert rows["Server command"] == command.replace("hunter2-abc", "*** *** U=http://host/v1 ***")
    assert (rows["Model"], rows["GPUs"], rows["Input length"]) == ("m", "4", "64 tokens")
    assert ("Poisson" in rows["Arrivals"], rows["Text"]) == (True, "random words")
    assert "hunter2" not in page.source


@pytest.mark.timed
def test_a_matrix_with_repeats_shows_the_means_of_each_combination(battery):
    done = battery(
        "repeats = 2\n[matrix]\nlength = [2, 8]\n"
        + SIM_SERVICE
        + entry("arm", "x", url="http://127.0.0.1:${engine.port}")
        + entry("rung", "sweep", arm="x", concurrency=[4], output_tokens="${length}", warmup=0)
    )
    rows = rows_of(done.stdout, "Results by load")
    means = [
        metric["value"]
        for result in done.json("pooled.json")["results"]
        for metric in result["metrics"]
        if metric["name"] == "output_throughput"
    ]
    assert [row["length"] for row in rows] == ["2", "8"]
    shown = [float(row["Throughput"].replace(",", "")) for row in rows]
    assert shown == pytest.approx(means, abs=0.5)
    low, high = (row["Throughput"] for row in rows)
    assert f"ranged from {low} tok/s with length=2 to {high} tok/s with length=8." in done.stdout


def test_the_demo_ends_in_one_screen_without_a_warning(demo):
    assert len(demo.stdout.splitlines()) <= 24
    assert not re.search("note:|warning", demo.output, re.I)
    assert f"Report: {demo.folder}/report.html" in demo.stdout


def test_series_differ_without_colour_and_points_have_values(demo):
    svg = ElementTree.parse(demo.folder / "sweep-mtp/sweep.svg")
    lines = svg.findall(".//{*}polyline")
    assert len({line.get("stroke-dasharray") for line in lines}) == len(lines) == 2
    tips = [title.text for title in svg.findall(".//{*}path/{*}title")]
    assert sum(bool(re.search(r"Output tokens/s for each GPU: \d", tip)) for tip in tips) == 2


@pytest.mark.timed
def test_progress_gives_the_time_left(run, sim):
    flags = ["--concurrency=1,2", "--duration-s=7.5", "--warmup=0", "--output-tokens=4"]
    done = run("rung", "sweep", "--url", sim(), *flags)
    assert re.search(r"running sweep \(10 s\): \d+%, about [3-8] s left; point 2 of 2", done.output)


def test_a_report_opens_with_the_curve_and_not_with_a_points_timeline(run, sim):
    done = run("rung", "sweep", "--url", sim(), "--concurrency=1,2", "--duration-s=3.2")
    opening, _, rest = Page(done).source.partition("</header>")
    assert opening.count("<svg") == 1
    timeline = 'class="scrolls"><svg'
    assert (opening.count(timeline), rest.count(timeline)) == (0, 2)


WRONG_UNDER_LOAD = ["--corrupt-one-in=1", "--corrupt-above=2"]
WITH_CANARIES = ["--canaries=generated", "--canary-share=0.5", "--goodput-ttft-ms=5000"]


@pytest.mark.timed
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_point_that_failed_supports_no_finding_and_meets_no_slo(run, sim, repeats):
    flags = ["--url", sim(*WRONG_UNDER_LOAD), *WITH_CANARIES, "--requests=40", "--output-tokens=4"]
    done = run("rung", "sweep", *flags, "--concurrency=1,8", f"--repeats={repeats}")
    assert re.search(r'Part of "sweep" did not pass\. Within .* at concurrency 1,', done.stdout)
    assert "The SLO was met in part. It held at 1 of 2 load points; those" in done.stdout
    alone = run("rung", "sweep", *flags, "--concurrency=8", f"--repeats={repeats}")
    assert "The SLO was not judged." in alone.stdout
    assert "met, " not in alone.stdout
    assert "<h1>&#34;sweep&#34; failed: " in Page(alone).source


@pytest.mark.timed
def test_a_row_says_that_a_repeat_of_it_failed(run, serve):
    def tokens(body):
        sent.append(body)
        return ["w"] * (1 if len(sent) > 30 else body.get("max_tokens", 4))

    sent = []
    flags = ["--concurrency=2", "--goodput-ttft-ms=5000", "--repeats=2", *SMALL]
    done = run("rung", "sweep", "--url", serve(engine(tokens)).url, *flags)
    (row,) = rows_of(done.stdout, "Results by load")
    assert (row["Checks"], row["Errors"], row["SLO"]) == ("FAILED in a repeat", "-", "100%*")


def test_replies_of_one_token_show_nothing_about_a_limit_on_tpot(run, sim):
    flags = ["--concurrency=1", "--requests=8", "--output-tokens=1", "--goodput-tpot-ms=50"]
    assert "The SLO was not judged." in run("rung", "sweep", "--url", sim(), *flags).stdout


@pytest.mark.timed
def test_a_pull_requests_heading_says_that_the_candidate_failed_elsewhere(run, sim):
    def measure(*flags):
        return run("rung", "sweep", "--url", sim(*flags), "--concurrency=1,8", *SMALL).folder

    runs = measure(), measure("--batch-limit=1", "--queue-limit=1")
    done = fakrun("diff", *runs, "--markdown", "--fail-on=requests_ok{concurrency=1}:1%")
    assert done.stdout.startswith("### fakrun diff: 1 HOLDS, but part of the candidate FAILED\n")
