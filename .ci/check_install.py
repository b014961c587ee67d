"""Run the README's example and write a calculator, from a built wheel and from a git URL."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CALCULATOR = """
from skinterp import export
export.calculator(search.best_estimator_, "risk.html", [365, 1825], time_unit="days")
"""


def run_example(requirement: str, folder: Path) -> None:
    """Install into a new environment in `folder`, and run the example there."""
    python = folder / "bin" / "python"
    example = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S))
    install = ["-m", "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, *install, requirement], check=True)
    subprocess.run([python, "-c", example + CALCULATOR], cwd=folder, check=True)
    size = (folder / "risk.html").stat().st_size
    print(f"The example runs from {requirement}, and its calculator has {size:,} bytes")


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    # `build` makes the sdist first, and the wheel from it.
    subprocess.run([sys.executable, "-m", "build", "--outdir", scratch, ROOT], check=True)
    run_example(str(next(scratch.glob("*.whl"))), scratch / "wheel")
    run_example(f"git+{ROOT.as_uri()}", scratch / "git")
