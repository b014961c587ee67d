"""How often 95% limits hold a simulated truth, and tests at 5% keep a true hypothesis."""

import numpy as np
import pandas as pd

from benchmarks.harness import save
from skinterp import FineGray, RidgeCox, make_target
from skinterp.inference import (
    hazard_ratios,
    logrank_test,
    proportional_hazards_test,
    survival_table,
)

N_ROWS, N_REPEATS, EFFECT = 400, 1000, 0.5


def holds(table: pd.DataFrame, truth: float) -> bool:
    return table["lower"].iloc[0] <= truth <= table["upper"].iloc[0]


def trial(seed: int) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    X, end = rng.normal(size=(N_ROWS, 2)), rng.exponential(3, N_ROWS)
    risk, ratio = np.exp(EFFECT * X[:, 0]), np.exp(EFFECT)

    def observe(time, code=1, **options):
        return make_target(np.minimum(time, end), code * (time < end), **options)

    y = observe(rng.exponential(1 / risk))
    cox = RidgeCox(0).fit(X, y)
    # Each row's twin has the same values and outcome, so it adds no information.
    pair = np.repeat(np.arange(N_ROWS), 2)
    twins = RidgeCox(0).fit(X[pair], y[pair]), X[pair], y[pair]
    # The incidence of cause 1 is 1 - (1 - 0.5 (1 - exp(-t))) ** risk.
    reached = 2 * (1 - rng.random(N_ROWS) ** (1 / risk))
    first = reached < 1
    time = np.where(first, -np.log1p(-reached * first), rng.exponential(size=N_ROWS))
    competing = observe(time, 2 - first, causes=[1, 2])
    fine_gray = FineGray(RidgeCox(0)).fit(X, competing), X, competing
    time = rng.exponential(size=N_ROWS)
    plain, causes = observe(time), observe(time, rng.integers(1, 3, N_ROWS), causes=[1, 2])
    return {
        "Hazard ratio": holds(hazard_ratios(cox, X, y), ratio),
        "Hazard ratio, every row twice": holds(hazard_ratios(*twins), ratio),
        "The same with `groups=`": holds(hazard_ratios(*twins, groups=pair), ratio),
        "Fine-Gray ratio": holds(hazard_ratios(*fine_gray), ratio),
        "Kaplan-Meier": holds(survival_table(plain, 1), np.exp(-1)),
        "Aalen-Johansen": holds(survival_table(causes, 1), (1 - np.exp(-1)) / 2),
        "Proportional hazards, global test": (
            proportional_hazards_test(cox, X, y).loc["global", "pvalue"] > 0.05
        ),
        "Log-rank test": logrank_test(y, X[:, 1] > 0).pvalue > 0.05,
    }


if __name__ == "__main__":
    shares = pd.DataFrame(map(trial, range(N_REPEATS))).mean()
    save(shares.rename_axis("what").reset_index(name="share"), "inference_coverage")
