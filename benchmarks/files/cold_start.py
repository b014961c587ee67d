"""A new process loads a saved network and predicts one row."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.harness import save

ROOT = Path(__file__).parents[2]
TRAIN = """
import sys, skinterp
from sklearn.model_selection import GridSearchCV
from sksurv.datasets import load_gbsg2
X, y = load_gbsg2()
network = skinterp.NeuralDiscreteSurvival(max_epochs=5, random_state=0)
search = GridSearchCV(skinterp.tabular_pipeline(network), {}, cv=2).fit(X, y)
skinterp.save(search.best_estimator_, sys.argv[1])
skinterp.save(search, sys.argv[2])
"""
SERVE = """
import sys, pandas, skinterp
row = dict(age=60, estrec=30, horTh="yes", menostat="Post", pnodes=3, progrec=20, tgrade="II")
row = pandas.DataFrame([row | {"tsize": 25}])
print(skinterp.predict_survival_function(skinterp.load(sys.argv[1]), row, times=[1825]).item())
"""


def run(code: str, *files: Path) -> str:
    """Run code on one thread, in a new process."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    cached = {"PYTHONDONTWRITEBYTECODE": ""}  # or every import would be compiled anew
    command = [sys.executable, "-W", "ignore", "-c", code, *map(str, files)]
    return subprocess.check_output(command, cwd=ROOT, env=os.environ | threads | cached, text=True)


def cpu_seconds(code: str, *files: Path) -> float:
    before = os.times()
    run(code, *files)
    return sum(os.times()[2:4]) - sum(before[2:4])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        model, search = Path(name) / "model.skops", Path(name) / "search.skops"
        run(TRAIN, model, search)
        work = {
            "Importing pandas and `sklearn.pipeline` alone": ("import pandas, sklearn.pipeline",),
            "The model's file": (SERVE, model),
            "The file of a search around it": (SERVE, search),
        }
        turns = [{label: cpu_seconds(*task) for label, task in work.items()} for _ in range(3)]
    seconds = pd.DataFrame(turns).min().to_dict()
    table = pd.DataFrame({"process": list(seconds), "seconds": list(seconds.values())})
    save(table, "files_cold_start")
    print(table)


if __name__ == "__main__":
    main()
