"""The benchmark page of raw tables, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.harness import load, markdown_table, provenance


def page(_folder: Path) -> str:
    refusals, blanks, speed = (load(f"tables_{name}") for name in ("refusals", "blanks", "speed"))
    counts = refusals.groupby("source", sort=False).agg(
        Cohorts=("rows", "size"),
        **{
            "Folds refused": ("folds_refused", "sum"),
            "Splits": ("splits", "sum"),
            "Splits refused": ("splits_refused", "sum"),
        },
    )
    worst = refusals.loc[refusals["splits_refused"].idxmax()]
    columns = refusals.dropna(subset="refused_columns")[["source", "cohort", "refused_columns"]]
    columns.columns = ["Source", "Cohort", "Refused in the whole table"]
    scores = pd.DataFrame(
        {
            "Cohort": blanks["cohort"],
            "Rows": blanks["rows"].map("{:,}".format),
            "Blank cells": blanks["blank"].map("{:.1%}".format),
            "Folds": blanks["folds"],
            "With medians": blanks["medians"].map("{:.4f}".format),
            "Change": (blanks["ours"] / blanks["medians"] - 1).map("{:+.2%}".format),
        }
    )
    times = pd.DataFrame(
        {
            "Table": [
                f"{n:,} x {p:,}" for n, p in zip(speed["rows"], speed["columns"], strict=True)
            ],
            "Blank cells": speed["blank"].map("{:.0%}".format),
            "Fit and transform, s": speed["fit"].round(2),
            "Times the medians'": (speed["fit"] / speed["fit_medians"]).round(1),
            "Transform alone, s": speed["new"].round(2),
            "Times the medians' ": (speed["new"] / speed["new_medians"]).round(1),
        }
    )
    return f"""# Raw tables

## Are clean cohorts refused?

Each public cohort goes through the preparation of `tabular_pipeline` as it is distributed, with \
its identifiers, and without
the columns of its outcomes. What is refused then is dropped. The rest is fitted in five shuffled \
folds, and in {refusals["splits"].max()} plain splits
whose test quarter is also transformed. {provenance("tables_refusals")}

{markdown_table(counts.rename_axis("Source").reset_index())}

That is {counts["Splits refused"].sum() / counts["Splits"].sum():.2%} of the splits. The most for \
one cohort is {worst["splits_refused"]}, for `{worst["cohort"]}` ({worst["rows"]:,} rows).

{markdown_table(columns)}

## What does imputation gain?

The integrated Brier score (lower is better) of `tabular_pipeline(RidgeCox())` in repeated \
five-fold cross-validation, against the
same model with each blank number at its training median and blank text as a level. The cohorts \
are R's `pbc` and those tuning
cohorts that have blanks. {provenance("tables_blanks")}

{markdown_table(scores)}

## What does it cost?

CPU time of the preparation alone on correlated columns, best of three on one thread, beside \
scikit-learn's `SimpleImputer(strategy="median")`
and `StandardScaler`, which check nothing.
{provenance("tables_speed")} [One patient](serving.md) has a page of its own.

{markdown_table(times)}
"""
