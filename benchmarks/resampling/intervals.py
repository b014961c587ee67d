"""How often a patient's 95% confidence interval holds the true risk."""

from contextlib import suppress

import numpy as np
import pandas as pd

from benchmarks.harness import save
from benchmarks.resampling.population import draw, draw_groups, true_risk
from skinterp import BootstrappedSurvival, RidgeCox
from skinterp.exceptions import DataError

PATIENTS = {"very low": [-2, 2, -2], "average": [0, 0, 0], "very high": [2, -2, 2]}
COHORTS = {
    "200 rows, 10 columns": lambda seed: draw(200, seed, n_columns=10),
    "100 rows, 10 columns": lambda seed: draw(100, seed, n_columns=10),
    "10 groups of 20 rows, 5 columns": lambda seed: draw_groups(10, 20, seed),
}
TIMES, N_REPEATS, N_RESAMPLES = [0.5, 2, 8], 300, 30


def study(cohort):
    covered = []
    for seed in range(N_REPEATS):
        X, y = COHORTS[cohort](seed)
        new = np.pad(list(PATIENTS.values()), [(0, 0), (0, X.shape[1] - 3)])
        model = BootstrappedSurvival(RidgeCox(0), n_resamples=N_RESAMPLES, random_state=seed)
        with suppress(DataError):  # too few events
            lower, upper = model.fit(X, y).predict_interval(new, TIMES)
            covered.append((lower <= true_risk(new, TIMES)) & (true_risk(new, TIMES) <= upper))
    table = pd.MultiIndex.from_product([PATIENTS, TIMES], names=["patient", "time"]).to_frame()
    coverage, refused = np.mean(covered, axis=0).ravel(), N_REPEATS - len(covered)
    return table.assign(cohort=cohort, coverage=coverage, refused=refused)


if __name__ == "__main__":
    table = pd.concat(map(study, COHORTS)).assign(repeats=N_REPEATS, resamples=N_RESAMPLES)
    save(table, "resampling_intervals")
