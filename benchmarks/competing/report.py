"""The benchmark page of competing causes, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.curves.report import causes_section
from benchmarks.harness import load, markdown_table, provenance

TITLES = {
    "network": "Our network",
    "cox": "Cause-specific Cox",
    "survivalboost": "SurvivalBoost",
    "deephit": "pycox's DeepHit",
}
RIVALS = ["survivalboost", "deephit"]


def page(_folder: Path) -> str:
    facts = ["cohort", "rows", "causes"]
    score = load("competing").pivot_table("score", facts, "learner", sort=False)
    seconds = load("competing_speed").set_index("cohort")
    gain = 1 - score["network"] / score[RIVALS].min(axis=1)
    over_cox = 1 - score["network"] / score["cox"]
    times = seconds[RIVALS].div(seconds["network"], axis=0)
    speed = times.map("{:.1f}".format).rename(columns=lambda name: f"{TITLES[name]}, times ours")
    speed.insert(0, "Our network, seconds", seconds["network"].map("{:.2f}".format))
    return f"""# Competing causes: accuracy and speed

Every row is predicted out of five shared folds. A score is the integrated Brier score x 100, from
the 10th to the 90th percentile of event times, averaged over the causes; lower is better. The real
cohorts are those of R's survival package. flchain's causes of death are circulatory disease,
neoplasms and all others. The simulation is `make_competing_survival`, with non-linear hazards.
{provenance("competing")}

Our network is `InterpolatedSurvival(NeuralDiscreteSurvival())`, with its ten members, and Cox is
`CauseSpecific(RidgeCox(ties="efron"))`. hazardous's SurvivalBoost has its defaults. pycox's DeepHit
is one network of the same size as a member of ours, with early stopping, ten quantile cuts and
straight lines between them. None is tuned here, but flchain and pbc, with one kind of event,
were among the cohorts on which our network's defaults were chosen.

## Accuracy

{_table(score.map("{:.2f}".format).rename(columns=TITLES))}

Against the better of SurvivalBoost and DeepHit on each cohort, our network gains \
{gain.median():.1%} in the median, and {gain.min():.1%} at the least.
Against cause-specific Cox it gains {over_cox.median():.1%} in the median, and \
{over_cox.min():.1%} at the least.

## Time to fit

One fit to all rows, on one thread. {provenance("competing_speed")}

{_table(speed)}

Our network is the faster in {(times > 1).to_numpy().sum()} of these {times.size} pairs.
It trains ten members, to DeepHit's one network.
[Registries](registries.md) has the agreement with R, and the cost of Fine-Gray.

{causes_section()}
"""


def _table(table: pd.DataFrame) -> str:
    return markdown_table(table.rename_axis(index=str.capitalize).reset_index())
