"""The benchmark page of the metrics and of `compare`, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.evaluation import hard_cases, horizon
from benchmarks.evaluation.coverage import N_COLUMNS, N_POPULATION, N_ROWS
from benchmarks.harness import load, markdown_table, provenance

BAND = (0.90, 0.99)
HORIZON_BAND = (0.91, 0.98)
MEANS = ("ratio", "slope")
QUANTITIES = {
    "model - small": "Against a two-column Cox model",
    "model - null": "Against Kaplan-Meier",
    "model": "The model's own scores",
}


def page(_folder: Path) -> str:
    return f"""# Evaluation: coverage and speed

## Do the intervals of `compare` cover the truth?

{_coverage()}

## Do the intervals at a horizon cover the truth?

{_horizon()}

## Dropout, whole years and few centres

{_hard_cases()}

## Is a fold ever lost?

{_lost_folds()}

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


def _horizon() -> str:
    results = load("evaluation_horizon")
    own, gaps = (results[results["quantity"] == name] for name in ("score", "contrast"))
    is_near_zero = (own["scenario"] == horizon.CALIBRATED) & own["metric"].isin(horizon.DISTANCES)
    near_zero, own = own[is_near_zero], own[~is_near_zero]
    cohorts = results["cohorts"].max()
    designs = pd.DataFrame(
        {
            "Scenario": list(horizon.SCENARIOS),
            "Cohort and risks": [scenario.text for scenario in horizon.SCENARIOS.values()],
            "Censored": own.groupby("scenario", sort=False)["censored"]
            .first()
            .map("{:.0%}".format)
            .to_numpy(),
        }
    )
    floor = pd.DataFrame(
        {
            "Score": near_zero["metric"].map("`{}`".format),
            "Truth": near_zero["truth"].map("{:.3f}".format),
            "Mean estimate": (near_zero["truth"] + near_zero["bias"]).map("{:.3f}".format),
            "Covered": near_zero["coverage"].map("{:.1%}".format),
            "Interval above the truth": near_zero["too_high"].map("{:.1%}".format),
        }
    )
    return f"""Each scenario has {cohorts} simulated cohorts of {horizon.N_ROWS:,} rows, on which \
`validate` judges two fixed sets of risks.
The truth is their score on {horizon.N_POPULATION:,} new subjects. A cell is the share of cohorts \
whose 95% interval held it;
its own standard error is about {100 * (0.95 * 0.05 / cohorts) ** 0.5:.1f} points. \
{provenance("evaluation_horizon")}

{markdown_table(designs)}

### The scores of `at_horizon`

{_in_band(own)}

{_by_metric(own)}

### Their differences between the two models

{_in_band(gaps)}

{_by_metric(gaps)}

### ICI, E50 and E90 near zero

These three are distances from an estimated curve, so its noise cannot cancel: it adds to them. \
An interval holds 0
unless a test rejects perfect calibration. For the true risks:

{markdown_table(floor)}"""


def _hard_cases() -> str:
    results = load("evaluation_hard_cases")

    def table(study: str, title: str, **headings: str) -> str:
        rows = results[results["study"] == study]
        cells = {title: rows["case"]}
        for name, heading in headings.items():
            cells[heading] = rows[name].map(("{:.3f}" if name in MEANS else "{:.1%}").format)
        return markdown_table(pd.DataFrame(cells))

    dropout = table(
        "dropout",
        "Log hazard of dropout",
        conditional="Weights were conditional",
        ratio="Observed / expected",
        ratio_covered="Its interval holds 1",
        slope="Slope",
        true_wins="The true risks have the better Brier score",
    )
    centres = table(
        "centres",
        "Centres",
        pooled_covered="Covered by the pooled row of `by`",
        whole_covered="Covered by `at_horizon`, with `groups`",
    )
    return f"""Each row is the mean of {results["cohorts"].max()} simulated cohorts. \
{provenance("evaluation_hard_cases")}

`validate` judges the true risks of {hard_cases.N_ROWS:,} rows, beside risks whose hazard is 16% \
too low:

{dropout}

D-calibration of {hard_cases.N_ROWS:,} rows whose times are whole years:

{table("whole years", "Curves", rejected="p < 0.05")}

Observed / expected in centres of {hard_cases.CENTRE_ROWS} rows on average, whose log hazards \
differ with an SD of {hard_cases.BETWEEN_CENTRES}:

{centres}"""


def _lost_folds() -> str:
    results = load("evaluation_lost_folds")
    conditional = results.loc[results["censoring"] == "conditional", "cohort"]
    return f"""On each of the {len(results)} cohorts of these benchmarks, a search scores an \
interpolated Cox model by `score` and the four
scorers, in scikit-learn's default folds, which follow the order of the file. \
{results["search_lost"].sum()} of its {results["search_scores"].sum():,} scores are lost.
`compare` loses a fold on {(results["compare_lost"] > 0).sum()} cohorts, and takes conditional \
censoring weights on {len(conditional)}.
{provenance("evaluation_lost_folds")}"""


def _in_band(rows: pd.DataFrame) -> str:
    low, high = HORIZON_BAND
    coverage = rows["coverage"]
    return (
        f"Of {len(rows)} cells, {coverage.between(low, high).sum()} lie within {low:.0%} to "
        f"{high:.0%}. The lowest is {coverage.min():.1%} and the highest {coverage.max():.1%}."
    )


def _by_metric(rows: pd.DataFrame) -> str:
    table = rows.pivot_table("coverage", "metric", "scenario", sort=False)
    table = table.map("{:.1%}".format, na_action="ignore").rename(index="`{}`".format)
    return markdown_table(table.reset_index(names="Score"))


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
