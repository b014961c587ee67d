"""How often the 95% intervals of `at_horizon` hold the truth, over simulated cohorts.

The truth is the score of the same risks on a very large sample from the same population.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.harness import save
from skinterp import make_target, validate

N_ROWS, N_POPULATION, HORIZON = 1000, 250_000, 4.0
DISTANCES = ["ici", "e50", "e90"]
CALIBRATED = "calibrated"


@dataclass(frozen=True)
class Scenario:
    """The true hazard is 0.2 exp(0.8 x); a model has `level` times that, and `slope` times 0.8."""

    text: str
    longest: float  # censoring is uniform up to here
    level: float = 0.7
    slope: float = 1.4
    competing: float = 0.0
    registry: bool = False
    group_size: int = 1


SCENARIOS = {
    "miscalibrated": Scenario("Risks that are too low and too extreme", 11.3),
    "competing": Scenario("The same, with a competing cause", 7.3, competing=0.1),
    "registry": Scenario(
        "The same, with entry at any age, follow-up in quarters of a year, and cut at the horizon",
        np.inf,
        registry=True,
    ),
    "weighted groups": Scenario(
        "The same, with `sample_weight`, and `groups` of four rows that share a hidden risk",
        11.8,
        group_size=4,
    ),
    CALIBRATED: Scenario("The true risks", 11.3, level=1.0, slope=1.0),
}


def study(scenario: Scenario, n_rows: int, rng: np.random.Generator):
    """Draw a cohort and validate two models on it; return the result and the share censored."""
    x, groups = rng.normal(size=n_rows), np.arange(n_rows) // scenario.group_size
    hazard, options = (0.27 if scenario.registry else 0.2) * np.exp(0.8 * x), {}
    if scenario.group_size > 1:
        hazard *= np.exp(0.5 * rng.normal(size=n_rows)[groups])
        options = {"groups": groups, "sample_weight": rng.uniform(0.5, 2, n_rows)}
    total = hazard + scenario.competing
    ends, cause = rng.exponential(1 / total), np.where(rng.random(n_rows) < hazard / total, 1, 2)
    entry = None
    if scenario.registry:
        lost = np.minimum(np.ceil(4 * rng.exponential(25, n_rows)) / 4, HORIZON)
        ends, entry = np.ceil(4 * ends) / 4, rng.uniform(40, 80, n_rows).round(1)
    else:
        lost = rng.uniform(0, scenario.longest, n_rows)
    y = make_target(
        np.minimum(ends, lost) + (0 if entry is None else entry),
        cause * (ends <= lost),
        causes=[1, 2] if scenario.competing else None,
        entry=entry,
    )

    def risk(level: float, log_ratio: np.ndarray) -> np.ndarray:
        own = level * 0.2 * np.exp(log_ratio)
        return own / (own + scenario.competing) * -np.expm1(-HORIZON * (own + scenario.competing))

    models = {
        "model": risk(scenario.level, 0.8 * scenario.slope * x),
        "noisy": risk(0.55, 0.6 * (x + rng.normal(size=n_rows))),
    }
    result = validate(models, None, y, horizon=HORIZON, **options)
    contrasts = result.against("noisy", at_horizon=True).query("model == 'model'")
    tables = {
        "score": result.at_horizon.loc["model"],
        "contrast": contrasts.set_index("metric").rename(columns={"difference": "estimate"}),
    }
    columns = ["estimate", "lower", "upper", "standard_error"]
    table = pd.concat({name: part[columns] for name, part in tables.items()}, names=["quantity"])
    return table.assign(censored=np.mean(ends > lost))


def coverage(scenario: Scenario, n_cohorts: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    truth = study(scenario, N_POPULATION, rng)["estimate"].rename("truth")
    rows = pd.concat(study(scenario, N_ROWS, rng).join(truth) for _ in range(n_cohorts))
    rows = rows.assign(
        covered=rows["truth"].between(rows["lower"], rows["upper"]),
        too_high=rows["lower"] > rows["truth"],
        error=rows["estimate"] - rows["truth"],
    )
    return rows.groupby(["quantity", "metric"], sort=False).agg(
        cohorts=("covered", "size"),
        censored=("censored", "mean"),
        truth=("truth", "mean"),
        coverage=("covered", "mean"),
        too_high=("too_high", "mean"),
        bias=("error", "mean"),
        error_sd=("error", "std"),
        standard_error=("standard_error", "mean"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=300)
    n_cohorts = parser.parse_args().cohorts
    summary = pd.concat(
        {
            name: coverage(scenario, n_cohorts, seed)
            for seed, (name, scenario) in enumerate(SCENARIOS.items())
        },
        names=["scenario"],
    ).reset_index()
    # Distances near zero are reported by themselves, and a contrast would share their bias.
    is_near_zero = (summary["scenario"] == CALIBRATED) & summary["metric"].isin(DISTANCES)
    summary = summary[~is_near_zero | (summary["quantity"] == "score")]
    save(summary, "evaluation_horizon")
    print(summary.round(4).to_string(index=False))


if __name__ == "__main__":
    main()
