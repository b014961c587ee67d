"""One adapter per solver. Each minimises the same Breslow objective and returns coefficients."""

import numpy as np
from coxdev import CoxDeviance
from scipy.optimize import minimize
from skglm.datafits import Cox
from skglm.penalties import L2
from skglm.solvers import LBFGS
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import RidgeCox
from skinterp._checks import check_outcome
from skinterp._cox import RidgeProblem, follow_splits
from skinterp._outcome._cohort import merge_rows


def deviance_of(y) -> CoxDeviance:
    return CoxDeviance(event=y["time"], status=y["event"].astype(int), tie_breaking="breslow")


def objective(Z, y, alpha, coef) -> float:
    """Judge every solver by one likelihood that is not ours."""
    result = deviance_of(y)(Z @ coef)
    return result.deviance / 2 - result.loglik_sat + alpha / 2 * coef @ coef


def fit_skinterp(Z, y, alpha, tol):
    return RidgeCox(alpha, ties="breslow", tol=tol).fit(Z, y).coef_


def fit_sksurv(Z, y, alpha, tol):
    return CoxPHSurvivalAnalysis(alpha, tol=tol).fit(Z, y).coef_


def fit_coxdev(Z, y, alpha, tol):
    return _lbfgs(Z, deviance_of(y), alpha, tol, np.zeros(Z.shape[1]))


def fit_skglm(Z, y, alpha, tol):
    # skglm's own estimator fits Efron's likelihood whichever rule it is asked for.
    datafit, target = Cox(use_efron=False), np.column_stack([y["time"], y["event"]])
    datafit.initialize(Z, target)
    solver = LBFGS(max_iter=10_000, tol=tol)
    return solver.solve(Z, target, datafit, L2(alpha / len(y)))[0]


def path_coxdev(Z, y, alphas, splits, tol):
    """Return coefficients of shape (n_alphas, n_folds, n_columns), by warm starts."""
    coefs = np.zeros((len(alphas), len(splits), Z.shape[1]))
    for fold, (train, _) in enumerate(splits):
        rows, deviance, coef = Z[train], deviance_of(y[train]), np.zeros(Z.shape[1])
        for position, alpha in enumerate(alphas):
            coef = coefs[position, fold] = _lbfgs(rows, deviance, alpha, tol, coef)
    return coefs


def search_skinterp(Z, y, alphas, splits, tol):
    """Run the public search, which also scores the folds and refits at the best penalty."""
    return RidgeCox(alphas, ties="breslow", cv=splits, tol=tol).fit(Z, y)


def path_skinterp(Z, y, alphas, splits, tol):
    """Repeat the fold fits of `search_skinterp`, whose coefficients the model does not keep."""
    weight = np.ones(len(y))
    cohort = merge_rows(Z, check_outcome(y), weight)
    problem = RidgeProblem(cohort, "breslow", tol, RidgeCox().max_iter)
    fits = problem.fold_fits(follow_splits(cohort, weight, splits))
    coefs = []
    for alpha in alphas:
        fits.fit(alpha)
        coefs.append(fits.solver.coef)
    return np.array(coefs)


def _lbfgs(Z, deviance, alpha, tol, start):
    def value_and_gradient(coef):
        result = deviance(Z @ coef)
        value = (result.deviance + alpha * coef @ coef) / 2
        return value, result.gradient @ Z / 2 + alpha * coef

    options = {"ftol": tol, "gtol": 0, "maxiter": 10_000}
    return minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
