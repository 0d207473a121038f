"""Every `vllm serve` line that `fakrun llmd plan` writes, through the real vLLM's parser."""

import json
import os
import subprocess

from harness import MANIFESTS, fakrun
from vllm_setup import ENV, VLLM

PARSE = """
import json, sys
from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.utils.argparse_utils import FlexibleArgumentParser

parser, command = FlexibleArgumentParser(), ServeSubcommand()
command.subparser_init(parser.add_subparsers(dest="subparser"))
for words in json.load(sys.stdin):
    try:
        command.validate(parser.parse_args(words))
        print("verdict: taken")
    except (SystemExit, ValueError) as error:
        print("verdict: refused", error, words)
"""
TWO_EACH = ["--prefill-nodes=2", "--decode-nodes=2"]


def lines_of(recipe, *flags):
    plan = json.loads(fakrun("llmd", "plan", recipe, "--json", "--model=m", *flags).stdout)
    return [node["processes"][0]["argv"][1:] for node in plan["nodes"]]


def test_vllm_takes_every_line(tmp_path):
    role = "{tp: 16, enable-expert-parallel: false}"
    (tmp_path / "tp.yaml").write_text(f"prefill: {role}\ndecode: {role}\n")
    lines = lines_of(tmp_path / "tp.yaml", *TWO_EACH)
    for recipe in MANIFESTS.glob("recipes/glm*.yaml"):
        for mode in ("per-rank", "hybrid"):
            for sizes in ([], TWO_EACH, [*TWO_EACH, "--gpus-per-node=1"]):
                lines += lines_of(recipe, f"--load-balancing={mode}", *sizes)
    for recipe in MANIFESTS.glob("recipes/cpu*.yaml"):
        lines += lines_of(recipe, "--runtime=cpu", "--gpus-per-node=1")
    per_rank = next(words for words in lines if "--data-parallel-supervisor-port" in words)
    mistakes = [[*per_rank, "--api-server-count", "4"], [*per_rank, "--no-such-flag"]]
    done = subprocess.run(
        [VLLM.resolve().parent / "python3", "-c", PARSE],
        input=json.dumps(lines + mistakes),
        env=os.environ | ENV,
        capture_output=True,
        text=True,
    )
    verdicts = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("verdict:")]
    assert verdicts == ["taken"] * len(lines) + ["refused"] * 2, done.stdout + done.stderr[-3000:]
