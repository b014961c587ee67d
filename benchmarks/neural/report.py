"""The benchmark page of the neural defaults, from the saved results."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.cohorts import NAMES
from benchmarks.harness import corrected_interval, load, markdown_table, provenance
from benchmarks.neural.protocol import CONTROL_COHORT, TEST_SHARE

RIVALS = {"pycox": "Best of pycox", "ridge cox": "Ridge Cox", "forest": "Forest"}


def page(folder: Path) -> str:
    _draw_figures(folder)
    return f"""# Neural models: accuracy and speed

Scores are the integrated Brier score (IBS) x 100 with linear interpolation, so lower is better.
Splits and scoring are those of [the interpolation study](study.md). The defaults were tuned on
these cohorts, so their figures may be slightly optimistic; the rivals' networks were not tuned.

## The defaults against other models

{_comparison()}

## Any number of anchors

{_anchors()}

## Seeds

{_seeds()}

## Speed

{_speed()}

## Scale

{_scale()}

## GPU

{_gpu()}
"""


def _draw_figures(folder: Path) -> None:
    cohorts = _by_cohort()
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    axes = figure.subplots(1, len(RIVALS), sharex=True, sharey=True)
    for ax, (rival, title) in zip(axes, RIVALS.items(), strict=True):
        for position, runs in enumerate(cohorts.values()):
            mean, low, high = np.divide(_difference(runs, rival), runs[rival].mean() / 100)
            ax.plot([low, high], [position] * 2, color="0.7")
            ax.plot(mean, position, "s", color="tab:blue", markersize=5)
        ax.axvline(0, color="black", ls=":", lw=1)
        ax.set_title(title)
    axes[0].set_yticks(range(len(cohorts)), [NAMES[cohort] for cohort in cohorts])
    axes[0].invert_yaxis()
    figure.supxlabel("The default's IBS less the rival's, in % of the rival's (left is better)")
    figure.savefig(folder / "neural_comparison.png", dpi=80)


def _by_cohort() -> dict[str, pd.DataFrame]:
    """Return each cohort's splits, with the pycox model of the best mean as the column `pycox`."""
    cohorts = {}
    for cohort, runs in load("neural_comparison").groupby("cohort", sort=False):
        best = runs.filter(like="pycox").mean().idxmin()
        cohorts[cohort] = runs.assign(pycox=runs[best], best=best.removeprefix("pycox "))
    return cohorts


def _difference(runs: pd.DataFrame, rival: str) -> tuple[float, float, float]:
    return corrected_interval(runs["default"] - runs[rival], TEST_SHARE)


def _comparison() -> str:
    cohorts = _by_cohort()
    means, differences = [], []
    for cohort, runs in cohorts.items():
        scores = {"default": "Default", "deepsurv": "Our `DeepSurv`"} | RIVALS
        means.append(
            {"Cohort": NAMES[cohort], "Splits": len(runs)}
            | {title: f"{runs[model].mean():.2f}" for model, title in scores.items()}
            | {"pycox's best model and cuts": runs["best"].iloc[0]}
        )
        differences.append(
            {"Cohort": NAMES[cohort]}
            | {
                title: "{:+.2f} ({:+.2f}, {:+.2f})".format(*_difference(runs, rival))
                for rival, title in RIVALS.items()
            }
        )
    del cohorts[CONTROL_COHORT]
    verdicts = "\n".join(_verdict(cohorts, rival) for rival in RIVALS)
    return f"""The default is `NeuralDiscreteSurvival()`. pycox runs DeepSurv, Logistic-Hazard, \
N-MTLR and DeepHit on the
paper's network, with 5 and 10 even cuts on the paper's four cohorts and 10 quantiles elsewhere.
Its best model is picked after the fact, by these scores. Ridge Cox tunes its penalty on the
training rows. The forest is scikit-survival's, with 100 trees and leaves of 15.
{provenance("neural_comparison")}

{markdown_table(pd.DataFrame(means))}

Over the {len(cohorts)} cohorts, without the undated copy of WHAS461:

{verdicts}

In WHAS461 the date of entry is a column, and fixes when a survivor is censored. The score assumes
that censoring does not depend on the columns, so it rewards a model that mistakes early censoring
for risk. pycox does that on a coarse grid, by rounding censored times down. The same rounding helps
our default here, and hurts it in "WHAS461, undated", which lacks the year and week of entry. So we
keep the true times. {provenance("neural_rounding")}

{_rounding()}

The default's score less each rival's follows, with 95% intervals widened for the overlap of the
splits. Where an interval holds 0, the cohort cannot tell the two apart.

{markdown_table(pd.DataFrame(differences))}

![The default against each rival, by cohort](neural_comparison.png)"""


