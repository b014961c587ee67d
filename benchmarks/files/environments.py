"""Save every estimator under the lowest and the newest libraries, and load each under the other."""

import json
import os
import subprocess
import sys
import tempfile
from itertools import permutations
from pathlib import Path

import pandas as pd

from benchmarks.harness import save

ROOT = Path(__file__).parents[2]
# Installed in a folder that comes first on the path, so the rest is shared.
LIBRARIES = {
    "lowest": ["scikit-learn==1.9.0", "numpy==2.0.0", "scipy==1.13.0", "pandas==2.2.2"],
    "newest": ["scikit-learn", "numpy", "scipy", "pandas"],
}
WRITE = """
import pathlib, sys, numpy, pandas, scipy, sklearn
from tests.persistence.write_files import write
write(pathlib.Path(sys.argv[1]))
print(", ".join(f"{m.__name__} {m.__version__}" for m in (sklearn, numpy, scipy, pandas)))
"""
READ = """
import json, pathlib, sys, numpy
from skinterp import load
from tests.persistence.write_files import predictions
folder = pathlib.Path(sys.argv[1])
expected = json.loads((folder / "predictions.json").read_text())
found = {name: predictions(load(folder / f"{name}.skops")) for name in expected}
gaps = [numpy.abs(numpy.subtract(found[name], expected[name])).max() for name in expected]
print(json.dumps([len(gaps), numpy.max(gaps)]))
"""


def run(code: str, libraries: Path, files: Path) -> str:
    command = [sys.executable, "-W", "ignore", "-c", code, str(files)]
    environment = os.environ | {"PYTHONPATH": str(libraries)}
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True)


def main() -> None:
    rows, versions = [], {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for label, wanted in LIBRARIES.items():
            install = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target"]
            subprocess.check_call([*install, str(folder / label), *wanted])
            versions[label] = run(WRITE, folder / label, folder / f"{label}_files").strip()
        for writer, reader in permutations(LIBRARIES):
            printed = run(READ, folder / reader, folder / f"{writer}_files")
            rows.append((writer, versions[writer], reader, *json.loads(printed)))
    table = pd.DataFrame(rows, columns=["saved", "versions", "loaded", "models", "gap"])
    save(table, "files_environments")
    print(table.to_string())


if __name__ == "__main__":
    main()
