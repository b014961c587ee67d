"""LassoCox against R's glmnet and scikit-survival's Coxnet: speed, accuracy and memory.

For speed, all solve the same 100 penalties under Breslow's rule, each at the loosest tolerance
of its ladder that brings every objective of the path within `GAP` of the best.
"""

import argparse
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from sksurv.linear_model import CoxnetSurvivalAnalysis
from threadpoolctl import threadpool_limits

from benchmarks.cohorts import load_cohort
from benchmarks.cox.problems import N_FOLDS, prepare, sparse_truth
from benchmarks.cox.rivals_in_r import R, r_session
from benchmarks.cox.solvers import deviance_of
from benchmarks.harness import peak_memory, peak_so_far, save
from skinterp import LassoCox, RidgeCox
from skinterp.metrics import concordance_index
from skinterp.model_selection import SurvivalKFold

GAP = 1e-6
DEFAULT_TOL = LassoCox().tol
AT_DEFAULT = "skinterp, default tol"
# The share of the largest penalty at which a path ends. Below a tenth, the fit of a wide table
# nears saturation, and glmnet takes minutes or gives up.
ENDS = {"wide": 0.1, "tall": 0.01}
GLMNET = (
    "x, y, family = 'cox', cox.ties = 'breslow', standardize = FALSE, control = list(thresh = {:g})"
)
COLON = (1234, 13_669)


def problems() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    yield "500 x 5,000", *sparse_truth(500, 5000)
    yield "10,000 x 200", *sparse_truth(10_000, 200)
    table, y = load_cohort("dbcd")
    yield "DBCD, 295 x 4,919", prepare(table)[0], y


def timed(call, *args):
    start = time.process_time()
    return call(*args), time.process_time() - start


def ours(X, y, alphas, tol, cv=None):
    model, seconds = timed(LassoCox(alphas, ties="breslow", cv=cv, tol=tol).fit, X, y)
    return model.coef_path_, seconds


def coxnet(X, y, alphas, tol):
    model = CoxnetSurvivalAnalysis(alphas=alphas / len(y), l1_ratio=1.0, tol=tol)
    seconds = timed(model.fit, X, y)[1]
    # It may stop a path early, which leaves its last solution for the rest.
    return model.coef_[:, np.arange(len(alphas)).clip(max=len(model.alphas_) - 1)], seconds


def glmnet(r: R, tol):
    coefs, seconds = r.run(f"glmnet({GLMNET.format(tol)}, lambda = lambda)$beta")
    return coefs.reshape(100, -1).T, seconds


def objectives(X, y, alphas, coefs) -> np.ndarray:
    """Judge every solver by one likelihood that is not ours."""
    fits = map(deviance_of(y), np.ascontiguousarray((X @ coefs).T))
    return [fit.deviance / 2 - fit.loglik_sat for fit in fits] + alphas * np.abs(coefs).sum(axis=0)


def violation(X, y, alphas, coefs) -> float:
    """Return the most by which an optimality condition fails, by the same likelihood."""
    deviance = deviance_of(y)
    gradient = (np.array([deviance(risk).gradient / 2 for risk in coefs.T @ X.T]) @ X).T
    used = np.abs(gradient + alphas * np.sign(coefs))
    return np.where(coefs != 0, used, np.abs(gradient) - alphas).max()


