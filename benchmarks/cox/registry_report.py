"""The benchmark page of entry, strata, (start, stop] rows and sparse codes."""

from pathlib import Path

import pandas as pd

from benchmarks.cox.registries import N_COLUMNS, N_ROWS
from benchmarks.harness import load, markdown_table, provenance


def page(folder: Path) -> str:
    return f"""# Registries: agreement with R, speed and memory

[Registries](../registries.md) explains entry, strata and (start, stop] rows. Every fit here runs
on one thread.

## Agreement with R

The cohorts are those of R's `survival` package, and the Cox fits are unpenalised, with Efron's
rule for ties. The test suite also holds coefficients and curves to R's on a simulated cohort,
with entry, strata, (start, stop] rows and weights, under both rules.
{provenance("cox_published")}

{_published()}

## What entry, strata and competing causes cost

Simulated rows, {N_ROWS:,} x {N_COLUMNS}, with continuous times. The last three columns are the
time of the whole `fit` over that of the plain one. {provenance("cox_registry_cost")}

{_costs()}

## Beside lifelines

The same rows, unpenalised, with Efron's rule. Times are rounded to days, which helps lifelines:
with entry it passes over all rows for each distinct time. It fits (start, stop] rows by that same
routine. Its fit also gives standard errors, which ours leaves to `hazard_ratios`.
{provenance("cox_registry_lifelines")}

{_beside_lifelines()}

## Memory

Each model is fitted, with its search of the penalty if it has one, and then predicts all rows. The
peak is that of the whole process, with the data and the imports.
{provenance("cox_registry_memory")}

{_memory()}
"""


def _published() -> str:
    results = load("cox_published")
    table = pd.DataFrame({"Cohort": results["analysis"], "Quantity": results["quantity"]})
    for title, column in ("skinterp", "skinterp"), ("R", "r"):
        pairs = zip(results[column], results["digits"], strict=True)
        table[title] = [f"{value:.{digits}f}" for value, digits in pairs]
    n_equal = (table["skinterp"] == table["R"]).sum()
    return f"{markdown_table(table)}\n\n{n_equal} of {len(table)} agree in every digit shown."


def _costs() -> str:
    seconds = load("cox_registry_cost").pivot_table("seconds", "model", "design", sort=False)
    ratios = seconds.drop(columns="plain").div(seconds["plain"], axis=0).map("{:.2f}".format)
    table = pd.concat([seconds["plain"].map("{:.2f}".format), ratios], axis=1)
    titles = {"plain": "Plain, seconds", "entry": "Entry"}
    return markdown_table(
        table.rename(index="`{}`".format, columns=titles).reset_index(names="Model")
    )


def _beside_lifelines() -> str:
    results = load("cox_registry_lifelines")
    table = {
        "Design": results["design"],
        "skinterp, seconds": results["seconds"].map("{:.2f}".format),
        "lifelines, seconds": results["lifelines"].map("{:.1f}".format),
        "Times ours": (results["lifelines"] / results["seconds"]).map("{:.0f}".format),
        "Largest gap in a coefficient": results["gap"].map("{:.0e}".format),
    }
    return markdown_table(pd.DataFrame(table))


def _memory() -> str:
    results = load("cox_registry_memory")
    table = {
        "Data": results["data"],
        "Rows x columns": [f"{row.rows:,} x {row.columns:,}" for row in results.itertuples()],
        "Model": results["model"].map("`{}`".format),
        "Processor seconds": results["seconds"].map("{:.0f}".format),
        "Peak MB": results["peak_mb"].map("{:,.0f}".format),
    }
    return markdown_table(pd.DataFrame(table))
