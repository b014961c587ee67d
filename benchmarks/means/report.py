"""The benchmark page of standardised risks and restricted means, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.harness import load, markdown_table, provenance
from benchmarks.means import coverage, speed


def page(_folder: Path) -> str:
    shares = load("means_coverage").set_index(["design", "call"]).map("{:.1%}".format)
    seconds = load("means_speed")
    small = seconds.iloc[0]
    costs = pd.DataFrame(
        {
            "rows": seconds["rows"].map("{:,}".format),
            "measure": seconds["measure"],
            "causes": seconds["causes"],
            "seconds": seconds["standardize"].map("{:.3f}".format),
            "in fits": (seconds["standardize"] / seconds["fit"]).map("{:.1f}".format),
            "peak MB": seconds["peak"].map("{:.0f}".format),
        }
    )
    return f"""# Adjusted risks and restricted means

## Do the limits hold the truth?

Coverage of 95% limits in \
{coverage.N_REPEATS} cohorts of {coverage.N_ROWS} rows; chance moves each \
share by up to {1.96 * (0.95 * 0.05 / coverage.N_REPEATS) ** 0.5:.1%}. \
In every design the sicker \
patients are treated more often, and treatment helps them less. In the last, 30% of that column is \
blank, more so among the treated, and is imputed {coverage.N_IMPUTATIONS} times. \
{provenance("means_coverage")}

{markdown_table(shares.reset_index())}

## What does `standardize` cost?

For `tabular_pipeline(RidgeCox(0))` on \
{speed.N_COLUMNS} columns, two values and one time: CPU time \
on one thread, the best of three. {provenance("means_speed")}

{markdown_table(costs)}

On the {small["rows"]:,} rows, \
`ate` of R's riskRegression takes {small["r_seconds"]:.1f} seconds, \
{small["r_seconds"] / small["standardize"]:.0f} times as long. It gives a difference of \
{small["r_estimate"]:.5f} with an error of {small["r_error"]:.5f}, and `standardize` \
{small["estimate"]:.5f} with {small["standard_error"]:.5f}.
"""