def _rounding() -> str:
    means = load("neural_rounding").groupby("cohort")[["observed", "rounded"]].mean()
    table = means.map("{:.2f}".format).rename(NAMES).reset_index()
    table.columns = ["Default on 5 even cuts", "Censored as observed", "Rounded down"]
    return markdown_table(table)


def _verdict(cohorts: dict[str, pd.DataFrame], rival: str) -> str:
    gain = pd.Series(
        {NAMES[name]: 1 - r["default"].mean() / r[rival].mean() for name, r in cohorts.items()}
    )
    losses = ", ".join(f"{name} ({-value:.1%})" for name, value in gain[gain < 0].items())
    clear = sum(_difference(runs, rival)[2] < 0 for runs in cohorts.values())
    return (
        f"- {RIVALS[rival]}: the default is {gain.median():.1%} better in the median. It is ahead "
        f"on {(gain > 0).sum()}, by more than the interval on {clear}, and behind on "
        f"{losses or 'none'}."
    )


def _anchors() -> str:
    results = load("neural_anchors")
    means = results.drop(columns="repeat").groupby(["cohort", "loss"], sort=False).mean()
    spread = means.max(axis=1) - means.min(axis=1)
    table = means.assign(Range=spread).map("{:.2f}".format).rename(NAMES, level="cohort")
    return f"""The defaults with 10, 100 and 1,000 evenly spaced anchors, as the mean of \
{results["repeat"].nunique()} splits. The score
moves by at most {spread.max():.2f}; [the plain network](study.md) loses whole points.
{provenance("neural_anchors")}

{markdown_table(table.reset_index(names=["Cohort", "Loss"]))}"""


def _seeds() -> str:
    table = load("neural_seeds").round(1)
    table.columns = ["Model", "Median patient", "90th percentile"]
    return f"""The range of a GBSG2 test patient's predicted 5-year risk over five seeds, in \
percentage points, over
three splits. Ours have their defaults, and pycox has 10 cuts. {provenance("neural_seeds")}

{markdown_table(table)}"""


def _speed() -> str:
    results, pooling = load("neural_speed"), load("neural_pooling").eval("plain / pooled")
    table = pd.DataFrame(
        {
            "Loss": results["loss"],
            "Anchors": results["anchors"].replace(0, ""),
            "pycox, ms": results["pycox_ms"].round(1),
            "One network, times as fast": (results["pycox_ms"] / results["one_ms"]).round(1),
            "Ten members, times as fast": (10 * results["pycox_ms"] / results["ten_ms"]).round(1),
        }
    )
    return f"""An epoch on METABRIC with the paper's network, batches of 128 and one thread. Ten \
members are set
against ten pycox fits. Our time is all of `fit`; pycox's is its training loop alone. Compare
times only within a row. {provenance("neural_speed")}

{markdown_table(table)}

From 256 anchors on, `"mtlr"` and `"deephit"` pool their intervals before the loss. At 1,000, ten \
members then fit {pooling.min():.1f} to {pooling.max():.1f} times as fast as without. \
{provenance("neural_pooling")}"""


def _scale() -> str:
    results = load("neural_scale")
    table = pd.DataFrame(
        {
            "Loss": results["loss"],
            "Members": results["members"],
            "Rows": results["rows"].map("{:,}".format),
            "Seconds": results["seconds"].round(1),
            "Microseconds per row": (1e6 * results["seconds"] / results["rows"]).round(0),
            "Peak MB": results["peak_mb"].map("{:,.0f}".format),
        }
    )
    return f"""A fit of one epoch on 50 simulated columns with 1,000 anchors and one thread. \
The peak is that of the
whole process, with the data. {provenance("neural_scale")}

{markdown_table(table)}"""


def _gpu() -> str:
    results = load("neural_gpu")
    table = results[["model", "rows", "anchors", "units", "epochs"]].rename(columns=str.capitalize)
    table["Anchors"] = table["Anchors"].replace(0, "")
    stopped = "GPU " + results["cuda_epochs"].map(str) + ", CPU " + results["cpu_epochs"].map(str)
    table["Epochs"] = stopped.where(results["epochs"].isna(), results["cuda_epochs"].map(str))
    table["GPU seconds"] = results["cuda_seconds"].round(2)
    table["Times as fast as the CPU"] = (results["cpu_seconds"] / results["cuda_seconds"]).round(1)
    table["Concordance, GPU less CPU"] = (
        results["cuda_concordance"] - results["cpu_concordance"]
    ).map("{:+.4f}".format)
    return f"""All of `fit`, for ten members with two hidden layers, on 50 simulated columns. The
first two rows are the default network, which stops early; the times leave out starting the device.
On a cohort of clinical size a GPU saves a fraction of a second. {provenance("neural_gpu")}

{markdown_table(table)}"""
