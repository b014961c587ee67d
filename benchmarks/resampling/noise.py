"""How much of the apparent concordance of pure noise the correction removes."""

import pandas as pd

from benchmarks.harness import save
from benchmarks.resampling.population import draw
from skinterp import RidgeCox, SurvivalForest
from skinterp.model_selection import optimism

MODELS = {"Cox": RidgeCox(alpha=0), "Forest": SurvivalForest(30)}

if __name__ == "__main__":
    rows = []
    for name, model in MODELS.items():
        for seed in range(20):
            X, y = draw(200, seed, n_columns=15, effect=0.0)
            table = optimism(model, X, y, n_resamples=20, random_state=seed)
            rows.append(
                {"model": name, "method": table.attrs["method"], **table.loc["concordance"]}
            )
    save(pd.DataFrame(rows), "resampling_noise")
