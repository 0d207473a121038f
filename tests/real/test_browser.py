"""The reports of a sweep, a matrix and the whole battery, in a real browser."""

import os
from pathlib import Path

import pytest
from browser import Browser
from harness import HEAD, Run, entry

OVERLAPS = """[...document.querySelectorAll('svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll('text')].filter(text => text.textContent)
        .map(text => [text.textContent, text.getBoundingClientRect()]);
    return texts.flatMap(([text, a], i) => [
        ...(a.left < frame.left - 1 || a.right > frame.right + 1 ? [[text, 'the edge']] : []),
        ...texts.slice(0, i).filter(([_, b]) =>
            Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
            Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2
        ).map(([other]) => [text, other])]);
})"""
SWEEP = entry(
    "rung",
    "sweep",
    arm="server",
    concurrency=[1, 2, 3, 4, 8, 32],
    output_tokens=8,
    duration_s=0.5,
    goodput_ttft_ms=40,
)
SIM = "fakrun sim --model m --listen 127.0.0.1:${engine.port}"
SERVER = entry("arm", "server", url="http://127.0.0.1:${engine.port}", gpus=2) + entry(
    "service",
    "engine",
    command=[*SIM.split(), "--batch-limit", "${batch_limit}"],
)
MANIFESTS = {
    "sweep": "[vars]\nbatch_limit = 4\n" + SERVER + SWEEP,
    "matrix": "repeats = 2\n[matrix]\nbatch_limit = [2, 4, 16]\n" + SERVER + SWEEP,
}


@pytest.fixture(scope="module", params=[*MANIFESTS, "battery"])
def report(request, tmp_path_factory):
    if request.param == "battery":
        return request.param, request.getfixturevalue("demo").folder / "report.html"
    folder = tmp_path_factory.mktemp(request.param)
    (folder / "test.toml").write_text(HEAD + MANIFESTS[request.param])
    return request.param, Run(folder / "run", folder / "test.toml").folder / "report.html"


@pytest.fixture
def browser(report, tmp_path):
    opened = Browser(tmp_path / "profile")
    yield opened
    opened.close()


@pytest.mark.parametrize("width", [1280, 390])
def test_a_report_opens_cleanly_and_fits_the_screen(browser, report, width):
    name, path = report
    browser.open(path, width)
    if os.environ.get("FAKRUN_SCREENSHOTS"):
        height = min(browser.evaluate("document.documentElement.scrollHeight"), 2400)
        browser.screenshot(
            Path(os.environ["FAKRUN_SCREENSHOTS"]) / f"{name}-{width}.png", 0, height
        )
    assert browser.evaluate("document.querySelectorAll('header svg').length") == 1
    browser.evaluate("document.querySelectorAll('details').forEach(folded => folded.open = true)")
    assert browser.evaluate("document.documentElement.scrollWidth") <= width
    assert browser.evaluate(OVERLAPS) == []
    assert (
        browser.heard("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown") == []
    )
    requests = browser.heard("Network.requestWillBeSent")
    assert [sent["request"]["url"] for sent in requests] == [path.resolve().as_uri()]


def test_no_table_is_cut_off_in_print(browser, report):
    a4_px = 720
    browser.call("Emulation.setEmulatedMedia", media="print")
    browser.open(report[1], a4_px)
    assert browser.evaluate("document.documentElement.scrollWidth") <= a4_px


def test_the_browser_would_notice_a_bad_page(tmp_path):
    page = tmp_path / "bad.html"
    page.write_text(
        '<img src="absent.png"><svg><text y="20">one</text><text y="22">two</text></svg>'
    )
    browser = Browser(tmp_path / "profile")
    browser.open(page, 390)
    found = browser.evaluate(OVERLAPS), browser.heard("Log.entryAdded", "Network.loadingFailed")
    requests = browser.heard("Network.requestWillBeSent")
    browser.close()
    assert (found[0], bool(found[1]), len(requests)) == ([["two", "one"]], True, 2)
