"""How often a patient's 95% interval holds the true risk."""

import numpy as np
import pandas as pd

from benchmarks.harness import save
from benchmarks.resampling.population import draw, true_risk
from skinterp import BootstrappedSurvival, RidgeCox

PATIENTS = {"low": [-1, 1, 0, 0, 1], "average": [0, 0, 0, 0, 0], "high": [1, -1, 0, 1, 0]}
TIMES, N_REPEATS = [2, 8], 300

if __name__ == "__main__":
    new = np.array(list(PATIENTS.values()), dtype=float)
    truth, covered, width, censored = true_risk(new, TIMES), [], [], []
    for seed in range(N_REPEATS):
        X, y = draw(1000, seed)
        model = BootstrappedSurvival(RidgeCox(alpha=0), random_state=seed).fit(X, y)
        lower, upper = model.predict_interval(new, TIMES)
        covered.append((lower <= truth) & (truth <= upper))
        width.append(upper - lower)
        censored.append(1 - y["event"].mean())
    table = pd.MultiIndex.from_product([PATIENTS, TIMES], names=["patient", "time"]).to_frame()
    table["risk"], table["width"] = truth.ravel(), np.mean(width, axis=0).ravel()
    table["coverage"] = np.mean(covered, axis=0).ravel()
    save(table.assign(censored=np.mean(censored), repeats=N_REPEATS), "resampling_intervals")