def race(r: R, X, y) -> Iterator[dict]:
    highest = np.abs(deviance_of(y)(np.zeros(len(y))).gradient / 2 @ X).max()
    alphas = highest * np.geomspace(1, ENDS["wide" if X.shape[1] > len(X) else "tall"], 100)
    r.use(X, y)
    r.assign(**{"lambda": alphas / len(y)})
    solvers = {
        "skinterp": (partial(ours, X, y, alphas), [0.9, 0.3, 0.1]),
        AT_DEFAULT: (partial(ours, X, y, alphas), [DEFAULT_TOL]),
        "glmnet": (partial(glmnet, r), np.logspace(-4, -12, 9)),
        "Coxnet": (partial(coxnet, X, y, alphas), np.logspace(-5, -12, 8)),
    }
    best = objectives(X, y, alphas, ours(X, y, alphas, 1e-8)[0])

    def gap(coefs) -> float:
        return np.abs(objectives(X, y, alphas, coefs) / best - 1).max()

    found = {}
    for name, (solve, ladder) in solvers.items():
        for tol in ladder:
            coefs, seconds = solve(tol)
            if gap(coefs) <= GAP:
                break
        worst = violation(X, y, alphas, coefs)
        found[name] = {"tol": tol, "gap": gap(coefs), "violation": worst, "seconds": seconds}
    for _ in range(2):
        for name, row in found.items():
            row["seconds"] = min(row["seconds"], solvers[name][0](row["tol"])[1])
    yield from ({"work": "path", "solver": name, **row} for name, row in found.items())

    splits = list(SurvivalKFold(N_FOLDS, shuffle=True, random_state=0).split(X, y))
    r.assign(fold=sum(np.isin(np.arange(len(y)), b) * k for k, (_, b) in enumerate(splits, 1)))
    # The folds are solved as a path is at 100 * sqrt(tol); the fit to all rows is far closer.
    for name, tol in ("skinterp", (found["skinterp"]["tol"] / 100) ** 2), (AT_DEFAULT, DEFAULT_TOL):
        fold_gap = gap(ours(X, y, alphas, 100 * np.sqrt(tol))[0])
        seconds = ours(X, y, alphas, tol, splits)[1]
        yield {"work": "cv", "solver": name, "tol": tol, "gap": fold_gap, "seconds": seconds}
    tol, rival_gap = found["glmnet"]["tol"], found["glmnet"]["gap"]
    seconds = r.run(f"cv.glmnet({GLMNET.format(tol)}, lambda = lambda, foldid = fold)$cvm")[1]
    yield {"work": "cv", "solver": "glmnet", "tol": tol, "gap": rival_gap, "seconds": seconds}


def speed(r: R) -> Iterator[dict]:
    for name, X, y in problems():
        yield from ({"data": name, **row} for row in race(r, X, y))


def accuracy(r: R) -> Iterator[dict]:
    for run in range(5):
        X, y = sparse_truth(3500, 5000, seed=run + 1)
        (X, new), (y, y_new) = np.split(X, [500]), np.split(y, [500])
        r.use(X, y)
        # Its default spacing of penalties, over the half of its path that holds the best.
        path = f"nlambda = 50, lambda.min.ratio = {ENDS['wide']}"
        search = f"set.seed({run}); fit <- cv.glmnet({GLMNET.format(1e-7)}, {path})"
        fits = {"cv.glmnet": r.run(f"{search}; coef(fit, s = 'lambda.min')")}
        assert r.run("fit$lambda.min > min(fit$lambda)")[0].all()
        for model in LassoCox(), RidgeCox():
            fits[repr(model)] = timed(lambda m, X=X, y=y: m.fit(X, y).coef_, model)
        for name, (coef, seconds) in fits.items():
            scores = {"concordance": concordance_index(y_new, new @ coef), "seconds": seconds}
            counts = {"selected": np.count_nonzero(coef), "true": np.count_nonzero(coef[:10])}
            yield {"run": run, "model": name, **scores, **counts}


def fit_colon() -> dict:
    X, y = sparse_truth(*COLON)
    before = peak_so_far()
    with threadpool_limits(1):
        model, seconds = timed(LassoCox().fit, X, y)
    return {"with_data_mb": before, "seconds": seconds, "penalties": len(model.alphas_)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "accuracy", "memory"])
    if (part := parser.parse_args().part) == "memory":
        result, peak = peak_memory(fit_colon)
        rows = [{**result, "peak_mb": peak}]
    else:
        with r_session() as r, threadpool_limits(1):
            rows = list(speed(r) if part == "speed" else accuracy(r))
    save(pd.DataFrame(rows), f"cox_lasso_{part}")


if __name__ == "__main__":
    main()
