"""Coverage and the size of tests under sampling weights, few clusters and no events."""

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import gamma, norm

from benchmarks.harness import save
from benchmarks.inference.coverage import holds
from skinterp import RidgeCox, make_target
from skinterp.inference import (
    hazard_ratios,
    logrank_test,
    proportional_hazards_test,
    survival_table,
)

N_ROWS, N_REPEATS = 400, 500
CLUSTERS = {
    "3 clusters": [1] * 3,
    "5 clusters": [1] * 5,
    "5 unequal clusters": [1, 2, 3, 6, 12],
    "12 clusters": [1] * 12,
    "25 clusters": [1] * 25,
}


def weighted(rng: np.random.Generator) -> dict[str, bool]:
    """Weight by propensity a treatment without effect, which those at high risk get more often."""
    severity, other = rng.normal(size=(2, N_ROWS))
    chance = expit(severity)
    treated = rng.random(N_ROWS) < chance
    weights = {"sample_weight": 1 / np.where(treated, chance, 1 - chance)}
    # A gamma frailty of variance 1/4, so that the population's survival is (1 + t / 4) ** -4.
    frailty = gamma.ppf(norm.cdf(severity), 4, scale=0.25)
    time, end = rng.exponential(1 / frailty), rng.exponential(3, N_ROWS)
    X, y = np.column_stack([treated, other]), make_target(np.minimum(time, end), time < end)
    fit = RidgeCox(0).fit(X, y, **weights), X, y
    return {
        "Hazard ratio": holds(hazard_ratios(*fit, **weights), 1),
        "Survival": holds(survival_table(y, 1, by=treated, **weights), 1.25**-4),
        "Log-rank test": logrank_test(y, treated, **weights).pvalue > 0.05,
        "Proportional hazards": proportional_hazards_test(*fit, **weights)["pvalue"].iloc[-1]
        > 0.05,
    }


def clustered(rng: np.random.Generator, sizes: list[int]) -> dict[str, bool]:
    """Centres differ in hazard and in the effect of a column; neither column acts on average."""
    count = len(sizes)
    centre = np.repeat(np.arange(count), np.multiply(sizes, N_ROWS) // sum(sizes))
    own, assigned = rng.normal(size=len(centre)), rng.permutation(count)[centre] % 2
    end = rng.exponential(3, len(centre))

    def observe(hazard):
        time = rng.exponential(1 / hazard)
        return make_target(np.minimum(time, end), time < end, group=centre)

    y = observe(np.exp(own * rng.normal(0, 0.2, count)[centre]))
    fit = RidgeCox(0).fit(own[:, None], y), own[:, None], y
    frail = observe(rng.gamma(10, 0.1, count)[centre])
    whole = RidgeCox(0).fit(assigned[:, None], frail), assigned[:, None], frail
    return {
        "Hazard ratio": holds(hazard_ratios(*fit), 1),
        "Ratio of whole clusters": holds(hazard_ratios(*whole), 1),
        "Survival": holds(survival_table(frail, 1), 1.1**-10),
        "Log-rank test": logrank_test(frail, assigned).pvalue > 0.05,
        "Proportional hazards": proportional_hazards_test(*fit)["pvalue"].iloc[-1] > 0.05,
    }


def trial(seed: int) -> dict[tuple[str, str], bool]:
    rng = np.random.default_rng(seed)
    time = rng.exponential(50, 20)
    rare = survival_table(make_target(np.minimum(time, 2), time < 2), 2)
    designs = {
        "Propensity weights": weighted(rng),
        **{name: clustered(rng, sizes) for name, sizes in CLUSTERS.items()},
        "20 rows, often without an event": {"Survival": holds(rare, np.exp(-2 / 50))},
    }
    return {(name, what): ok for name, found in designs.items() for what, ok in found.items()}


if __name__ == "__main__":
    shares = pd.DataFrame(map(trial, range(N_REPEATS))).mean()
    rows = [(*key, share) for key, share in shares.items()]
    save(pd.DataFrame(rows, columns=["design", "what", "share"]), "inference_sampling")
