"""The benchmark page of intervals, optimism and recalibration, from the saved results."""

from pathlib import Path

from benchmarks.harness import load, markdown_table, provenance


def page(_folder: Path) -> str:
    intervals = load("resampling_intervals")
    shown = intervals.pivot_table("coverage", ["cohort", "refused", "patient"], "time", sort=False)
    shown = shown.map("{:.1%}".format).rename(columns="by {:g}".format).reset_index()
    noise = load("resampling_noise").groupby(["model", "method"], sort=False)
    noise = noise[["apparent", "corrected"]].mean().map("{:.3f}".format).reset_index()
    errors = load("resampling_recalibration").groupby(["model", "method"], sort=False)["error"]
    moved = errors.agg(mean="mean", worst="max").map("{:.3f}".format).reset_index()
    return f"""# Intervals, optimism and recalibration

All three are judged on simulated cohorts with proportional hazards, where the truth is known.

## Does a patient's interval hold the true risk?

Coverage of the 95% confidence limits of `BootstrappedSurvival(RidgeCox(alpha=0))`, with \
{intervals["resamples"][0]} resamples, on {intervals["repeats"][0]} cohorts of each kind. A \
penalised Cox model, such as the default, gets the same limits or wider ones. The extreme patients \
lie two standard deviations out in each of three columns, and the average risk by the three times \
is 0.05, 0.18 and 0.55. \
The very high risk by time 8 is 1 - 2e-13, where some resamples round to 1. \
`refused` counts the cohorts with too few events for limits. \
{provenance("resampling_intervals")}

{markdown_table(shown)}

## How much optimism remains?

The concordance on 200 rows and 15 columns of pure noise, where the truth is 0.5: the mean of 20 \
cohorts with 20 resamples each. {provenance("resampling_noise")}

{markdown_table(noise)}

## Does recalibration move a model to a new cohort?

A model from 2,000 rows is updated on 2,000 rows with twice the hazard and half the effects. The \
error is the mean distance from the true curves of new subjects at ten times, over 10 repeats. \
{provenance("resampling_recalibration")}

{markdown_table(moved)}
"""
