"""Sections on the sixth method and on the sums over causes, from the saved results."""

import pandas as pd

from benchmarks.cohorts import NAMES
from benchmarks.curves.clock import FINE, METHODS
from benchmarks.harness import load, markdown_table, provenance


def excess(window: str) -> pd.DataFrame:
    """Return, per cohort, model and anchors, the percent by which a mean score exceeds the fine."""
    rows = load("curves_clock").query("window == @window")
    means = rows.groupby(["anchors", "cohort", "model"], sort=False)[["fine", *METHODS]].mean()
    return 100 * (means[list(METHODS)].div(means["fine"], axis=0) - 1)


def _medians(table: pd.DataFrame, by: list[str]) -> str:
    medians = table.groupby(by).median().map("{:z.2f}".format).rename(columns="`{}`".format)
    return markdown_table(medians.rename(index=NAMES).reset_index())


def _summary(table: pd.DataFrame) -> str:
    sentences = []
    for anchors, part in table.groupby("anchors"):
        ours, pwe = part["kaplan_meier"], part["pwe"]
        sentences.append(
            f"With {anchors} anchors, `kaplan_meier` has {ours.median() / pwe.median():z.2f} times "
            f"the median excess of `pwe`, and is the best of the six in "
            f"{(part.idxmin(axis=1) == 'kaplan_meier').sum()} of {len(part)} settings; its worst "
            f"excess is {ours.max():.1f}%, against {pwe.max():.1f}%."
        )
    return f"{_medians(table, ['anchors'])}\n\n{' '.join(sentences)}"


def causes_section() -> str:
    rows = load("curves_causes")
    table = rows[["causes", "rows"]].map("{:,}".format).rename(columns=str.capitalize)
    table[["`predict`", "`explain`"]] = rows[["predict", "explain"]].map("{:.2f}".format)
    table["Direct sums, times `predict`"] = (rows["direct"] / rows["predict"]).map("{:.0f}".format)
    table["Largest error"] = rows["error"].map("{:.0e}".format)
    return f"""## Time to predict from a Cox model of each cause

CPU seconds of `CauseSpecific(RidgeCox())` on as many rows as it was fitted to, with no two times \
alike. `explain` takes every 300th row, against 50 others; it grows less than \
tenfold, as small batches take the direct sums. The direct sums over all anchors are timed on \
40 rows and scaled up. The error is that of \
`predict` and two incidences against them, on those rows, half of which have the highest risks. \
{provenance("curves_causes")}

{markdown_table(table)}"""


def section() -> str:
    rows, default = load("curves_clock"), excess("default")
    return f"""## The sixth method, beside the five

How much accuracy is lost when a model has only 3 or 5 evenly spaced anchors, and how much of it \
does [`method="kaplan_meier"`](../curves.md) win back? The *excess* is the percent by which the \
integrated Brier score exceeds that of the same model on {FINE} even anchors, joined by lines. \
Lower is better; below 0, the coarse curves happened to score better than the fine ones.

A setting is one of {rows["cohort"].nunique()} cohorts with one of {rows["model"].nunique()} \
models at their defaults. Its scores are means over {rows["repeat"].nunique()} of this study's \
splits. The discrete network is trained on each \
grid; the other models are fitted once and read at it. {provenance("curves_clock")}

### Median excess

Scored as `InterpolatedSurvival.score` does, from the 10th to the 90th percentile of event times:

{_summary(default)}

The paper of the other five methods scores from the 25th to the 75th percentile of all times, \
censored ones included. That leaves out the early months, where most curves bend:

{_summary(excess("paper"))}

### By model

This table and the next use the first window. The discrete network loses as much under \
`kaplan_meier` as under `pwe`. It alone is trained on the coarse grid, and no method gives back \
what it did not learn.

{_medians(default, ["anchors", "model"])}

### By cohort

With 3 anchors. The gain is large where events crowd into the start of follow-up, and small where \
the hazard is nearly constant. Some excess remains where patients differ greatly in risk, as in \
support2: the frailest die first, so the cohort's curve bends more than any one patient's.

{_medians(default.loc[3], ["cohort"])}"""
