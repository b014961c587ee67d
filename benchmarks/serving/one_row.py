"""One row through `tabular_pipeline`, beside the bare model and beside the first release."""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import save, time_side_by_side
from skinterp import RidgeCox, make_target, tabular_pipeline

FIRST_RELEASE = "c2d05a2"
ROOT = Path(__file__).parents[2]
N_ROWS = 200
# Columns, how many of them are text, and the turns of which the best counts.
TABLES = [(50, 0, 200), (50, 10, 200), (20_000, 0, 3)]


def measure(n_columns: int, n_text: int, repeats: int) -> dict:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(N_ROWS, n_columns))
    y = make_target(rng.exponential(np.exp(values[:, -1])), rng.random(N_ROWS) < 0.7)
    numbers = pd.DataFrame(values).add_prefix("x")
    text = {f"x{j}": rng.choice(["low", "middle", "high"], N_ROWS) for j in range(n_text)}
    table = numbers.assign(**text)
    pipeline, bare = tabular_pipeline(RidgeCox(10)).fit(table, y), RidgeCox(10).fit(numbers, y)
    on_array = RidgeCox(10).fit(values, y)
    calls = {
        "pipeline": (pipeline, table[:1]),
        "bare_frame": (bare, numbers[:1]),
        "bare_array": (on_array, values[:1]),
    }
    work = {
        label: partial(model.predict_survival_function, row, times=[1.0])
        for label, (model, row) in calls.items()
    }
    survival = work["pipeline"]().item()
    seconds = time_side_by_side(work, repeats=repeats)
    return {"columns": n_columns, "text": n_text, "survival": survival, **seconds}


def measure_first_release(table: tuple[int, int, int], folder: str) -> dict:
    """Run `measure` in a process that finds the package in `folder` first."""
    code = (
        "import json, skinterp; from benchmarks.serving.one_row import measure; "
        f"assert {Path(folder).name!r} in skinterp.__file__; print(json.dumps(measure{table}))"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return json.loads(
        subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=environment)
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "skinterp"], cwd=ROOT)
    rows = []
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        for table in TABLES:
            now, then = measure(*table), measure_first_release(table, folder)
            gap = abs(now.pop("survival") - then["survival"])
            rows.append(now | {"first_release": then["pipeline"], "gap": gap})
    save(pd.DataFrame(rows), "serving_one_row")
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
