"""Ridge Cox solvers on flchain with 500 projections, at equal accuracy and on one thread.

Each solver runs at the loosest tolerance of its ladder that brings it within `GAP` of the
best objective, so none is charged for digits that the others were spared.
"""

import argparse
import cProfile
import pstats
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.cox import solvers
from benchmarks.cox.problems import N_FOLDS, projected_flchain
from benchmarks.harness import save, time_side_by_side
from skinterp import RidgeCox
from skinterp.model_selection import SurvivalKFold

GAP = 1e-6
PENALTIES = {"light": 1.0, "heavy": 1000.0}
PATH = np.geomspace(10_000, 1, 10)
PATH_WORK = "10 folds x 10 penalties"
AT_DEFAULT = "skinterp, default tol"
DEFAULT_TOL = RidgeCox().tol
# Runs longer than this are timed once, while their tolerance is being found.
SLOW_SECONDS = 3
PRODUCTS = {"forward", "backward"}
FACTORS = {"update", "solve"}


def ladder(loosest: float, steps_per_decade: int = 2) -> np.ndarray:
    return loosest * 10 ** (-np.arange(10 * steps_per_decade) / steps_per_decade)


SINGLE = {
    "skinterp": (solvers.fit_skinterp, ladder(0.1)),
    AT_DEFAULT: (solvers.fit_skinterp, [DEFAULT_TOL]),
    "coxdev": (solvers.fit_coxdev, ladder(1e-4)),
    "skglm": (solvers.fit_skglm, ladder(1e-2)),
    "scikit-survival": (solvers.fit_sksurv, ladder(1e-2, 1)),
}


def calibrate(run: Callable, tolerances, gap_of: Callable) -> dict:
    """Find the loosest tolerance that is accurate enough."""
    for tol in tolerances:
        start = time.process_time()
        result = run(tol)
        seconds = time.process_time() - start
        if (gap := gap_of(result)) <= GAP:
            return {"tol": tol, "gap": gap, "seconds": seconds}
    raise RuntimeError(f"{run} stays {gap:.1e} from the best objective.")


def matrix_shares(call: Callable) -> dict:
    """Profile one of our fits: its share of time in checks, products with X and the Hessian."""
    profile = cProfile.Profile()
    profile.runcall(call)
    stats = pstats.Stats(profile)

    def share(file: str, names: set[str]) -> float:
        entries = stats.stats.items()
        spent = [v[3] for (path, _, name), v in entries if path.endswith(file) and name in names]
        return sum(spent) / stats.total_tt

    return {
        "check_share": share("base.py", {"_validate_training"}) + share("_design.py", {"centre"}),
        "product_share": share("_matrices.py", PRODUCTS),
        "hessian_share": share("_preconditioner.py", FACTORS),
    }


def race(work: str, found: dict, calls: dict, repeats: int) -> Iterator[dict]:
    """Time each solver at the tolerance found for it."""
    ready = {name: partial(calls[name], found[name]["tol"]) for name in found}
    quick = {name: ready[name] for name in found if found[name]["seconds"] < SLOW_SECONDS}
    seconds = time_side_by_side(quick, repeats=repeats)
    for name, row in found.items():
        shares = matrix_shares(ready[name]) if name.startswith("skinterp") else {}
        timing = {"seconds": seconds.get(name, row["seconds"])}
        yield {"work": work, "solver": name, **row, **timing, **shares}


def single_fit(Z, y, alpha: float) -> Iterator[dict]:
    work = f"one fit, alpha {alpha:,.0f}"
    value = partial(solvers.objective, Z, y, alpha)
    best = min(
        value(solvers.fit_skinterp(Z, y, alpha, 1e-8)),
        value(solvers.fit_coxdev(Z, y, alpha, 1e-12)),
    )
    calls = {name: partial(SINGLE[name][0], Z, y, alpha) for name in SINGLE}
    # skglm compiles itself on first use, which is not its steady speed.
    calls["skglm"](1.0)
    found = {
        name: calibrate(calls[name], SINGLE[name][1], lambda coef: value(coef) / best - 1)
        for name in tqdm(SINGLE, work)
    }
    return race(work, found, calls, repeats=9)


def path(Z, y) -> Iterator[dict]:
    splits = list(SurvivalKFold(N_FOLDS, shuffle=True, random_state=0).split(Z, y))

    def values(coefs: np.ndarray) -> np.ndarray:
        by_fold = []
        for (train, _), fold in zip(splits, coefs.swapaxes(0, 1), strict=True):
            by_fold.append(list(map(partial(solvers.objective, Z[train], y[train]), PATH, fold)))
        return np.array(by_fold)

    ours = partial(solvers.path_skinterp, Z, y, PATH, splits)
    search = partial(solvers.search_skinterp, Z, y, PATH, splits)
    rival = partial(solvers.path_coxdev, Z, y, PATH, splits)
    best = values(ours(1e-12))
    trials = {
        "skinterp": (ours, ladder(1e-3, 1)),
        AT_DEFAULT: (ours, [DEFAULT_TOL]),
        "coxdev": (rival, ladder(1e-8)),
    }
    found = {
        name: calibrate(*trial, lambda coefs: (values(coefs) / best - 1).max())
        for name, trial in tqdm(trials.items(), PATH_WORK)
    }
    # Ours is always timed anew, through the public search.
    for name in ("skinterp", AT_DEFAULT):
        found[name]["seconds"] = 0.0
    return race(PATH_WORK, found, {"skinterp": search, AT_DEFAULT: search, "coxdev": rival}, 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*PENALTIES, "path"], help="one penalty, or the search")
    part = parser.parse_args().part
    Z, y = projected_flchain()
    with threadpool_limits(1):
        rows = list(path(Z, y) if part == "path" else single_fit(Z, y, PENALTIES[part]))
    save(pd.DataFrame(rows), f"cox_speed_{part}")


if __name__ == "__main__":
    main()
