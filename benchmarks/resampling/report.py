"""The benchmark page of intervals, optimism and recalibration, from the saved results."""

from pathlib import Path

from benchmarks.harness import load, markdown_table, provenance


def page(_folder: Path) -> str:
    intervals, noise = load("resampling_intervals"), load("resampling_noise").mean()
    shown = intervals[["patient", "time"]].assign(
        **{
            "true risk": intervals["risk"].map("{:.2f}".format),
            "mean width": intervals["width"].map("{:.3f}".format),
            "coverage": intervals["coverage"].map("{:.1%}".format),
        }
    )
    errors = load("resampling_recalibration").groupby(["model", "method"], sort=False)["error"]
    moved = errors.agg(mean="mean", worst="max").map("{:.3f}".format).reset_index()
    removed = noise["optimism"] / (noise["apparent"] - 0.5)
    return f"""# Intervals, optimism and recalibration

All three are judged on simulated cohorts with proportional hazards, where the truth is known.

## Does a patient's interval hold the true risk?

`BootstrappedSurvival(RidgeCox(alpha=0))` with 200 resamples, on {intervals["repeats"][0]} cohorts \
of 1,000 rows of which {intervals["censored"][0]:.0%} are censored. The intervals are meant to \
cover 95%. A penalised model was not measured. {provenance("resampling_intervals")}

{markdown_table(shown)}

## How much optimism remains?

An unpenalised Cox model on 200 rows and 15 columns of pure noise has a true concordance of 0.5. \
Over 20 cohorts with 100 resamples each, it appears to have {noise["apparent"]:.3f}, and \
{noise["corrected"]:.3f} after the correction: {removed:.0%} of the excess is removed. \
{provenance("resampling_noise")}

## Does recalibration move a model to a new cohort?

A model from 2,000 rows is updated on 2,000 rows with twice the hazard and half the effects. The \
error is the mean distance from the true curves of new subjects at ten times, over 10 repeats. \
{provenance("resampling_recalibration")}

{markdown_table(moved)}
"""
