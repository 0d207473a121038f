"""Prompts as data sets hold them, and conversations played as sessions."""

import json

import pytest
from mocks import engine


def words(count):
    return " ".join(["said"] * count)


def conversation(*turns):
    return {"id": "x", "conversations": [{"from": who, "value": text} for who, text in turns]}


SHAREGPT = [
    conversation(("system", "Be kind."), ("human", "A"), ("gpt", words(3)), ("human", "B")),
    conversation(("user", "C"), ("assistant", words(4)), ("Human", "D"), ("chatgpt", words(2))),
    conversation(("gpt", "Welcome."), ("human", "E"), ("gpt", words(5))),
    conversation(),
    conversation(("human", "F")),
]


@pytest.fixture
def send(run, serve, tmp_path):
    def sweep(content, *flags, behaviour=None):
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        (tmp_path / "prompts").write_text(text)
        server = serve(behaviour or engine())
        usual = ["--concurrency=1", "--warmup=0", "--tag-prompts=false"]
        done = run(
            "rung", "sweep", "--url", server.url, "--prompts", tmp_path / "prompts", *usual, *flags
        )
        done.bodies = server.chats()
        done.asked = [([m["content"] for m in b["messages"]], b["max_tokens"]) for b in done.bodies]
        return done

    return sweep


def test_sharegpt_gives_first_pairs(send):
    done = send(SHAREGPT, "--requests=3")
    assert sorted(done.asked) == [(["Be kind.", "A"], 3), (["C"], 4), (["E"], 5)]
    assert "2 conversations were left out" in done.notes("sweep")
    assert done.verify().returncode == done.code


@pytest.mark.parametrize("flag", ["--workload=sessions", "--replay=once"])
def test_sessions_have_live_replies_as_their_history(send, flag):
    done = send(SHAREGPT, flag)
    live = " word" * 4
    assert done.asked == [(["Be kind.", "A"], 3), (["C"], 4), (["C", live, "D"], 2), (["E"], 5)]
    assert (done.faults(), "ignore_eos" in done.bodies[0]) == (set(), False)
    assert done.verify().returncode == done.code


def test_sessions_recycle_under_a_new_tag(send):
    done = send(SHAREGPT[1:2], "--workload=sessions", "--requests=4", "--tag-prompts=true")
    openings = [contents[0] for contents, _ in done.asked]
    assert openings[0] == openings[1] != openings[2] == openings[3]


def test_a_session_ends_with_a_failed_turn(send):
    def refuse_c(exchange):
        return exchange.reply({}, 500) if b'"C"' in exchange.raw else engine()(exchange)

    done = send(SHAREGPT, "--workload=sessions", behaviour=refuse_c)
    assert [contents[-1] for contents, _ in done.asked] == ["A", "C", "E"]
    assert "c1.requests_succeeded" in done.faults()


def test_only_request_fields_are_sent(send):
    rows = [
        {
            "id": 1,
            "prompt": "A",
            "output_tokens": 3,
            "reference": "no",
            "top_k": 5,
            "reasoning": "So",
        },
        {"Prompt": "B", "Output_Length": "4", "id": 2, "model": "adapter", "temperature": 1},
    ]
    done = send(rows, "--requests=2", '--extra-body={"temperature": 0.2}')
    first, second = sorted(done.bodies, key=lambda body: body["max_tokens"])
    usual = {"messages", "max_tokens", "model", "stream", "stream_options", "temperature"}
    assert (set(first), set(second)) == (usual | {"top_k"}, usual)
    assert [(b["model"], b["temperature"]) for b in (first, second)] == [("m", 0.2), ("adapter", 1)]
    assert (done.faults(), done.output.count("are not sent: id, reference, reasoning")) == (
        set(),
        1,
    ), done
    others = send(rows, "--requests=2", "--keep-prompt-models=false", "--min-output-tokens=4")
    assert [(b["model"], b["max_tokens"]) for b in others.bodies] == [("m", 4)] * 2


@pytest.mark.parametrize(
    "text",
    [
        'prompt,output_tokens,temperature\n"One, ""two""\nthree",3,0.5\n42,4,\n',
        '\ufeffMy prompts\r\nID;Temperature;Output Tokens;Prompt\r\n1;0,5;3;"One, ""two""\nthree"'
        "\r\n;;;\r\n2;;4.0;42\r\n",
    ],
)
def test_prompts_in_csv(send, text):
    done = send(text, "--requests=2")
    assert sorted(done.asked) == [(["42"], 4), (['One, "two"\nthree'], 3)], done
    assert {body.get("temperature") for body in done.bodies} == {0.5, None}
