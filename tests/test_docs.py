"""The code in the README and the manual runs."""

import re
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]


def blocks_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch):
    code = "\n".join(blocks_of(page))
    for extra in ("lifelines", "distributed"):
        if f"from {extra} import" in code:
            pytest.importorskip(extra)
    shutil.copy(ROOT / "docs/examples/clinic.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "page"}
    exec(compile(code, page.name, "exec"), names)
    plt.close("all")
    assert any(getattr(value, "__module__", "").startswith("skinterp") for value in names.values())
