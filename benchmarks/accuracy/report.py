"""The benchmark page of the stack and the forest, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.accuracy import held_out, speed, stack_speed
from benchmarks.accuracy.cohorts import TUNING
from benchmarks.accuracy.learners import LEAF
from benchmarks.harness import load, markdown_table, provenance

RANKED = {
    "stack": "Stack",
    "network": "Network",
    "ridge cox": "Ridge Cox",
    "spline cox": "Spline Cox",
    "sksurv forest": "scikit-survival's forest",
    "sksurv boosting": "scikit-survival's boosting",
    "survivalboost": "SurvivalBoost",
}


def page(_folder: Path) -> str:
    facts = ["cohort", "rows", "events"]
    scores = load("accuracy_held_out").drop(columns="repeat").groupby(facts, sort=False).mean()
    gains = 1 - scores.div(scores["ridge cox"], axis=0)
    shown = scores.map("{:.2f}".format).rename(columns=RANKED | {"forest": "Our forest"})
    over_theirs = 1 - scores["forest"] / scores["sksurv forest"]
    return f"""# Accuracy on cohorts that no tuning saw

The defaults of the stack and the forest were chosen on {len(TUNING)} other cohorts. They were \
then fixed, and scored on these {len(scores)} of SurvSet.
This is the second use of these cohorts: the first scores were known when the stack's boosting \
was replaced, though no choice was tried on them.
A score is the integrated Brier score x 100, so lower is better. {provenance("accuracy_held_out")}

## Summary

A gain is the share by which a score lies below that of ridge Cox with a tuned penalty.

{_summary(scores, gains)}

Our forest's score is {over_theirs.median():.1%} below that of scikit-survival's in the median, \
and below it on {(over_theirs > 0).sum()} of the cohorts.
On any one small cohort, differences of a percent or two are within chance.

## By cohort

{markdown_table(shown.rename_axis(index=str.capitalize).reset_index())}

## Method

- Every row is predicted out of fold, on folds that all learners share, and scored at \
{held_out.N_TIMES} times from the 10th to the 90th percentile of event times.
  Cohorts under {held_out.SMALL:,} rows have five folds twice, those under {held_out.LARGE:,} five \
folds, and the others two.
- An event of any kind counts. Dates of entry are left out, as they fix when a survivor is \
censored; so is a column of zinc that was sampled by outcome.
- All learners get the columns from `tabular_pipeline`. The network is the default, read by \
`"kaplan_meier"`. Both Cox models tune their penalty and use Efron's rule.
- No rival is tuned by cohort. scikit-survival's two have leaves of {LEAF} rows, and its forest \
gets times rounded up to 100 values, which include the scored ones.
  hazardous's SurvivalBoost has trees of six leaves.

## Speed and memory

{_speed()}
"""


def _summary(scores: pd.DataFrame, gains: pd.DataFrame) -> str:
    ranks, gains = scores[list(RANKED)].rank(axis=1), gains[list(RANKED)]
    table = {
        "Mean rank": ranks.mean().map("{:.2f}".format),
        "Median gain": gains.median().map("{:+z.1%}".format),
        "Worst": gains.min().map("{:+z.1%}".format),
        "Best": gains.max().map("{:+z.1%}".format),
        "Cohorts with a gain": (gains > 0).sum(),
    }
    ordered = pd.DataFrame(table).loc[ranks.mean().sort_values().index]
    return markdown_table(ordered.rename(RANKED).reset_index(names="Learner"))


def _speed() -> str:
    seconds, memory = load("accuracy_speed").iloc[0], load("accuracy_memory").iloc[0]
    stack = load("accuracy_stack_speed").iloc[0]
    return f"""Simulated rows with {speed.N_COLUMNS} columns and continuous times, on one thread. \
{provenance("accuracy_speed")}

- On {speed.FOREST_ROWS:,} rows our forest fits in {seconds["forest"]:.1f} seconds, \
{seconds["sksurv forest"] / seconds["forest"]:.0f} times as fast as scikit-survival's.
  Their time is that of {speed.THEIR_TREES} trees, scaled to 100.
- On {stack_speed.ROWS:,} rows the default stack fits in {stack["stack"]:.1f} seconds, \
{stack["stack"] / stack["network"]:.1f} times the default network's time. \
{provenance("accuracy_stack_speed")}

A process that fits the forest to {memory["rows"]:,} rows and predicts them all peaks at \
{memory["peak_mb"]:,} MB. {provenance("accuracy_memory")}"""
