"""Stands where swebench.harness.run_evaluation does, with a local folder for a container.

It takes the same flags and leaves the same files. The harness's own functions give every grade.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from swebench.harness.constants import APPLY_PATCH_FAIL
from swebench.harness.grading import get_eval_report
from swebench.harness.reporting import make_run_report
from swebench.harness.utils import make_test_spec


def grade(row: dict[str, Any], prediction: dict[str, str], logs: Path, timeout_s: int) -> None:
    """Like the harness, it leaves no report for a patch that doesn't apply or doesn't finish."""
    spec = make_test_spec(row)
    logs.mkdir(parents=True)
    patch, output = logs / "patch.diff", logs / "test_output.txt"
    patch.write_text(prediction["model_patch"])
    with tempfile.TemporaryDirectory() as repository, output.open("w") as log:
        subprocess.run(["sh", "-ec", row["setup_script"]], cwd=repository, check=True)
        if subprocess.run(["git", "apply", patch], cwd=repository, stderr=log).returncode:
            (logs / "run_instance.log").write_text(APPLY_PATCH_FAIL)
            return
        tests = ["bash", "-c", spec.eval_script]
        try:
            subprocess.run(tests, cwd=repository, stdout=log, stderr=log, timeout=timeout_s)
        except subprocess.TimeoutExpired:
            (logs / "run_instance.log").write_text(f"Test timed out after {timeout_s} seconds.")
            return
    report = get_eval_report(spec, prediction, str(output), True)
    (logs / "report.json").write_text(json.dumps(report, indent=4))


def main() -> None:
    parser = argparse.ArgumentParser()
    for flag in ("--dataset_name", "--predictions_path", "--run_id", "--timeout"):
        parser.add_argument(flag, required=True)
    flags, _ = parser.parse_known_args()
    rows = json.loads(Path(flags.dataset_name).read_text())
    predictions = json.loads(Path(flags.predictions_path).read_text())
    for row in rows:
        prediction = predictions[row["instance_id"]]
        logs = Path.cwd() / "logs/run_evaluation" / flags.run_id / prediction["model_name_or_path"]
        if prediction["model_patch"]:
            grade(row, prediction, logs / row["instance_id"], int(flags.timeout))
    make_run_report(predictions, rows, flags.run_id)


if __name__ == "__main__":
    main()
