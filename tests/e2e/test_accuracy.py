"""The accuracy rung. tests/unit/answers.c has the rules of grading."""

import json
import re
import threading
import time

import pytest
from harness import entry, fakrun
from mocks import engine
from quick_host import evidence_in

NUMBERS = range(100, 140)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def questions(tmp_path):
    rows = [{"prompt": f"Double {n}", "expect": str(2 * n)} for n in NUMBERS]
    return write_lines(tmp_path / "questions.jsonl", rows)


def doubling(knows=lambda n: True, words="It is {}"):
    def say(body):
        n = int(re.search(r"\d+", body["messages"][-1]["content"])[0])
        return words.format(2 * n if knows(n) else 7).split()

    return engine(say=say)


@pytest.fixture
def score(run, questions):
    def ask(servers, *flags, file=questions):
        urls = [f"--url={server.url}" for server in servers]
        return run("rung", "accuracy", *urls, "--questions", file, *flags)

    return ask


def test_the_accuracy_has_an_interval_and_a_floor(score, serve):
    server = serve(doubling(lambda n: n % 4))
    done = score([server], "--min-accuracy=0.75")
    accuracy = done.metric("accuracy", "accuracy")
    assert (done.status, accuracy["value"], accuracy["n"]) == ("COMPLETE", 0.75, 40), done
    assert accuracy["ci95"] == pytest.approx([0.5981, 0.8581], abs=1e-4)
    assert {chat["temperature"] for chat in server.chats()} == {0}
    assert [row["right"] for row in done.export("--requests")].count("false") == 10
    done = score([server], "--min-accuracy=0.8", "--limit=20")
    assert (done.code, done.failed_checks("accuracy")) == (1, {"raw.min_accuracy"})
    assert done.metric("accuracy", "accuracy")["n"] == 20
    assert "The run verifies" in done.verify().stdout


def test_the_concurrency_is_the_one_chosen(score, serve):
    def counting(exchange):
        if exchange.raw:
            together.wait(20)
            time.sleep(0.01)
        return chat(exchange)

    together, chat = threading.Barrier(5), doubling()
    done = score([serve(counting)], "--concurrency=5")
    assert done.json("accuracy/evidence/raw/arm.json")["peak_concurrency"] == 5, done
    assert done.metric("accuracy", "accuracy")["value"] == 1


@pytest.mark.parametrize(
    ("words", "right"),
    [("{}", [1, 1, 1]), ("It is {}.", [1, 0, 1]), ("{} after 2 steps", [1, 0, 0])],
)
def test_gsm8k_is_scored_by_each_match(score, serve, tmp_path, words, right):
    rows = [{"question": f"Double {n}", "answer": f"<<{n}*2>>\n#### {2 * n:,}"} for n in (4, 90)]
    file, server = write_lines(tmp_path / "test.jsonl", rows), serve(doubling(words=words))
    runs = [
        score([server], f"--match={m}", file=file) for m in ("contains", "exact", "last-number")
    ]
    assert [done.metric("accuracy", "accuracy")["value"] for done in runs] == right
    assert "####" not in str(server.chats())


def test_a_spreadsheet_is_read_too(score, serve, tmp_path):
    (tmp_path / "q.csv").write_text(
        "My questions\r\n\r\nPrompt;Expect\r\nDouble 4;8\r\nDouble 5;9\r\n"
    )
    done = score([serve(doubling())], file=tmp_path / "q.csv")
    assert done.metric("accuracy", "accuracy")["value"] == 0.5, done


def test_two_arms_are_compared_in_pairs(battery, serve, questions):
    servers = [serve(doubling(lambda n: n != 100)), serve(doubling(lambda n: n < 130))]
    text = entry("arm", "bf16", url=servers[0].url) + entry("arm", "fp8", url=servers[1].url)
    done = battery(text + entry("rung", "accuracy", arms=["bf16", "fp8"], questions=str(questions)))
    difference = done.metric("accuracy", "accuracy_difference")
    assert (done.status, difference["value"]) == ("COMPLETE", -9 / 40), done
    assert difference["ci95"] == pytest.approx([-0.3696, -0.0590], abs=1e-3)
    assert done.metric("accuracy", "mcnemar_p")["value"] == pytest.approx(24 / 2048)
    assert done.json("accuracy/accuracy.json")["paired"]["gained"] == [0]
    assert "fp8 is less accurate than bf16" in done.notes("accuracy")


def test_one_server_is_not_compared_with_itself(score, serve):
    server = serve(doubling())
    assert score([server, server]).failed_checks("accuracy") == {"arms_differ"}


def test_failed_requests_give_no_accuracy(score, serve):
    def flaky(exchange):
        return (
            exchange.reply({"error": "busy"}, 503)
            if b"Double 11" in exchange.raw
            else chat(exchange)
        )

    chat = doubling()
    done = score([serve(flaky)])
    assert done.failed_checks("accuracy") == {"raw.requests_succeeded"}, done
    assert done.metric("accuracy", "accuracy") is None


def test_replies_are_private_and_are_graded_again(score, serve, tmp_path):
    done = score([serve(doubling())])
    evidence = evidence_in(done.folder, "accuracy")
    evidence["evidence/raw/scores.jsonl"][0]["right"] = False
    assert evidence.verify().failed == {"raw.grades_match_replies"}
    fakrun("pack", done.folder, "-o", tmp_path / "a.zip", "--public")
    verified = fakrun("verify", tmp_path / "a.zip")
    assert verified.returncode == 0, verified.output
    assert "is withheld: raw.grades_match_replies\n" in verified.stdout


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ([{"prompt": "a", "expect": "b"}, {"prompt": "a"}], [], 'q.jsonl:2: give "expect"'),
        ([{"prompt": "a", "expect": " "}], [], 'q.jsonl:1: give "expect"'),
        ([{"expect": "b"}], [], 'q.jsonl:1: give a "prompt"'),
        ([{"prompt": "a", "expect": "b"}], ["--match=last-number"], "which is no number"),
    ],
)
def test_a_bad_file_is_refused(score, serve, tmp_path, rows, flags, message):
    done = score([serve(doubling())], *flags, file=write_lines(tmp_path / "q.jsonl", rows))
    assert (done.code, message in done.output) == (2, True), done
