"""Mooncake as aiperf extends it, Bailian, and the CSV files of Azure and BurstGPT."""

import gzip
import json
from itertools import pairwise

import pytest
from harness import fakrun
from mocks import engine

ONCE = ["--concurrency=8", "--replay=once", "--warmup=0"]


@pytest.fixture
def replay(run, serve, tmp_path):
    def play(content, *flags, tpot=0.0):
        if not isinstance(content, str):
            content = "".join(json.dumps(row) + "\n" for row in content)
        (tmp_path / "trace").write_text(content)
        server = serve(engine(tpot=tpot))
        done = run(
            "rung", "sweep", "--url", server.url, "--traces", tmp_path / "trace", *ONCE, *flags
        )
        assert done.faults() <= {"c8.rate_kept"}, done  # which a busy machine may fail
        done.sent = [(h, json.loads(raw)) for _, h, raw in server.requests if b"ignore_eos" in raw]
        (lines,) = done.folder.glob("sweep/evidence/c*/requests.jsonl")
        done.rows = sorted(done.lines(lines), key=lambda row: row["index"])
        return done

    return play


def lengths(done):
    return [(row["reply"]["prompt_tokens"], row["reply"]["completion_tokens"]) for row in done.rows]


def offsets(done):
    return [round((row["due_ns"] - done.rows[0]["due_ns"]) / 1e9, 3) for row in done.rows]


def ended(row):
    return row["sent_ns"] + row["reply"]["end_ns"]


def test_a_later_turn_adds_to_its_session_and_waits_for_the_reply(replay):
    rows = [
        {"session_id": 7, "timestamp": 0, "input_length": 700, "output_length": 30},
        {"session_id": 7, "timestamp": 10, "input_length": 90, "output_length": 5},
        {"session_id": 7, "delay": 200, "input_length": 20, "output_length": 6},
        {"session_id": 7, "timestamp": 2000, "input_length": 10},
    ]
    done = replay(rows, "--session-header=X-Session", "--output-tokens=3", tpot=0.003)
    assert lengths(done) == [(700, 30), (820, 5), (845, 6), (861, 3)]
    first, second, third, _ = done.rows
    assert second["sent_ns"] > ended(first)
    assert third["due_ns"] - ended(second) == pytest.approx(2e8, abs=2e6)
    assert offsets(done)[3] == 2
    chats = [body["messages"] for _, body in done.sent]
    assert all(later[: len(chat)] == chat for chat, later in pairwise(chats))
    assert len({headers["X-Session"] for headers, _ in done.sent}) == 1
    rate = done.metric("sweep", "theoretical_cache_hit_rate")["value"]
    assert rate == pytest.approx((700 + 820 + 845) / 3226)


def test_without_times_the_concurrency_counts_sessions(replay):
    rows = [{"session_id": s, "input_length": 50, "output_length": 4} for s in "abcabc"]
    done = replay(
        rows * 4 + [row | {"session_id": n} for n, row in enumerate(rows * 2)], tpot=0.002
    )
    assert len(done.rows) == 36
    assert done.metric("sweep", "achieved_concurrency")["value"] <= 8
    assert [row["cluster"] for row in done.rows[:8]] == list(range(8))


def test_a_short_file_without_times_is_repeated_to_fill_the_concurrency(run, serve, tmp_path):
    (tmp_path / "t").write_text(
        lines(*[{"session_id": "", "input_length": 20, "output_tokens": 20}] * 3)
    )
    flags = ["--traces", tmp_path / "t", "--concurrency=8", "--requests=24", "--warmup=5"]
    done = run("rung", "sweep", "--url", serve(engine(tpot=0.01)).url, *flags)
    names = ("achieved_concurrency", "input_tokens", "output_tokens")
    assert [done.metric("sweep", name)["value"] for name in names] == [8, 480, 480]
    assert done.json("sweep/evidence/c8/point.json")["warmup"]["sent"] == 5


def test_rows_without_ids_share_nothing(replay):
    done = replay([{"timestamp": t, "input_length": 30, "output_length": 2} for t in (50, 0, 100)])
    assert offsets(done) == [0, 0.05, 0.1]
    assert len({body["messages"][0]["content"][:17] for _, body in done.sent}) == 3
    assert done.metric("sweep", "theoretical_cache_hit_rate")["value"] == 0


