"""The benchmark page of the interpolation study, from the saved results."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.cohorts import NAMES
from benchmarks.curves.report import section as sixth_method
from benchmarks.harness import load, markdown_table, provenance
from benchmarks.neural import paper
from benchmarks.neural.paper import DISCRETE, METHODS, METRIC_NAMES, MODEL_NAMES
from benchmarks.neural.protocol import PAPER_COHORTS
from benchmarks.neural.study import REPEATS, SLOW_CONTROL_REPEATS

FIGURE_ANCHORS = (5, 50, 500)
STEPS = ["step_bwd", "step_fwd"]


def page(folder: Path) -> str:
    cells = paper.beside_published(load("neural_study"))
    for metric in ("ibs", "auc"):
        _draw(cells[cells["metric"] == metric], metric).savefig(
            folder / f"study_{metric}.png", dpi=80
        )
    return f"""# The interpolation study

This repeats the study of Archetti, Stranieri and Matteucci (2023) with
[their plain network](../neural.md): four cohorts, four models, six anchor counts, five methods and
{REPEATS} splits. Scores are x 100. [Every cell](study-tables.md) stands beside the published one.
{provenance("neural_study")}

## When interpolation matters

{_gains(cells)}

The figures follow the paper's Figure 2: means over the splits, with one standard deviation.

![IBS by cohort, model, anchor count and method](study_ibs.png)

![AUC by cohort, model, anchor count and method](study_auc.png)

{sixth_method()}

## Where we differ from print

{_differences(cells)}

## Method

The protocol is that of the authors' public code.

- A split holds out 20%, stratified on the event, less rows outside the training range of times.
- Anchors are evenly spaced, and time 0 counts as one: 5 anchors are `n_anchors=4`.
- The network has two layers of 32 units with dropout 0.1, Adam at 0.01 and batches of 128.
- Scores take 1,000 even steps between the quartiles of the test times, with censoring weights
  from the training rows. We read the AUC at every tenth step.
- The paper does not say which concordance it prints. We compare Harrell's; the saved results
  have Uno's too.
- WHAS461 is the paper's "WHAS500", which is SurvSet's version of 461 rows. The public TCGA-BRCA
  file has 1,096 rows, where the paper has 1,048.
"""


def _draw(cells: pd.DataFrame, metric: str) -> Figure:
    figure = Figure(figsize=(10, 9), layout="constrained")
    axes = figure.subplots(len(PAPER_COHORTS), len(DISCRETE), sharex=True, sharey="row")
    scores = cells.set_index(["cohort", "model", "method", "anchors"]).sort_index()
    for row, cohort in zip(axes, PAPER_COHORTS, strict=True):
        row[0].set_ylabel(f"{NAMES[cohort]}, {METRIC_NAMES[metric]}")
        for ax, model in zip(row, DISCRETE, strict=True):
            for shift, method in enumerate(METHODS, -2):
                points = scores.loc[cohort, model, method].loc[list(FIGURE_ANCHORS)]
                positions = [place + 0.13 * shift for place in range(len(points))]
                ax.errorbar(positions, points["mean"], points["sd"], fmt="o", ms=4, label=method)
            ax.set_xticks(range(len(FIGURE_ANCHORS)), [f"{n} anchors" for n in FIGURE_ANCHORS])
    for ax, model in zip(axes[0], DISCRETE, strict=True):
        ax.set_title(MODEL_NAMES[model])
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=len(METHODS))
    return figure


def _gains(cells: pd.DataFrame) -> str:
    ibs = cells.query("metric == 'ibs' and anchors > 0").pivot_table(
        "mean", ["anchors", "cohort", "model"], "method"
    )
    wins = (ibs["linear"] < ibs[STEPS].min(axis=1)).groupby("anchors")
    means = ibs.groupby("anchors").mean()[list(METHODS)]
    table = means.map("{:.2f}".format).rename(columns="`{}`".format)
    table["`linear` beats both steps"] = wins.agg(lambda won: f"{won.sum()} of {len(won)}")
    return f"""Interpolation matters on coarse grids and hardly at all on fine ones, where the \
plain network itself
gets worse; [our defaults](neural.md#any-number-of-anchors) do not. This is the IBS, averaged over
the four cohorts and the three discrete models:

{markdown_table(table.reset_index(names="Anchors"))}"""


def _differences(cells: pd.DataFrame) -> str:
    conventions, pycox = load("neural_study_conventions"), load("neural_study_pycox")
    study = load("neural_study")
    after_one = paper.still_doubtful(study, conventions).query("differs")
    after_both = paper.still_doubtful(study, conventions, pycox).query("differs")
    differing = cells["differs"].sum()
    bounded = cells.query("bounded").merge(conventions, "left", paper.CELL, suffixes=("", "_c"))
    high = bounded.query("too_high")
    remaining = (high["mean_c"] - high["paper"]).max()
    return f"""Of {len(cells):,} published cells, {differing} are more than their own standard \
deviation away from ours. We
refitted those networks in two controls, on {REPEATS} splits up to 10 anchors and \
{SLOW_CONTROL_REPEATS} beyond.

1. **{differing - len(after_one)} cells come back with the authors' conventions.** Their code \
trains at {paper.AUTHORS_RATE}, where the paper
   says 0.01. It rounds censored times down to an anchor, where we count the part of the interval
   that was observed. It leaves indicators at 0 and 1, where we scale them.
2. **{len(after_one) - len(after_both)} more come back with pycox itself.** pycox has an output \
at time 0, so under `step_fwd` it ranks
   patients inside the first interval, which on TCGA-BRCA's coarse grids holds many of the scored
   times. Our curves all start at 1. On GBSG2, both controls lie at the very edge of the deviation.
3. **{len(after_both)} come back in neither control.** In nearly all, Logistic-Hazard with \
hundreds of anchors falls
   less far than in print. pycox misses them on the same side, which points to the training
   setup or the data. We did not find the cause.

The cells of the last two kinds, as means over the methods that differ:

{_doubtful(after_one, conventions, pycox)}

With `linear` at 5 and 10 anchors, our IBS is at most {paper.MARGIN} above print in \
{len(bounded) - len(high)} of {len(bounded)} cells. The others are
{high["gap"].min():.1f} to {high["gap"].max():.1f} above, on \
{", ".join(high["cohort"].map(NAMES).unique())}, where \
[rounding censored times down flatters the score](neural.md#the-defaults-against-other-models).
With the authors' conventions they are at most {remaining:.1f} above."""


def _doubtful(cells: pd.DataFrame, conventions: pd.DataFrame, pycox: pd.DataFrame) -> str:
    scores = {
        "Published": cells.set_index(paper.CELL)["paper"],
        "Ours": cells.set_index(paper.CELL)["mean"],
        "Their conventions": conventions.set_index(paper.CELL)["mean"],
        "pycox": pycox.set_index(paper.CELL)["mean"],
    }
    groups = pd.concat(scores, axis=1, join="inner").groupby(
        ["cohort", "model", "anchors", "metric"]
    )
    table = groups.mean().map("{:.1f}".format).assign(Cells=groups.size())
    table = table.rename(NAMES | MODEL_NAMES | METRIC_NAMES)
    return markdown_table(table.reset_index(names=["Cohort", "Model", "Anchors", "Score"]))
