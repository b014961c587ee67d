"""How much of the apparent concordance of pure noise the correction removes."""

import pandas as pd

from benchmarks.harness import save
from benchmarks.resampling.population import draw
from skinterp import RidgeCox
from skinterp.model_selection import optimism

if __name__ == "__main__":
    rows = []
    for seed in range(20):
        X, y = draw(200, seed, n_columns=15, effect=0.0)
        table = optimism(RidgeCox(alpha=0), X, y, n_resamples=100, random_state=seed)
        rows.append(table.loc["concordance"])
    save(pd.DataFrame(rows), "resampling_noise")
