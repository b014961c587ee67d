"""The default rule for ties against Breslow's: its bias on whole years, and its cost."""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.cohorts import load_cohort
from benchmarks.cox.problems import FLCHAIN, prepare
from benchmarks.harness import save, time_side_by_side
from skinterp import RandomProjectionCox, RidgeCox, make_target
from skinterp.inference import hazard_ratios

RULES = ("auto", "breslow")
EFFECT, YEARS, N_REPEATS = 0.8, 5, 400
N_COMPONENTS = 500


def coverage() -> Iterator[dict]:
    for n_rows, repeat in product((500, 5000), range(N_REPEATS)):
        rng = np.random.default_rng(repeat)
        x = rng.normal(size=(n_rows, 1))
        years = np.ceil(rng.exponential(YEARS * np.exp(-EFFECT * x[:, 0])))
        y = make_target(years.clip(max=YEARS), years <= YEARS)
        for ties in RULES:
            row = hazard_ratios(RidgeCox(0, ties=ties).fit(x, y), x, y).iloc[0]
            covers = row["lower"] <= np.exp(EFFECT) <= row["upper"]
            yield {"rows": n_rows, "ties": ties, "coef": row["coef"], "covers": covers}


def speed() -> Iterator[dict]:
    table, y = load_cohort(FLCHAIN)
    X = prepare(table)[0]
    years = make_target(np.ceil(y["time"] / 365.25), y["event"])
    for (unit, outcome), alpha in product({"days": y, "years": years}.items(), (100.0, "auto")):
        model = partial(RandomProjectionCox, N_COMPONENTS, alpha=alpha, random_state=0)
        fits = {ties: partial(model(ties=ties).fit, X, outcome) for ties in RULES}
        yield {"unit": unit, "alpha": alpha, **time_side_by_side(fits)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "speed"])
    if parser.parse_args().part == "speed":
        save(pd.DataFrame(speed()), "cox_ties_speed")
    else:
        means = pd.DataFrame(coverage()).groupby(["rows", "ties"], as_index=False).mean()
        save(means.assign(repeats=N_REPEATS), "cox_ties_coverage")


if __name__ == "__main__":
    main()
