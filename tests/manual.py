"""Run the pages of the manual. `python -m tests.manual PAGE...` rewrites their printed output.

A `text` block straight after a `python` block holds what that code prints.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"```python\n(?P<code>.*?)```\n(?:\n?```text\n(?P<output>.*?)```\n)?", re.S)


def blocks_of(page):
    return list(BLOCK.finditer(page.read_text(encoding="utf-8")))


def run(page, folder):
    """Return what each block prints, and the names that the page defines."""
    import matplotlib.pyplot as plt
    import pandas as pd

    for table in ROOT.glob("docs/examples/*.csv"):
        shutil.copy(table, folder)
    blocks, names, printed = blocks_of(page), {"__name__": "page"}, []
    wide = pd.option_context("display.width", 110, "display.max_columns", 20)
    with contextlib.chdir(folder), wide:
        for block in blocks:
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile(block["code"], page.name, "exec"), names)
            printed.append("".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines()))
    plt.close("all")
    return printed, names


def rewrite(page):
    with tempfile.TemporaryDirectory() as folder:
        printed = iter(run(page, folder)[0])

    def fill(block):
        output = next(printed)
        return f"```python\n{block['code']}```\n" + (output and f"\n```text\n{output}```\n")

    page.write_text(BLOCK.sub(fill, page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        rewrite(Path(name).resolve())
