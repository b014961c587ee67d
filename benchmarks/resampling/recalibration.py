"""A model moved to a cohort with twice the hazard and half the effects."""

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from benchmarks.harness import save
from benchmarks.resampling.population import draw, true_risk
from skinterp import NeuralDiscreteSurvival, RecalibratedSurvival, RidgeCox
from skinterp import predict_survival_function as predict

SHIFT, TIMES = {"level": 2.0, "effect": 0.5}, np.arange(1, 11)

if __name__ == "__main__":
    rows, new = [], draw(2000, 999)[0]
    truth = 1 - true_risk(new, TIMES, **SHIFT)
    for seed in range(10):
        models = {"Ridge Cox": RidgeCox(), "Network": NeuralDiscreteSurvival(random_state=seed)}
        for name, model in models.items():
            frozen = FrozenEstimator(model.fit(*draw(2000, seed)))
            updates = {"none": frozen} | {
                method: RecalibratedSurvival(frozen, method=method).fit(
                    *draw(2000, 100 + seed, **SHIFT)
                )
                for method in ("baseline", "slope")
            }
            for method, updated in updates.items():
                error = np.abs(predict(updated, new, times=TIMES) - truth).mean()
                rows.append({"model": name, "method": method, "error": error})
    save(pd.DataFrame(rows), "resampling_recalibration")
