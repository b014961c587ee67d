"""The benchmark page of hazard ratios and tests, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.harness import load, markdown_table, provenance
from benchmarks.inference import coverage, imputation, mice, sampling, speed


def _with_blanks() -> str:
    study, pbc = load("inference_imputation"), load("inference_mice")
    covered = pd.DataFrame(
        {
            "Design": study["design"],
            "Log hazard ratio": study["what"],
            "Bias": study["bias"].map("{:+.3f}".format),
            "Spread": study["spread"].map("{:.3f}".format),
            "Mean error": study["error"].map("{:.3f}".format),
            "Coverage": study["share"].map("{:.1%}".format),
        }
    )
    beside = pd.DataFrame(
        [
            (
                row.term,
                f"{row.coef:.3g} ({row.standard_error:.3g})",
                f"{row.mice:.3g} ({row.mice_error:.3g})",
                f"{row.gap:+.3f}",
                f"{row.mean_gap:+.2f} ({row.gap_sd:.2f})",
            )
            for row in pbc.itertuples()
        ],
        columns=["Term", "skinterp", "mice", "Gap", f"Mean gap (SD) of {mice.N_SEEDS} seeds"],
    )
    return f"""### With blanks, splines and interactions

A treatment goes more often to those with a high value of a confounder, of which 30% is blank: by
chance, or by other columns (treatment and age), as in every design that says nothing else.
There are {imputation.N_REPEATS} cohorts of {imputation.N_ROWS} rows, so chance moves a coverage \
by up to {1.96 * (0.95 * 0.05 / imputation.N_REPEATS) ** 0.5:.1%}.
The spread of the estimates should equal their mean error. The first design is meant to fail.
Splines and the interaction are read by `effect`. {provenance("inference_imputation")}

{markdown_table(covered)}

## Is imputation R's?

Coefficients (and errors) for death in the `pbc` cohort, with `bili`, `copper` and `protime` as
logarithms: the default call, beside 200 imputations by R's mice. A gap is in units of mice's error.
mice imputes by regressions on the outcome, and not under the Cox model, so a gap need not vanish.
{provenance("inference_mice")}

{markdown_table(beside)}
"""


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

{_with_blanks()}
## What do they cost?

`hazard_ratios` and `proportional_hazards_test` beside the unpenalised fit itself, on \
{speed.N_ROWS:,} rows and {speed.N_COLUMNS} columns:
the best of three turns on one thread. {provenance("inference_speed")}

{markdown_table(timed.map("{:.2f}".format).rename_axis("Design").reset_index())}
"""