def test_rows_with_text_are_sent_as_they_are(replay):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Three"}]
    rows = [
        {"session_id": "a", "timestamp": 0, "text_input": "One", "output_length": 2},
        {"session_id": "a", "text_input": "Two", "output_length": 2},
        {"timestamp": 300, "messages": chat, "output_length": 3},
        {"timestamp": 400, "payload": {"messages": chat, "max_tokens": 5, "top_p": 0.5}},
    ]
    bodies = [body for _, body in replay(rows, "--tag-prompts=false").sent]
    bodies.sort(key=lambda body: body["max_tokens"])
    assert [m["content"] for m in bodies[1]["messages"]] == ["One", " word word", "Two"]
    assert [body["messages"] for body in bodies[2:]] == [chat, chat]
    assert [(b["max_tokens"], b.get("top_p")) for b in bodies[2:]] == [(3, None), (5, 0.5)]


def test_bailian_counts_seconds_and_blocks_of_sixteen(replay):
    def row(chat, parent, seconds, tokens, ids):
        lengths = {"input_length": tokens, "output_length": 2, "hash_ids": ids}
        return {"chat_id": chat, "parent_chat_id": parent, "timestamp": seconds} | lengths

    rows = [row(5, -1, 10, 32, [1, 2]), row(6, -1, 10.1, 20, [1, 3])]
    rows += [row(7, 5, 10.2, 48, [1, 2, 4]), row(8, 7, 10.4, 64, [1, 2, 4, 5])]
    done = replay(rows, "--session-header=X-Session", "--time-scale=0.5")
    assert (offsets(done), [n for n, _ in lengths(done)]) == ([0, 0.05, 0.1, 0.2], [32, 20, 48, 64])
    assert done.metric("sweep", "theoretical_cache_hit_rate")["value"] == pytest.approx(6 / 11)
    sent = sorted(done.sent, key=lambda pair: len(pair[1]["messages"][0]["content"]))
    ids = [headers["X-Session"] for headers, _ in sent]
    assert ids[0] != ids[1] == ids[2] == ids[3]


AZURE = """TIMESTAMP,ContextTokens,GeneratedTokens
2023-11-16 23:59:59.8750000,1200,3
2023-11-17 00:00:00.0000000,40,5
2023-11-17 00:00:00.2500000,1000,2
"""
BURST = """Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type
5000.875,GPT-4,1200,3,1203,API log
5000.9,GPT-4,77,0,77,API log
5001,ChatGPT,40,5,45,Conversation log
5001.25,ChatGPT,1000,2,1002,API log
"""


@pytest.mark.parametrize("text", [AZURE, BURST], ids=["azure", "burstgpt"])
def test_a_timetable(replay, text):
    done = replay(text)
    assert (offsets(done), lengths(done)) == ([0, 0.125, 0.375], [(1200, 3), (40, 5), (1000, 2)])
    assert ("1 recorded requests were left out" in done.notes("sweep")) == (text == BURST)
    assert offsets(replay(text, "--time-scale=2")) == [0, 0.25, 0.75]


def test_a_timetable_that_outruns_the_concurrency_fails(run, serve, tmp_path):
    (tmp_path / "t.csv").write_text(BURST.splitlines()[0] + "\n1,a,20,50,70,b" * 6)
    flags = ["--traces", tmp_path / "t.csv", "--concurrency=1"]
    done = run("rung", "sweep", "--url", serve(engine(tpot=0.002)).url, *flags)
    assert done.faults() == {"c1.rate_kept"}


