"""The benchmark page of hazard ratios and tests, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.harness import load, markdown_table, provenance
from benchmarks.inference import coverage, sampling, speed


def page(_folder: Path) -> str:
    published, shares, seconds = (
        load(f"inference_{n}") for n in ("published", "coverage", "speed")
    )
    beside_r = pd.DataFrame(
        [
            (r.term, *(f"{v:.{r.digits}f}" for v in (r.skinterp, r.r)))
            for r in published.itertuples()
        ],
        columns=["Term", "skinterp", "R"],
    )
    right = pd.DataFrame({"What": shares["what"], "Right": shares["share"].map("{:.1%}".format)})
    cells = load("inference_sampling")
    designs = cells.pivot(index="design", columns="what", values="share")
    designs = designs.loc[cells["design"].unique(), cells["what"].unique()]
    designs = designs.map("{:.1%}".format, na_action="ignore")
    timed = seconds.set_index("design").rename(columns=lambda part: f"{part.capitalize()}, s")
    timed["Table and test, in fits"] = (timed["Table, s"] + timed["Test, s"]) / timed["Fit, s"]
    return f"""# Hazard ratios and tests

## Are the tables R's?

The test suite holds errors, residuals, tests and limits to R's for simulated cohorts with weights,
clusters, strata, entry and causes. Below are the standard errors of `hazard_ratios` for the
(start, stop] rows of R's `heart` cohort, through `tabular_pipeline(RidgeCox(0, ties="efron"))`.
Other real cohorts are on the pages of [registries](registries.md) and [validation](validation.md).
{provenance("inference_published")}

{markdown_table(beside_r)}

## Do the limits hold the truth?

In {coverage.N_REPEATS:,} simulated cohorts of {coverage.N_ROWS} rows, 95% limits should hold the \
true value 95 times in 100,
and a test at 5% should keep a true hypothesis as often. Chance moves each share by up to \
{1.96 * (0.95 * 0.05 / coverage.N_REPEATS) ** 0.5:.1%}.
The second line is meant to fail: it shows what happens if related rows are taken as independent.
{provenance("inference_coverage")}

{markdown_table(right)}

### With sampling weights, few clusters or no events

The same shares in {sampling.N_REPEATS} cohorts of each design.
Clusters differ in their hazard, or in a column's effect.
A treatment of whole clusters goes to every second one, and the log-rank test compares those.
{provenance("inference_sampling")}

{markdown_table(designs.rename_axis("Design").reset_index())}

## What do they cost?

`hazard_ratios` and `proportional_hazards_test` beside the unpenalised fit itself, on \
{speed.N_ROWS:,} rows and {speed.N_COLUMNS} columns:
the best of three turns on one thread. {provenance("inference_speed")}

{markdown_table(timed.map("{:.2f}".format).rename_axis("Design").reset_index())}
"""
