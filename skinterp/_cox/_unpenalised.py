"""The classical fit of a few columns, and the derivatives from which its errors follow.

With ``m`` the mean of the columns over a term's risk set, weighted by the risks, the score is the
sum over events of ``x - m``, and the information the sum over terms of the covariance about ``m``.

Source: R survival's ``validate`` vignette, which also defines the three kinds of residual.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from skinterp._cox._baseline import read_baseline
from skinterp._cox._design import unpenalised_design
from skinterp._cox._likelihood import PartialLikelihood
from skinterp._cox._newton import NewtonSolver
from skinterp._cox._ties import resolve_ties
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, are_counts

_TOL = 1e-7
_MAX_ITER = 100


class Derivatives:
    """Residuals, score and information of the columns `X`, at given log-risks.

    Rows may be in any order. Residuals are not multiplied by the weights, and are 0 for a row
    without weight.

    Attributes
    ----------
    log_likelihood : float
    times : ndarray of shape (n_slots,)
        The time of each risk set, at which `score` and `information` take a factor.
    """

    def __init__(
        self, X: Floats, outcome: Outcome, weight: Floats | None, log_risk: Floats, ties: str
    ) -> None:
        weight = np.ones(len(outcome)) if weight is None else weight
        self._terms = _likelihood(outcome, weight, ties)
        self.point = self._terms.at(log_risk[None])
        self.log_likelihood = -float(self.point.loss[0])
        self.times = self._terms.sets.times.clip(0)
        self._event = outcome.event
        self._per_weight = np.divide(1, weight, out=np.zeros(len(weight)), where=weight > 0)
        # Nothing here depends on a shift of the columns, which only saves digits.
        self._columns = np.ascontiguousarray((X - np.average(X, axis=0, weights=weight)).T)

    @property
    def martingale(self) -> Floats:
        """Observed less expected events, of shape (n_rows,)."""
        return -self.point.gradient()[0] * self._per_weight

    @property
    def schoenfeld(self) -> Floats:
        """The columns less their means over the risk set, of shape (n_event_rows, n_columns)."""
        return self._less_mean[:, self._event].T

    @property
    def score_residuals(self) -> Floats:
        """Each row's part of the score, of shape (n_rows, n_columns)."""
        return (self._less_mean - self.point.hessian_dot(self._columns) * self._per_weight).T

    def score_residuals_times(self, factor: Floats) -> Floats:
        """Return each row's part of ``score(factor)``, of shape (n_rows, n_columns)."""
        terms, point = self._terms, self.point
        weight = terms.term_weight * terms.to_terms(factor[None])
        expected = self._columns * point.share_out(weight) - point.share_out(self._means * weight)
        return (self._less_mean * terms.to_rows(factor[None]) - expected * self._per_weight).T

    def score(self, factor: Floats | None = None) -> Floats:
        """Sum the score of each risk set, times its `factor`."""
        weight = self._terms.event_weight
        if factor is not None:
            weight = weight * self._terms.to_rows(factor[None])
        return self._less_mean @ weight[0]

    def information(self, factor: Floats | None = None) -> Floats:
        """Sum the information of each risk set, times its `factor`."""
        weight = self._terms.term_weight
        if factor is not None:
            weight = weight * self._terms.to_terms(factor[None])
        squares = (self._columns * self.point.share_out(weight)) @ self._columns.T
        return squares - (self._means * weight) @ self._means.T

    @cached_property
    def _means(self) -> Floats:
        return self.point.means(self._columns)

    @cached_property
    def _less_mean(self) -> Floats:
        terms = self._terms
        means = terms.from_terms(self._means * terms.term_weight)
        means /= np.where(terms.slot_weight > 0, terms.slot_weight, 1.0)
        return (self._columns - terms.to_rows(means)) * (terms.event_weight > 0)


class UnpenalisedFit(NamedTuple):
    """The result of `fit_unpenalised`."""

    coef: Floats
    converged: bool
    derivatives: Derivatives
    outcome: Outcome

    def baseline(self) -> tuple[Floats, Floats]:
        """Return the distinct times, and the log cumulative hazard there at a log-risk of 0."""
        return read_baseline(self.outcome, self.derivatives.point)


def fit_unpenalised(
    X: Floats, outcome: Outcome, weight: Floats | None = None, *, ties: str = "auto"
) -> UnpenalisedFit:
    """Maximise the partial likelihood of ``X @ coef``, for rows in any order.

    A direction that the likelihood cannot see gets the coefficient 0, and an infinite one leaves
    `converged` false.
    """
    weight = np.ones(len(outcome)) if weight is None else weight
    likelihood = _likelihood(outcome, weight, ties)
    centred = X - np.average(X, axis=0, weights=weight)
    design = unpenalised_design(centred, likelihood.sets.components(weight > 0))
    solver = NewtonSolver(design.columns, likelihood, exact=True)
    converged = solver.solve(0.0, _TOL, _MAX_ITER)
    coef = design.expand(solver.coef[0])
    return UnpenalisedFit(coef, converged, Derivatives(X, outcome, weight, X @ coef, ties), outcome)


def _likelihood(outcome: Outcome, weight: Floats, ties: str) -> PartialLikelihood:
    ties = resolve_ties(ties, are_counts(weight))
    return PartialLikelihood(outcome, weight, (weight > 0).astype(np.intp), ties)
