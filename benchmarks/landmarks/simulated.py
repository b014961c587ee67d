"""Landmark models against a simulated truth: a marker that drifts, and one that is noise."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_score

from benchmarks.harness import save
from skinterp import (
    RidgeCox,
    SurvivalForest,
    compare,
    make_landmarks,
    make_target,
    tabular_pipeline,
)

PLAN = {"subject": "id", "time": "year", "landmarks": range(5), "window": 3}
N_TRAIN, N_TEST, N_COHORTS = 2000, 20_000, 10
N_NOISE, N_NOISE_COHORTS = 300, 40
RATE, EFFECT, END = 0.06, 0.7, 8


def drifting(n_patients: int, rng: np.random.Generator, effect: float = EFFECT) -> tuple:
    """Return visits, y, and y without dropout; the hazard follows a straight marker."""
    level, slope = rng.normal(0, 1, n_patients), rng.normal(0.1, 0.4, n_patients)
    drift = effect * slope + 1e-12
    reached = drift * rng.exponential(size=n_patients) / (RATE * np.exp(effect * level))
    death = np.where(reached > -1, np.log1p(reached.clip(-1 + 1e-12)) / drift, np.inf)
    end = np.minimum(END, rng.exponential(25, n_patients))
    gaps = rng.uniform(0.3, 1.1, (n_patients, 14))
    year = gaps.cumsum(axis=1) - gaps[:, :1]
    marker = level[:, None] + slope[:, None] * year + rng.normal(0, 0.1, year.shape)
    person, visit = np.nonzero(year < np.minimum(death, end)[:, None])
    visits = {"id": person, "year": year[person, visit], "marker": marker[person, visit]}
    y = make_target(np.minimum(death, end), death <= end, group=np.arange(n_patients))
    return pd.DataFrame(visits), y, death


def calibration() -> Iterator[dict]:
    window = PLAN["window"]
    for cohort in range(N_COHORTS):
        rng = np.random.default_rng(cohort)
        (visits, y, _), (new_visits, new_y, death) = drifting(N_TRAIN, rng), drifting(N_TEST, rng)
        for history in (False, True):
            model = tabular_pipeline(RidgeCox())
            model.fit(*make_landmarks(visits, y, **PLAN, history=history))
            X, rows = make_landmarks(new_visits, new_y, **PLAN, history=history)
            risk = 1 - model.predict_survival_function(X, times=[window])[:, 0]
            # The simulation knows the fate of those who dropped out, so no weights are needed.
            died = death[rows["group"]] <= X["landmark"] + window
            for landmark, part in X.groupby("landmark").indices.items():
                yield {
                    "cohort": cohort,
                    "history": history,
                    "landmark": landmark,
                    "observed_over_expected": died[part].mean() / risk[part].mean(),
                    "brier": np.mean((died[part] - risk[part]) ** 2),
                }


def noise() -> Iterator[dict]:
    for cohort in range(N_NOISE_COHORTS):
        rng = np.random.default_rng(cohort)
        visits, y, _ = drifting(N_NOISE, rng, effect=0)
        fixed = rng.normal(size=(N_NOISE, 3))[visits["id"]]
        visits[["a", "b", "c"]] = fixed
        X, rows = make_landmarks(visits, y, **PLAN)
        forest = SurvivalForest(20, random_state=0)
        result = compare(
            {"forest": forest}, X, rows, baselines=False, random_state=0, verbose=False
        )
        found = result.intervals.loc[("forest", "concordance"), ["estimate", "lower", "upper"]]
        unstated = make_target(rows["time"], rows["event"])
        by_row = cross_val_score(forest, X, unstated, cv=KFold(3, shuffle=True, random_state=0))
        yield {"cohort": cohort, **found, "by_row": by_row.mean()}


def main() -> None:
    parts = {"calibration": calibration, "noise": noise}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    name = parser.parse_args().part
    save(pd.DataFrame(parts[name]()), f"landmarks_{name}")


if __name__ == "__main__":
    main()
