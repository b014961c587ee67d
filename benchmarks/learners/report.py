"""The benchmark page of ClassifierSurvival and TorchSurvival, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.harness import load, markdown_table, paired_interval, provenance

ROWS = {
    "metabric_null": ("METABRIC, the paper's network", "`NeuralDiscreteSurvival`"),
    "metabric": ("The same", 'The same with `init="random"`'),
    "digits": ("Digits, a convolutional network", "pycox's `LogisticHazard`"),
}


def page(_folder: Path) -> str:
    return f"""# Your own classifier or network

## Classifiers

20,000 simulated rows with ten columns, of which three act linearly, or five with two \
interactions, whose coefficients are 0.45 or 0.7. About 40% are censored.
The error is the mean distance of new rows' survival from the truth, between the 10th and 90th \
percentile of event times. The gap is the distance there of the training rows' mean curve \
from Kaplan-Meier's.
Each classifier has ten anchors, and LightGBM has 300 trees of eight leaves. \
{provenance("learners_classifiers")}

{_classifiers()}

## Networks

The integrated Brier score x 100 on a held-out fifth, so lower is better. Both sides have the same \
layers, loss, learning rate, batches and early stopping.
`TorchSurvival` starts from the Kaplan-Meier curve, as the other side does in the first row alone. \
The digits have the simulated times of the gallery's example. {provenance("learners_networks")}

{_networks()}
"""


def _classifiers() -> str:
    means = load("learners_classifiers").groupby(["truth", "model"], sort=False).mean()
    table = (
        means[["error", "mean gap", "largest gap"]]
        .map("{:.4f}".format)
        .assign(seconds=means["seconds"].round(1))
    )
    return markdown_table(table.reset_index().rename(columns=str.capitalize))


def _networks() -> str:
    rows = []
    for name, scores in load("learners_networks").groupby("data", sort=False):
        change = "{:+.1%} ({:+.1%}, {:+.1%})".format(
            *paired_interval(scores["ours"] / scores["other"] - 1)
        )
        means = (f"{scores[side].mean():.2f}" for side in ("ours", "other"))
        rows.append([*ROWS[name], len(scores), *means, change])
    columns = ["Data", "Against", "Splits", "`TorchSurvival`", "Theirs", "Difference (95% limits)"]
    return markdown_table(pd.DataFrame(rows, columns=columns))
