"""The statistics of the paper's experiments, and whether each of its claims held."""

import pandas as pd
from scipy import stats

from benchmarks.cohorts import NAMES
from benchmarks.harness import load, paired_interval

LEVEL = 0.05
CHANCE_BELOW = 0.55


def summarise(name: str) -> pd.DataFrame:
    """Give each model's mean concordance, its interval and the paired t-test against linear Cox."""
    results = load(name)
    if "ratio" in results:
        # The penalty experiment has one cohort; its panels are the numbers of projections.
        linear, rest = (results[(results["model"] == "linear") == flag] for flag in (True, False))
        panels = [linear.assign(data=size) for size in rest["n_components"].unique()]
        results = pd.concat([*panels, rest.assign(data=rest["n_components"])])
        results["setting"] = results["ratio"].fillna(0)
    else:
        results = results.assign(
            data=results["data"].replace(NAMES), setting=results["n_components"]
        )
    rows = []
    for data, panel in results.groupby("data", sort=False):
        linear = panel[panel["model"] == "linear"].set_index("run")["concordance"]
        for (model, setting), runs in panel.groupby(["model", "setting"], sort=False):
            scores = runs.set_index("run")["concordance"]
            gain = scores - linear
            p = stats.ttest_1samp(gain, 0).pvalue if gain.any() else None
            rows.append((data, model, setting, *paired_interval(scores), gain.mean(), p))
    columns = ["data", "model", "setting", "mean", "low", "high", "gain", "p"]
    return pd.DataFrame(rows, columns=columns)


def verdicts(draw: str) -> dict[str, str]:
    """Judge the claims for one draw."""
    synthetic, real = summarise("cox_synthetic"), summarise("cox_real")
    curved = synthetic[synthetic["data"] != "f3"]
    linear, projected = (curved[curved["model"] == model] for model in ("linear", draw))
    f3 = synthetic.query("data == 'f3' and model == @draw and setting >= 2000")
    largest = real[real["model"] == draw].groupby("data", sort=False).tail(1)
    return {
        f"Linear Cox fails on f1 and f2 (concordance under {CHANCE_BELOW})": _verdict(
            linear[linear["mean"] >= CHANCE_BELOW]
        ),
        "Projections beat it there, from 100 up": _verdict(
            projected[(projected["gain"] <= 0) | (projected["p"] >= LEVEL)]
        ),
        "On f3 they are no worse, from 2,000 up": _verdict(_worse(f3)),
        "On real cohorts they are no worse, at the largest number tried": _verdict(_worse(largest)),
    }


def penalty_verdict(tolerance: float = 0.005) -> str:
    """Judge whether concordance is level from a penalty equal to the number of projections."""
    scores = summarise("cox_penalty").query("model != 'linear'")
    scores = scores.pivot(index="setting", columns="data", values="mean")
    shortfall = scores.max() - scores
    findings = []
    for size, gaps in shortfall.items():
        level = gaps.index[gaps <= tolerance]
        findings.append(
            f"With {size} projections, concordance is within {tolerance} of its best for ratios "
            f"from {level.min():.3g} to {level.max():.3g}, and {gaps.iloc[-1]:.3f} below it at "
            f"{gaps.index[-1]:g}."
        )
    near = shortfall.loc[1].max() <= tolerance
    beyond = shortfall.loc[1:].max().max() <= tolerance
    verdict = "Held" if beyond else "Held in part" if near else "Did not hold"
    return " ".join([f"**{verdict}.**", *findings])


def _worse(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["gain"] < 0) & (rows["p"] < LEVEL)]


def _verdict(exceptions: pd.DataFrame) -> str:
    cases = [f"{row.data} at {row.setting:,} ({row.gain:+.3f})" for row in exceptions.itertuples()]
    return f"did not hold: {', '.join(cases)}" if cases else "held"
