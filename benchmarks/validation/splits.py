"""How often the intervals of `compare` hold the truth with two folds, a holdout or time series."""

import argparse

import numpy as np
import pandas as pd
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit

from benchmarks.evaluation.coverage import SCENARIOS, TIMES, simulate, truth_of
from benchmarks.harness import save
from skinterp import KaplanMeier, compare
from skinterp._checks import check_outcome
from skinterp.model_selection import SurvivalKFold

N_ROWS, N_POPULATION = 400, 8000
SPLITS = {
    "Two folds": SurvivalKFold(2),
    "Holdout of a half": ShuffleSplit(1, test_size=0.5, random_state=0),
    "`TimeSeriesSplit(3)`": TimeSeriesSplit(3),
}
CASES = [*(("better model", name) for name in SPLITS), ("no signal", "Two folds")]


def one_cohort(scenario_name: str, split_name: str, seed: int) -> pd.Series:
    scenario, rng = SCENARIOS[scenario_name], np.random.default_rng(seed)
    X, y, _ = simulate(scenario, N_ROWS, 1, rng)
    new_X, new_y, _ = simulate(scenario, N_POPULATION, 1, rng)
    models, splits = {"model": scenario.model}, list(SPLITS[split_name].split(X, y))
    result = compare(models, X, y, times=TIMES, cv=splits, baselines=False, verbose=False)
    training_sets, population = [train for train, _ in splits], (new_X, check_outcome(new_y))
    truth = truth_of(models | {"null": KaplanMeier()}, X, y, training_sets, population).loc["model"]
    limits = result.intervals.loc["model"]
    return truth[limits.index].between(limits["lower"], limits["upper"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=200)
    n_cohorts = parser.parse_args().cohorts
    table = pd.DataFrame(
        {"scenario": scenario, "split": split, "cohorts": n_cohorts}
        | pd.DataFrame(one_cohort(scenario, split, seed) for seed in range(n_cohorts))
        .mean()
        .to_dict()
        for scenario, split in CASES
    )
    save(table, "validation_splits")
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
