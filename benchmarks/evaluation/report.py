"""The benchmark page of the metrics and of `compare`, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.evaluation.coverage import N_COLUMNS, N_POPULATION, N_ROWS
from benchmarks.harness import load, markdown_table, provenance

BAND = (0.90, 0.99)
QUANTITIES = {
    "model - small": "Against a two-column Cox model",
    "model - null": "Against Kaplan-Meier",
    "model": "The model's own scores",
}


def page(_folder: Path) -> str:
    return f"""# Evaluation: coverage and speed

## Do the intervals cover the truth?

{_coverage()}

## Speed

{_speed()}
"""


def _coverage() -> str:
    results = load("evaluation_coverage")
    tables = "\n\n".join(
        f"### {title}\n\n{_by_scenario(results[results['quantity'] == quantity])}"
        for quantity, title in QUANTITIES.items()
    )
    contrasts = results[results["quantity"] != "model"]
    cohorts = results["cohorts"].max()
    return f"""Each scenario has {cohorts} simulated cohorts of {N_ROWS} rows and {N_COLUMNS} \
columns, with five folds.
The truth is the mean score of the five fitted models on {N_POPULATION:,} new subjects. A cell is
the share of cohorts whose 95% interval held it; its own standard error is about
{100 * (0.95 * 0.05 / cohorts) ** 0.5:.1f} points. {provenance("evaluation_coverage")}

| Scenario | Model | Data |
| --- | --- | --- |
| better model | Ridge Cox | All columns matter |
| added noise | Ridge Cox | Two columns matter |
| no signal | Ridge Cox | No column matters |
| overfitted | 60 random projections, lightly penalised | All columns matter |
| groups of five | Ridge Cox, with `groups` | Five similar rows share a hidden risk |

Of {len(contrasts)} contrasts, {contrasts["coverage"].between(*BAND).sum()} are covered in \
{BAND[0]:.0%} to {BAND[1]:.0%} of cohorts. The lowest is
{contrasts["coverage"].min():.1%} and the highest {contrasts["coverage"].max():.1%}. The intervals \
are not meant for the model refitted on all
rows, and cover its contrasts in {contrasts["final_coverage"].min():.1%} to \
{contrasts["final_coverage"].max():.1%}.

{tables}"""


def _by_scenario(rows: pd.DataFrame) -> str:
    table = rows.pivot_table("coverage", "scenario", "metric", sort=False).map("{:.1%}".format)
    return markdown_table(table.rename(columns="`{}`".format).reset_index(names="Scenario"))


def _speed() -> str:
    results = load("evaluation_speed")
    table = pd.DataFrame(
        {
            "Work": results["problem"],
            "Against": results["rival"],
            "Our seconds": results["seconds"].map("{:.2f}".format),
            "Times as fast": (results["rival_seconds"] / results["seconds"]).round(1),
            "Largest difference": results["largest_gap"].map("{:.0e}".format),
        }
    )
    return f"""{results["rows"].max():,} rows, one thread, the best of {results["repeats"].max()} \
turns each. {provenance("evaluation_speed")}

{markdown_table(table)}

A ratio near 1 is a tie. The splines differ from SciPy's `PchipInterpolator` by design:
[their tangents](../curves.md) follow another rule."""
