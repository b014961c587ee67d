"""The page that sets every cell of the interpolation study beside the published one."""

from pathlib import Path

import pandas as pd

from benchmarks.cohorts import NAMES
from benchmarks.harness import load, markdown_table
from benchmarks.neural.paper import METHODS, METRIC_NAMES, MODEL_NAMES, beside_published


def page(_folder: Path) -> str:
    cells = beside_published(load("neural_study"))
    sections = [
        f"## {NAMES[cohort]}, {METRIC_NAMES[metric]}\n\n{_table(rows)}"
        for (cohort, metric), rows in cells.groupby(["cohort", "metric"], sort=False)
    ]
    introduction = """# The interpolation study, cell by cell

A cell is our mean x 100, then the published mean and standard deviation. Ours is bold where it is
more than that deviation away; [the study's page](study.md) has the method and the reasons.
The published figures are Tables 3 to 14 of Archetti, Stranieri and Matteucci (2023),
under CC BY 4.0."""
    return "\n\n".join([introduction, *sections]) + "\n"


def _table(rows: pd.DataFrame) -> str:
    ours = rows["mean"].map("{:.1f}".format)
    published = rows["paper"].astype(str) + " ± " + rows["paper_sd"].astype(str)
    text = ours.mask(rows["differs"], "**" + ours + "**") + " (" + published + ")"
    table = text.set_axis(pd.MultiIndex.from_frame(rows[["model", "anchors", "method"]])).unstack()
    table = table[list(METHODS)].rename(columns="`{}`".format, index=MODEL_NAMES | {0: ""})
    return markdown_table(table.reset_index(names=["Model", "Anchors"]))
