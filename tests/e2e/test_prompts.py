"""What a sweep does to the user's own prompts, and that it says so."""

import collections
import json

import pytest
from mocks import engine


@pytest.fixture
def send(run, serve, tmp_path):
    """Returns the run, and the requests that the engine got."""

    def sweep(rows, *flags):
        server = serve(engine(lambda body: ["w"]))
        (tmp_path / "p.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        small = {"--concurrency": 1, "--requests": len(rows), "--warmup": 0}
        small = [f"{k}={v}" for k, v in small.items() if not any(k in flag for flag in flags)]
        arguments = ["--url", server.url, "--prompts", tmp_path / "p.jsonl", *small, *flags]
        return run("rung", "sweep", *arguments), server.chats()

    return sweep


SHARING = [{"prompt": f"The same long document. Question {i}?"} for i in range(3)]


def test_one_pass_shares_one_tag_and_no_other_pass_or_point_has_it(send):
    _, chats = send(SHARING, "--concurrency=1,2", "--requests=6", "--warmup=3")
    openings = [chat["messages"][0]["content"].split("Question")[0] for chat in chats]
    assert list(collections.Counter(openings).values()) == [3] * 6


def test_the_tag_can_be_turned_off(send):
    done, chats = send(SHARING, "--tag-prompts=false")
    assert sorted(c["messages"][0]["content"] for c in chats) == [r["prompt"] for r in SHARING]
    assert "the prompts have no tag" in done.notes("sweep")


@pytest.mark.parametrize(("written", "sent"), [("12", 12), (12.0, 12), (None, 1024)])
def test_a_limit_is_read_as_people_write_it(send, written, sent):
    assert send([{"prompt": "Hi", "max_tokens": written}])[1][0]["max_tokens"] == sent


@pytest.mark.parametrize("key", ["max_tokens", "max_completion_tokens"])
@pytest.mark.parametrize("written", [-1, 0, 1.5, "many", True, [3], 1e30])
def test_a_limit_that_is_none_is_refused_with_its_line(send, key, written):
    done, chats = send([{"prompt": "Hi"}, {"prompt": "Hi", key: written}])
    assert (done.code, chats) == (2, [])
    assert f'p.jsonl:2: "{key}" is' in done.output


def test_a_rows_own_settings_hold_and_its_model_is_named(send):
    rows = [{"prompt": "Hi", "model": "other", "temperature": 0.7}, {"prompt": "Ho"}]
    done, chats = send(rows, '--extra-body={"temperature": 0.1}')
    assert sorted((c["temperature"], c["model"]) for c in chats) == [(0.1, "m"), (0.7, "other")]
    assert 'name the model "other", and were sent to that' in done.notes("sweep")
    assert "their own temperature" in done.notes("sweep")


@pytest.mark.parametrize("continues", [False, True])
def test_a_final_answer_is_dropped_unless_it_is_to_be_continued(send, continues):
    roles = ["user", "assistant", "user", "assistant"]
    row = {"messages": [{"role": role, "content": "x"} for role in roles]}
    done, (chat,) = send([row | {"continue_final_message": continues}])
    assert [message["role"] for message in chat["messages"]] == roles[: 3 + continues]
    assert ("1 prompts ended with the assistant's answer" in done.notes("sweep")) != continues
