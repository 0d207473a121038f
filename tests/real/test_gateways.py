"""The official client through our gateway to llama.cpp, and our gateway beside nginx."""

import json
import subprocess

from harness import CACHE, MANIFESTS, SOURCE

LLAMA_FLAGS = ["--chat-template-file", SOURCE / "tests/fixtures/tools.jinja"]
CLIENT = """
import json, sys, openai
client = openai.OpenAI(base_url=sys.argv[1], api_key="k", max_retries=0)
def ask(text, **more):
    messages = [{"role": "user", "content": text}, *more.pop("history", [])]
    return client.chat.completions.create(
        model="m", messages=messages, temperature=0, max_tokens=96, **more)
def streamed(text, **more):
    return [c.choices[0].delta for c in ask(text, stream=True, **more) if c.choices]
shape = {"type": "object", "properties": {"city": {"enum": ["Oslo"]}}, "required": ["city"]}
tools = {"tools": [{"type": "function", "function": {"name": "weather", "parameters": shape}}]}
tools["tool_choice"] = "required"
question = "What is the capital of France?"
# A model this small needs to be shown a call.
again = "Weather in Oslo?"
shown = {"name": "weather", "arguments": '{"city": "Oslo"}'}
shown = {"id": "a", "type": "function", "function": shown}
tools["history"] = [{"role": "assistant", "content": "", "tool_calls": [shown]}]
tools["history"] += [{"role": "user", "content": again}]
calls = [c.model_dump() for c in ask(again, **tools).choices[0].message.tool_calls or []]
history = [{"role": "assistant", "content": "", "tool_calls": calls}]
history += [{"role": "tool", "tool_call_id": c["id"], "content": "Snow."} for c in calls]
print(json.dumps({
    "plain": ask(question).choices[0].message.content,
    "streamed": "".join(d.content or "" for d in streamed(question)),
    "calls": [c["function"] for c in calls],
    "streamed_calls": [c.function.model_dump() for d in streamed(again, **tools)
                       for c in d.tool_calls or []],
    "fak": ask(again, history=history).model_extra.get("fak"),
}))
"""


def test_the_openai_client_works_through_the_gateway(llama, program):
    gateway = program("gateway", "--upstream", llama)
    command = [CACHE / "openai/bin/python", "-c", CLIENT, gateway + "/v1"]
    seen = json.loads(subprocess.check_output(command, env={}, timeout=300))
    assert ("Paris" in seen["plain"], "Paris" in seen["streamed"]) == (True, True)
    for calls in (seen["calls"], seen["streamed_calls"]):
        assert (calls[0]["name"], json.loads(calls[0]["arguments"])) == (
            "weather",
            {"city": "Oslo"},
        )
    assert seen["fak"]["result_admissions"][0]["verdict"]["kind"] == "ALLOW"


def test_the_gateways_manifest_runs_with_nginx(run):
    settings = ["--set=litellm=absent", "--set=count=8", "--set=throughput_s=0.1"]
    done = run(MANIFESTS / "gateways.toml", *settings)
    assert (done.status, set(done.statuses.values())) == ("REHEARSAL", {"PASS"}), done
    assert done.metric("tax", "cpu_per_request", arm="nginx", case="tools-128k")["value"] > 0
    assert done.verify().returncode == 0
