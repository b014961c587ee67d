"""How often the limits of `standardize` and `restricted_means` hold a simulated truth."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import save
from skinterp import CauseSpecific, RidgeCox, make_target, tabular_pipeline
from skinterp.inference import restricted_means, standardize

N_REPEATS, N_ROWS, HORIZON, N_IMPUTATIONS = 300, 400, 5, 5
# Whether a second cause competes, and the share of blanks in the interacted column.
DESIGNS = {"confounding": (0, 0), "a competing cause": (1, 0), "blanks": (0, 0.3)}


def rates(sick, arm, competing):
    """Return the hazard of each cause. Treatment helps less in the sick."""
    return 0.15 * np.exp(0.7 * sick - 0.6 * arm + 0.3 * sick * arm), competing * 0.08 * np.exp(
        0.4 * sick
    )


def truth(competing, measure):
    """Return each arm's mean, their difference and their ratio, by Gauss-Hermite quadrature."""
    sick, weight = np.polynomial.hermite_e.hermegauss(60)
    own, other = rates(sick, np.array([[0], [1]]), competing)
    total = own + other
    ended = -np.expm1(-total * HORIZON)
    values = own / total * (ended if measure == "risk" else HORIZON - ended / total)
    first, second = np.average(values, axis=1, weights=weight)
    if measure != "risk" and not competing:
        first, second = HORIZON - first, HORIZON - second
    return np.array([first, second, second - first, second / first])


def holds(result, true):
    ratio = result.contrasts[["ratio_lower", "ratio_upper"]].to_numpy()
    limits = [
        table[["lower", "upper"]].to_numpy() for table in (result.estimates, result.contrasts)
    ]
    lower, upper = np.vstack([*limits, ratio]).T
    return (lower <= true) & (true <= upper)


def one_cohort(competing, blank, seed):
    rng = np.random.default_rng(seed)
    sick = rng.normal(size=N_ROWS)
    chance = expit(0.7 * sick)
    arm = (rng.random(N_ROWS) < chance).astype(int)
    with np.errstate(divide="ignore"):
        hazards = np.column_stack([np.full(N_ROWS, 0.06), *rates(sick, arm, competing)])
        times = rng.exponential(size=(N_ROWS, 3)) / hazards
    causes = {"causes": [1, 2], "censored_value": 0} if competing else {}
    y = make_target(
        times.min(axis=1).clip(max=8), times.argmin(axis=1) * (times.min(axis=1) < 8), **causes
    )
    is_blank = rng.random(N_ROWS) < blank * (0.5 + arm)
    X = pd.DataFrame({"sick": np.where(is_blank, np.nan, sick), "arm": arm})
    model = tabular_pipeline(RidgeCox(0), interactions=[("arm", "sick")])
    model = (CauseSpecific(model) if competing else model).fit(X, y)
    for measure in ("risk", "restricted_mean"):
        found = standardize(
            model, X, y, "arm", HORIZON, measure=measure, n_imputations=N_IMPUTATIONS
        )
        yield f"standardize, {found.measure}", holds(found, truth(competing, measure))
    if not blank:
        weight = 1 / np.where(arm, chance, 1 - chance)
        found = restricted_means(y, HORIZON, by=arm, sample_weight=weight)
        yield "restricted_means, propensity weights", holds(found, truth(competing, "mean"))


if __name__ == "__main__":
    rows = [
        (name, call, *covered)
        for name, design in DESIGNS.items()
        for seed in range(N_REPEATS)
        for call, covered in one_cohort(*design, seed)
    ]
    table = pd.DataFrame(
        rows, columns=["design", "call", "control", "treated", "difference", "ratio"]
    )
    save(table.groupby(["design", "call"], sort=False).mean().reset_index(), "means_coverage")
