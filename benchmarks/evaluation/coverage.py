"""How often the 95% intervals of `compare` hold the truth, over simulated cohorts.

The truth is each fitted model's score on a large new sample from the same population.
"""

import argparse
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

from benchmarks.harness import save
from skinterp import KaplanMeier, RandomProjectionCox, RidgeCox, compare, make_target, metrics
from skinterp import predict_survival_function as predict_curves
from skinterp._checks import check_outcome
from skinterp._outcome._record import Outcome

N_ROWS, N_COLUMNS, N_POPULATION = 300, 10, 8000
TIMES = np.linspace(0.2, 1.5, 8)
HORIZON = 1.5
CONTRASTS = [("model", "small"), ("model", "null")]


@dataclass(frozen=True)
class Scenario:
    """Log hazard: `first` times each of two columns, plus `others` times each of the rest."""

    first: float
    others: float
    model: Any
    group_size: int = 1


SCENARIOS = {
    "better model": Scenario(0.5, 0.25, RidgeCox(1.0)),
    "added noise": Scenario(0.5, 0.0, RidgeCox(1.0)),
    "no signal": Scenario(0.0, 0.0, RidgeCox(1.0)),
    "overfitted": Scenario(0.5, 0.25, RandomProjectionCox(60, alpha=0.3, random_state=0)),
    "groups of five": Scenario(0.5, 0.25, RidgeCox(1.0), group_size=5),
}


def simulate(scenario: Scenario, n_rows: int, group_size: int, rng: np.random.Generator):
    """Draw a cohort; the rows of a group share most of their features, and a hidden risk."""
    groups = np.arange(n_rows) // group_size
    shared = rng.normal(size=(n_rows, N_COLUMNS + 1))[groups]
    X = 0.9 * shared[:, 1:] + np.sqrt(1 - 0.9**2) * rng.normal(size=(n_rows, N_COLUMNS))
    log_hazard = scenario.first * X[:, :2].sum(axis=1) + scenario.others * X[:, 2:].sum(axis=1)
    log_hazard += shared[:, 0] * (scenario.group_size > 1)
    event_time, censoring_time = (
        rng.exponential(np.exp(-log_hazard) * 1.5),
        rng.uniform(0, 4, n_rows),
    )
    return (
        X,
        make_target(np.minimum(event_time, censoring_time), event_time <= censoring_time),
        groups,
    )


def true_scores(model: Any, X: np.ndarray, y: Outcome) -> dict[str, float]:
    survival = predict_curves(model, X, times=TIMES)
    calibration = metrics.calibration_curve(y, survival[:, -1], HORIZON, n_bins=1)
    # Under proportional hazards the ranking is that of `predict`, and the same at every time.
    risk = -survival[:, 0]
    return {
        "ibs": metrics.integrated_brier_score(y, survival, TIMES),
        "auc": metrics.cumulative_dynamic_auc(y, risk, TIMES)[1],
        "concordance": metrics.concordance_index(y, risk),
        "calibration_slope": calibration.slope,
        "observed_over_expected": calibration.observed_over_expected,
    }


def truth_of(models: dict, X, y, training_sets: list, population: tuple) -> pd.DataFrame:
    """Return each model's population scores, averaged over fits to the training sets."""
    rows = {
        name: pd.DataFrame(
            true_scores(clone(model).fit(X[rows], y[rows]), *population) for rows in training_sets
        ).mean()
        for name, model in models.items()
    }
    truth = pd.DataFrame(rows).T
    return truth.assign(ipa=1 - truth["ibs"] / truth.loc["null", "ibs"])


def one_cohort(scenario: Scenario, seed: int) -> list[dict]:
    rng = np.random.default_rng(seed)
    X, y, groups = simulate(scenario, N_ROWS, scenario.group_size, rng)
    new_X, new_y, _ = simulate(scenario, N_POPULATION, 1, rng)
    population = new_X, check_outcome(new_y)
    two_columns = ColumnTransformer([("first", "passthrough", [0, 1])])
    small = make_pipeline(two_columns, RidgeCox(1.0))
    models = {"model": scenario.model, "small": small, "null": KaplanMeier()}
    groups = groups if scenario.group_size > 1 else None
    result = compare(
        models, X, y, times=TIMES, groups=groups, baselines=False, random_state=seed, verbose=False
    )
    of_folds = truth_of(models, X, y, [result.folds != k for k in range(5)], population)
    of_final = truth_of(models, X, y, [slice(None)], population)

    survival = result.predictions["model"]
    pooled = {
        "auc": metrics.cumulative_dynamic_auc(y, -survival, TIMES)[1],
        "calibration_slope": metrics.calibration_curve(y, survival[:, -1], HORIZON).slope,
    }
    rows = [
        {"quantity": "model", "metric": metric, **row, "pooled": pooled.get(metric)}
        | {"truth": of_folds.loc["model", metric], "final": of_final.loc["model", metric]}
        for metric, row in result.intervals.loc["model"].iterrows()
    ]
    contrasts = result.contrasts.rename(columns={"difference": "estimate"})
    for a, b in CONTRASTS:
        gap, final_gap = of_folds.loc[a] - of_folds.loc[b], of_final.loc[a] - of_final.loc[b]
        rows += [
            {
                "quantity": f"{a} - {b}",
                **row,
                "truth": gap[row.metric],
                "final": final_gap[row.metric],
            }
            for _, row in contrasts.query("model == @a and reference == @b").iterrows()
        ]
    return rows


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(
        covered=rows["truth"].between(rows["lower"], rows["upper"]),
        final_covered=rows["final"].between(rows["lower"], rows["upper"]),
        error=rows["estimate"] - rows["truth"],
        pooled_error=rows["pooled"] - rows["truth"],
    )
    return (
        rows.groupby(["scenario", "quantity", "metric"], sort=False)
        .agg(
            cohorts=("covered", "size"),
            truth=("truth", "mean"),
            coverage=("covered", "mean"),
            final_coverage=("final_covered", "mean"),
            bias=("error", "mean"),
            pooled_bias=("pooled_error", "mean"),
            error_sd=("error", "std"),
            standard_error=("standard_error", "mean"),
        )
        .reset_index()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=200)
    n_cohorts = parser.parse_args().cohorts
    rows = [
        {"scenario": name, **row}
        for number, (name, scenario) in enumerate(SCENARIOS.items())
        for seed in range(n_cohorts)
        for row in one_cohort(scenario, 1000 * number + seed)
    ]
    summary = summarise(pd.DataFrame(rows))
    save(summary, "evaluation_coverage")
    print(summary.round(4).to_string(index=False))


if __name__ == "__main__":
    main()
