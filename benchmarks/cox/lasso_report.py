"""The benchmark page of the lasso, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.harness import load, markdown_table, paired_interval, provenance


def page(folder: Path) -> str:
    return f"""# The lasso: speed, accuracy and memory

[`LassoCox`](../lasso.md) against R's glmnet 5.0 and scikit-survival's Coxnet. The simulated cohorts
have independent normal columns, ten of them with effects of ±0.5, and 30% censoring. Times are
processor seconds on one thread. The commands need `Rscript` with glmnet; `RSCRIPT` can name it.

## A path of 100 penalties

All solve the same penalties under Breslow's rule. The path ends at a tenth of the largest for the
wide tables, and at a hundredth for the tall one. Further down, a wide fit nears saturation, where
glmnet takes minutes or gives up. Each solver runs at the loosest tolerance, by decades (ours by
half decades), that brings every objective within 1e-6 (relative) of the best. "Gap" is the worst
that it left, and "Violation" the most by which an optimality condition fails, in the gradient of
the summed likelihood. coxdev computes both. skinterp's time is the whole `fit`.
{provenance("cox_lasso_speed")}

{_speed("path")}

A gap above 1e-6 is that of a solver which no tolerance brought closer. Coxnet ends the tall
path early; at its default tolerance it is about as quick as skinterp there, but short
of the optimum.

## With ten folds

The same path and the same folds, against `cv.glmnet`. "Gap" is that of a path solved as the folds
are; skinterp's fit to all rows is much closer. `alpha="auto"` does less than this, as it stops once
the score has clearly fallen.

{_speed("cv")}

## Ten true columns among 5,000

{_accuracy()}

## Memory

{_memory()}
"""


def _speed(work: str) -> str:
    results = load("cox_lasso_speed").query("work == @work")
    ours = results[results["solver"] == "skinterp"].set_index("data")["seconds"]
    table = {
        "Table": results["data"],
        "Solver": results["solver"],
        "Seconds": results["seconds"].map("{:.2f}".format),
        "Times ours": (results["seconds"] / results["data"].map(ours)).map("{:.1f}".format),
        "Tolerance": results["tol"].map("{:.0e}".format),
        "Gap": results["gap"].map("{:.0e}".format),
    }
    if work == "path":
        table["Violation"] = results["violation"].map("{:.0e}".format)
    return markdown_table(pd.DataFrame(table))


def _accuracy() -> str:
    results = load("cox_lasso_accuracy")
    means = results.groupby("model", sort=False).mean()
    scores = results.pivot(index="run", columns="model", values="concordance")
    lead = {
        name: "{:+.3f} ({:+.3f}, {:+.3f})".format(*paired_interval(scores["LassoCox()"] - others))
        for name, others in scores.drop(columns="LassoCox()").items()
    }
    table = {
        "Model": means.index.map("`{}`".format),
        "Concordance": means["concordance"].map("{:.3f}".format),
        "The lasso's lead (95% interval)": means.index.map(lead),
        "Columns selected": means["selected"].map("{:,.0f}".format),
        "Of the ten": means["true"].map("{:.1f}".format),
        "Seconds": means["seconds"].map("{:.1f}".format),
    }
    return f"""Means of {len(scores)} cohorts, with 500 rows to train and 3,000 to test. glmnet gets
the upper half of its default path, which holds its choice, `lambda.min`.
{provenance("cox_lasso_accuracy")}

{markdown_table(pd.DataFrame(table))}"""


def _memory() -> str:
    (row,) = load("cox_lasso_memory").itertuples()
    return f"""`LassoCox()` on 1,234 x 13,669, the size of the projection paper's colon cohort,
tries {row.penalties} penalties in {row.seconds:.1f} seconds. Its peak is
{row.peak_mb - row.with_data_mb:,.0f} MB beyond the {row.with_data_mb:,.0f} MB of the data and the
imports. {provenance("cox_lasso_memory")}"""
