"""Scores where the usual formulas fail: dropout of the sick, whole years, and few centres."""

import argparse

import numpy as np
import pandas as pd
from scipy.special import roots_hermitenorm

from benchmarks.harness import save
from skinterp import SurvivalCurves, make_target, metrics, validate

HORIZON, N_ROWS, CENTRE_ROWS, BETWEEN_CENTRES = 5.0, 2000, 400, 0.3
CENTRES = {"3 centres": (1, 1, 1), "5 centres of unequal size": (0.3, 0.5, 0.7, 1, 2.5)}
RATIO = ("true", "observed_over_expected")


def cohort(hazard: np.ndarray, lost: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    time = rng.exponential(1 / hazard)
    return make_target(np.minimum(time, lost), time <= lost)


def dropout(effect: float, censoring: str, rng: np.random.Generator) -> dict:
    """Judge the true risks, and risks that are too low, when dropout rises by `effect` per SD."""
    x = rng.normal(size=N_ROWS)
    y = cohort(0.1 * np.exp(x), rng.exponential(14 * np.exp(-effect * x)), rng)
    risks = {name: -np.expm1(-level * np.exp(x)) for name, level in (("true", 0.5), ("low", 0.42))}
    result = validate(risks, None, y, horizon=HORIZON, censoring=censoring)
    scores = result.at_horizon
    return {
        "conditional": result.censoring == "conditional",
        "ratio": scores.loc[RATIO, "estimate"],
        "ratio_covered": scores.loc[RATIO, "lower"] <= 1 <= scores.loc[RATIO, "upper"],
        "slope": scores.loc[("true", "calibration_slope"), "estimate"],
        "true_wins": scores["estimate"]["true", "brier"] < scores["estimate"]["low", "brier"],
    }


def whole_years(factor: float, rng: np.random.Generator) -> dict:
    """Test the D-calibration of curves whose hazard is `factor` times the true one."""
    hazard, years = 0.3 * np.exp(rng.normal(size=N_ROWS)), np.arange(1, 9)
    time, lost = np.ceil(rng.exponential(1 / hazard)), rng.integers(1, 9, N_ROWS)
    curves = SurvivalCurves(years, np.exp(-factor * np.outer(hazard, years)))
    y = make_target(np.minimum(time, lost), time <= lost)
    return {"rejected": metrics.d_calibration(y, curves).pvalue < 0.05}


def centres(sizes: tuple[float, ...], rng: np.random.Generator) -> dict:
    """Give each centre a hazard of its own, which the risks do not know."""
    centre = np.repeat(np.arange(len(sizes)), (CENTRE_ROWS * np.array(sizes)).astype(int))
    x, shift = rng.normal(size=len(centre)), rng.normal(0, BETWEEN_CENTRES, len(sizes))
    y = cohort(0.1 * np.exp(x + shift[centre]), rng.uniform(0, 20, len(x)), rng)
    result = validate(
        {"true": -np.expm1(-0.5 * np.exp(x))}, None, y, horizon=HORIZON, groups=centre
    )
    # The ratio of a centre at each node of its shift, by Gauss-Hermite quadrature.
    nodes, mass = roots_hermitenorm(31)
    mass = mass / mass.sum()
    risk = -np.expm1(-0.5 * np.exp(nodes + BETWEEN_CENTRES * nodes[:, None])) @ mass
    ratios = risk / (-np.expm1(-0.5 * np.exp(nodes)) @ mass)
    pooled, whole = result.by(centre).loc[("pooled", *RATIO)], result.at_horizon.loc[RATIO]
    return {
        "pooled_covered": pooled["lower"] <= np.exp(mass @ np.log(ratios)) <= pooled["upper"],
        "whole_covered": whole["lower"] <= mass @ ratios <= whole["upper"],
    }


CASES = {
    ("dropout", 'Rises by 1 per SD of the risk; `"auto"`'): (dropout, 1.0, "auto"),
    ("dropout", 'The same; `"marginal"`'): (dropout, 1.0, "marginal"),
    ("dropout", 'Independent; `"auto"`'): (dropout, 0.0, "auto"),
    ("whole years", "The true curves"): (whole_years, 1.0),
    ("whole years", "A hazard 1.2 times too high"): (whole_years, 1.2),
    **{("centres", name): (centres, sizes) for name, sizes in CENTRES.items()},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=300)
    n_cohorts, rows = parser.parse_args().cohorts, []
    for (study, case), (run, *arguments) in CASES.items():
        rng = np.random.default_rng(0)
        means = pd.DataFrame(run(*arguments, rng) for _ in range(n_cohorts)).mean()
        rows.append({"study": study, "case": case, "cohorts": n_cohorts, **means})
    save(table := pd.DataFrame(rows), "evaluation_hard_cases")
    print(table.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
