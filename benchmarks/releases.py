"""Running a measurement under an earlier release, which is taken from the git history."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

FIRST_RELEASE, LAST_RELEASE = "c2d05a2", "8ed5ffc"
ROOT = Path(__file__).parents[1]


def measure_in(commit: str, module: str, cases: list[tuple]) -> list[Any]:
    """Call a module's `measure` for each case, in a process that finds that release first."""
    archive = subprocess.check_output(["git", "archive", commit, "skinterp"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        code = (
            f"import json, skinterp; from {module} import measure; "
            f"assert {Path(folder).name!r} in skinterp.__file__; "
            f"print(json.dumps([measure(*case) for case in {cases}]))"
        )
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-c", code]
        return json.loads(subprocess.check_output(command, cwd=folder, env=environment))