def planned(tmp_path, content, name="t.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    text = 'format = 1\nname = "t"\n[[arm]]\nid = "a"\nurl = "http://127.0.0.1:1"\n'
    (tmp_path / "t.toml").write_text(text + f'[[rung]]\nid = "sweep"\narm = "a"\ntraces = "{name}"')
    return fakrun("plan", tmp_path / "t.toml", "--json")


def digest(tmp_path, *how):
    done = planned(tmp_path, *how)
    assert done.returncode == 0, done.output
    return done.stdout.split('"digest"')[1].split('"')[1]


def with_times(*times, separator=","):
    rows = [line.split(",") for line in AZURE.splitlines()]
    for row, time in zip(rows[1:], times, strict=True):
        row[0] = f'"{time}"' if separator in time else time
    return "".join(separator.join(row) + "\n" for row in rows)


def each_line(change, text=AZURE):
    return "".join(change(line.split(",")) + "\n" for line in text.splitlines())


SAVED = {
    "semicolons": AZURE.replace(",", ";"),
    "decimal commas": AZURE.replace(",", ";").replace(".", ",").replace(";1200", ";1.200"),
    "tabs": AZURE.replace(",", "\t"),
    "quotes": each_line(lambda cells: ",".join(f'"{cell}"' for cell in cells)),
    "spaces": AZURE.replace(",", " , "),
    "order": each_line(lambda cells: ",".join(["x", *reversed(cells)])),
    "case": AZURE.replace("TIMESTAMP", "Time stamp").replace("ContextTokens", "context_tokens"),
    "bom and crlf": "\ufeff" + AZURE.replace("\n", "\r\n"),
    "cr": AZURE.replace("\n", "\r"),
    "blank rows": "\n" + AZURE.replace("\n", ",,\n\n,,,\n"),
    "title": 'sep=,\nThe "conversation trace, November\n\n' + AZURE,
    "unsorted": "\n".join(AZURE.splitlines()[i] for i in (0, 3, 1, 0, 2)),
    "numbers": AZURE.replace("1200", '"1,200"').replace(",40,", ",40.0,").replace("1000,", "1e3,"),
    "gzip": gzip.compress(AZURE.encode()),
    "iso": with_times(
        "2023-11-16T23:59:59.875Z", "2023-11-17T01:00:00+01:00", "2023-11-16T19:00:00.25-0500"
    ),
    "american": with_times(
        "11/16/2023 11:59:59.875 PM", "11/17/2023 12:00:00 AM", "11/17/23 12:00:00.25 am"
    ),
    "british": with_times(
        "12/11/2023 23:59:59.875", "13/11/2023 00:00:00", "13/11/2023 0:00:00.25"
    ),
    "one day": with_times("03/04/2023 8:00:00", "03/04/2023 8:00:00.125", "3/4/2023 8:00:00.375"),
    "german": with_times(
        "16.11.2023 23:59:59,875", "17.11.2023 00:00:00", "17.11.23 00:00:00,25", separator=";"
    ),
    "names": with_times(
        "Nov 16, 2023 23:59:59.875", "17-Nov-2023 00:00:00", "17 November 2023 00:00:00.25 UTC"
    ),
    "epoch": with_times("1700179199875", "1700179200000", "1700179200250"),
    "points between semicolons": BURST.replace(",", ";")
    .replace("500", "")
    .replace("1.25", "1.250"),
    "commas between commas": 'Timestamp,Request tokens,Response tokens\n"0,875",1200,3\n1,40,5\n'
    '"1,250",1000,2',
    "burstgpt": BURST.replace(",", ";").replace(".", ","),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, how):
    assert digest(tmp_path, SAVED[how]) == digest(tmp_path, AZURE)


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


REFUSED = {
    "t.csv: its dates may have the day or the month first": with_times(
        "03/04/2023 23:59:59", "04/04/2023 00:00:00", "04/04/2023 00:00:01"
    ),
    '2: Timestamp "11/16/2023 23:59" has no seconds': with_times(*["11/16/2023 23:59"] * 3),
    '2: Timestamp "59:59.9" has no date': with_times("59:59.9", "00:00.0", "00:00.3"),
    "whose unit is unknown": with_times("45246.99", "45247", "45247.01"),
    '3: Timestamp "2023-02-30 00:00:00" is no date': with_times(
        "2023-02-28 00:00:00", "2023-02-30 00:00:00", "x"
    ),
    "in having a time zone": with_times(
        "2023-11-16 23:59:59", "2023-11-17 01:00:00+01:00", "2023-11-17 00:00:01"
    ),
    '"1,000" may have a decimal mark': AZURE.replace(",", ";").replace(";1000", ";1,000"),
    "2: this row has 4 cells": AZURE.replace("1200", "1,200"),
    "3: ContextTokens is empty": AZURE.replace(",40,", ",,"),
    '4: GeneratedTokens "2.5" is no whole': AZURE.replace("0,2\n", "0,2.5\n"),
    "3: a quote in this row is never closed": AZURE.replace(",40,", ',"40,'),
    "a CSV header with Azure's": AZURE.replace("ContextTokens", "Size"),
    "may have its year first": with_times(
        "23-11-16 23:59:59", "23-11-17 00:00:00", "23-11-17 00:00:01"
    ),
    "has been rounded": with_times(*["1.70016E+12"] * 3),
    "has another decimal mark": AZURE.replace("1200", "1.000").replace("1000,", "1.200,"),
    "must be in quotes": lines({"session_id": 2**60, "input_length": 5}),
    "this is UTF-16": AZURE.encode("utf-16"),
    '1: it has both "input_length" and "text_input"': lines({"input_length": 5, "text_input": "a"}),
    "2: this session has rows with": lines(
        {"session_id": 1, "input_length": 5}, {"session_id": 1, "text_input": "a"}
    ),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, words):
    done = planned(tmp_path, REFUSED[words])
    assert (done.returncode, words in done.output) == (2, True), done.output
