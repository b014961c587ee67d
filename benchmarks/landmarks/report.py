"""The benchmark page of landmark models, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.harness import load, markdown_table, paired_interval, provenance
from benchmarks.landmarks import cost, simulated


def _calibration() -> str:
    results = load("landmarks_calibration")
    wide = results.pivot(index=["landmark", "cohort"], columns="history")
    rows = []
    for landmark, part in wide.groupby("landmark"):
        ratio, brier = part["observed_over_expected"], part["brier"]
        gain = "{:.4f} ({:.4f} to {:.4f})".format(*paired_interval(brier[False] - brier[True]))
        rows.append(
            {
                "Landmark": f"{landmark:g}",
                "O/E, last value": f"{ratio[False].mean():.3f}",
                "O/E, history": f"{ratio[True].mean():.3f}",
                "Brier, last value": f"{brier[False].mean():.4f}",
                "Gain from history (95% interval)": gain,
            }
        )
    worst = (results["observed_over_expected"] - 1).abs().max()
    table = markdown_table(pd.DataFrame(rows))
    return f"{table}\n\nIn any single cohort and landmark, O/E is at most {worst:.3f} from 1."


def _cost() -> str:
    results = load("landmarks_cost")
    columns = {
        "Library": results["library"],
        "Order of the visits": results["order"],
        "A tenth, seconds": results["tenth"].round(2),
        "All, seconds": results["whole"].round(2),
        "Ratio": (results["whole"] / results["tenth"]).round(1),
        "Peak GB, with the input": (results["mb"] / 1000).round(1),
    }
    return markdown_table(pd.DataFrame(columns))


def page(_folder: Path) -> str:
    noise = load("landmarks_noise")
    covered = ((noise["lower"] <= 0.5) & (noise["upper"] >= 0.5)).sum()
    mean = "{:.3f} (95% interval {:.3f} to {:.3f})".format(*paired_interval(noise["estimate"]))
    return f"""# Landmark models

## A marker that drifts

Each patient's marker follows a straight line of their own, and the log hazard follows the marker. \
It is measured with a little error, about every eight
months. `tabular_pipeline(RidgeCox())` is fitted to the landmarks of {simulated.N_TRAIN:,} \
patients, with a window of {simulated.PLAN["window"]} years, and predicts for \
{simulated.N_TEST:,} new ones.
The table has means over {simulated.N_COHORTS} such cohorts; O/E is observed over expected deaths \
within the window. {provenance("landmarks_calibration")}

{_calibration()} At landmark 0 there is no history yet.

## Noise

Here no column bears on the outcome, but three are constant within a patient, so a forest can \
recognise one. Over {len(noise)} cohorts of {simulated.N_NOISE} patients, its
concordance from `compare` averages {mean}, and a cohort's own interval holds 0.5 in {covered} of \
them. Folds of rows,
without the `group`, give {noise["by_row"].mean():.2f}. {provenance("landmarks_noise")}

## Cost

`make_landmarks` with `history=True` and {len(cost.LANDMARKS)} landmarks, on \
{cost.N_PATIENTS * cost.N_VISITS:,} visits of {cost.N_PATIENTS:,} patients with {cost.N_COLUMNS} \
columns of numbers, and on a tenth of
them, in processor time. {provenance("landmarks_cost")}

{_cost()}
"""
