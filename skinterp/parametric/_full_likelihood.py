"""The log likelihood of Royston and Parmar's model, with its analytic derivatives.

A row that enters at ``e`` and leaves at ``t``, with ``d = 1`` for an event, adds

    d (log H'(eta(t)) + log slope(t) - log t) - H(eta(t)) + H(eta(e)),

where the slope is that of ``eta`` in log time. Both are linear in the parameters, so the score
and the information are weighted sums of their terms. Without entry the function is concave.
It has the value that flexsurv reports.

Source of the model: the manual of flexsurv's ``flexsurvspline``.
"""

from functools import cached_property

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats
from skinterp._utils._blocks import row_blocks
from skinterp.parametric._links import Link
from skinterp.parametric._predictor import Predictor


class FullLikelihood:
    """The terms of centred rows `X`, in any order; an event at time 0 counts at `least_time`."""

    def __init__(
        self,
        predictor: Predictor,
        link: Link,
        X: Floats,
        outcome: Outcome,
        weight: Floats,
        least_time: float,
    ) -> None:
        self.link, self.weight = link, weight
        self.is_event, self.events = outcome.event, np.flatnonzero(outcome.event)
        # A row that is censored at time 0 says nothing.
        self.counted = outcome.event | (outcome.time > 0)
        self.log_time = np.log(np.where(outcome.time > 0, outcome.time, least_time))
        self.exit_terms, slope_terms = predictor.terms(X, self.log_time)
        self.exit_offset, slope_offset = predictor.offset(self.log_time)
        self.slope_terms, self.slope_offset = slope_terms[self.events], slope_offset[self.events]
        entry = np.zeros(len(weight)) if outcome.entry is None else outcome.entry
        self.late = np.flatnonzero(entry > 0)
        self.entry_terms = predictor.terms(X[self.late], np.log(entry[self.late]))[0]
        self.entry_offset = predictor.offset(np.log(entry[self.late]))[0]

    def at(self, parameters: Floats) -> "Contributions":
        """Evaluate the likelihood; its derivatives follow when they are asked for."""
        return Contributions(self, parameters)


class Contributions:
    """What the rows add to a `FullLikelihood` at some parameters.

    Attributes
    ----------
    row_log_likelihood : ndarray of shape (n_rows,)
        Not weighted; ``-inf`` for an event at which the hazard is negative.
    log_likelihood : float
        Their weighted sum.
    """

    def __init__(self, terms: FullLikelihood, parameters: Floats) -> None:
        self._terms, link, events = terms, terms.link, terms.events
        self._in_time = slice(len(parameters) - terms.slope_terms.shape[1], None)
        self.eta = terms.exit_terms @ parameters + terms.exit_offset
        self._entry_eta = terms.entry_terms @ parameters + terms.entry_offset
        self._slope = terms.slope_terms @ parameters[self._in_time] + terms.slope_offset
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            rows = np.where(terms.counted, -link.cumulative_hazard(self.eta), 0.0)
            rows[terms.late] += link.cumulative_hazard(self._entry_eta)
            log_slope = np.log(np.maximum(self._slope, 0))
            rows[events] += link.log_rate(self.eta[events]) + log_slope - terms.log_time[events]
        rows[np.isnan(rows)] = -np.inf
        self.row_log_likelihood = rows
        self.log_likelihood = float(terms.weight @ np.where(terms.weight > 0, rows, 0.0))

    @cached_property
    def score(self) -> Floats:
        """The gradient of the log likelihood, of shape (n_parameters,)."""
        terms, weight = self._terms, self._terms.weight
        score: Floats = (weight * self._by_exit[0]) @ terms.exit_terms
        score += (weight[terms.late] * self._by_entry[0]) @ terms.entry_terms
        score[self._in_time] += (weight[terms.events] / self._slope) @ terms.slope_terms
        return score

    @cached_property
    def row_scores(self) -> Floats:
        """Each row's part of the score, not weighted, of shape (n_rows, n_parameters)."""
        terms = self._terms
        scores = self._by_exit[0][:, None] * terms.exit_terms
        scores[terms.late] += self._by_entry[0][:, None] * terms.entry_terms
        scores[terms.events, self._in_time] += terms.slope_terms / self._slope[:, None]
        return scores

    @cached_property
    def information(self) -> Floats:
        """Minus the Hessian of the log likelihood, of shape (n_parameters, n_parameters)."""
        terms, weight = self._terms, self._terms.weight
        information = _gram(terms.exit_terms, -weight * self._by_exit[1])
        information -= _gram(terms.entry_terms, weight[terms.late] * self._by_entry[1])
        of_slopes = _gram(terms.slope_terms, weight[terms.events] / self._slope**2)
        information[self._in_time, self._in_time] += of_slopes
        return information

    @cached_property
    def _by_exit(self) -> tuple[Floats, Floats]:
        """The first two derivatives of a row's term by its ``eta`` at exit."""
        terms = self._terms
        eta = np.where(terms.counted, self.eta, 0.0)
        rate = np.exp(terms.link.log_rate(eta)) * terms.counted
        of_log, second_of_log = terms.link.log_rate_derivatives(eta)
        first = terms.is_event * of_log - rate
        second = terms.is_event * second_of_log - rate * of_log
        return first, second

    @cached_property
    def _by_entry(self) -> tuple[Floats, Floats]:
        rate = np.exp(self._terms.link.log_rate(self._entry_eta))
        return rate, rate * self._terms.link.log_rate_derivatives(self._entry_eta)[0]


def _gram(terms: Floats, weight: Floats) -> Floats:
    """Return ``terms' diag(weight) terms``, for weights that are negative by rounding at most."""
    total, root = np.zeros((terms.shape[1],) * 2), np.sqrt(np.maximum(weight, 0))[:, None]
    for rows in row_blocks(len(terms), 4 * min(terms.shape[1], 64)):
        block = terms[rows] * root[rows]
        total += block.T @ block
    return total
