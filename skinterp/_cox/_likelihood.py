"""The Cox partial likelihood, as a function of the linear predictor.

Every array has one row per *problem* and one column per subject, by ascending time. The
problems differ only in their weights, which lets all folds of a search advance together.

Subjects fall into *groups* that begin at each event time, so a risk set is a group and all
later ones. The likelihood is a sum of *terms* ``weight * log(denominator)``: one per group
under Breslow's rule, and one per event under Efron's, whose ``l``-th of ``m`` tied terms
takes ``l / m`` of the tied subjects' risk out of the denominator.
"""

import numpy as np

from skinterp._data._checks import Floats, Ints
from skinterp._data._outcome import Outcome

TIES = ("breslow", "efron")

# Below this, a denominator is too near underflow for one common shift to serve.
_SMALLEST_DENOMINATOR = 1e-150
# Stands for the log of an empty sum, and unlike -inf can be subtracted from itself.
_LOG_ZERO = -1e300


class PartialLikelihood:
    """What the likelihood needs to know of the outcome, worked out once.

    Parameters
    ----------
    outcome : Outcome
        Sorted by ascending time.
    weight : ndarray of shape (n_problems, n_rows) or (n_rows,)
        Zero leaves a row out of that problem.
    count : ndarray of the same shape
        Subjects that each row stands for, zero where the weight is.
    ties : {"breslow", "efron"}
    """

    def __init__(self, outcome: Outcome, weight: Floats, count: Ints, ties: str) -> None:
        weight = np.atleast_2d(weight)
        self.event = outcome.event
        self.event_weight = weight * outcome.event
        with np.errstate(divide="ignore"):
            self.log_weight = np.log(weight)
        self.starts = np.union1d(0, np.searchsorted(outcome.time, outcome.time[outcome.event]))
        self.sizes = np.diff(self.starts, append=len(outcome))
        self.group_weight = self.term_weight = self.by_group(self.event_weight)
        self.fraction: Floats | None = None
        if ties == "efron":
            self._split_ties(self.by_group(np.atleast_2d(count) * outcome.event.astype(float)))

    def _split_ties(self, n_tied: Floats) -> None:
        self.term_sizes = np.maximum(n_tied.max(axis=0), 1).astype(np.intp)
        if self.term_sizes.max() == 1:
            return
        self.term_starts = np.cumsum(self.term_sizes) - self.term_sizes
        rank = np.arange(self.term_sizes.sum()) - np.repeat(self.term_starts, self.term_sizes)
        n_terms = self.to_terms(np.maximum(n_tied, 1))
        used = rank < n_terms
        self.fraction = used * rank / n_terms
        self.term_weight = used * self.to_terms(self.group_weight) / n_terms

    def by_group(self, values: Floats) -> Floats:
        """Sum values of rows within each group."""
        return np.add.reduceat(values, self.starts, axis=1)

    def to_rows(self, values: Floats) -> Floats:
        """Give each row the value of its group."""
        return np.repeat(values, self.sizes, axis=1)

    def to_terms(self, values: Floats) -> Floats:
        """Give each of Efron's terms the value of its group."""
        return np.repeat(values, self.term_sizes, axis=1)

    def from_terms(self, values: Floats) -> Floats:
        """Sum values of terms within each group."""
        if self.fraction is None:
            return values
        return np.add.reduceat(values, self.term_starts, axis=1)

    def at(self, predictor: Floats) -> "Evaluation":
        """Evaluate at linear predictors of shape (n_problems, n_rows)."""
        return Evaluation(self, predictor)


class Evaluation:
    """The negative log partial likelihood at one point, and its derivatives in O(n_rows).

    Risks are held divided by ``exp(shift)``. One shift per problem nearly always serves.
    When log-risks span hundreds, each group is shifted by the largest in its risk set, and
    ``decay`` converts sums from one group's scale to its neighbour's.
    """

    def __init__(self, likelihood: PartialLikelihood, predictor: Floats) -> None:
        self.likelihood = likelihood
        self.predictor = predictor
        self.decay: Floats | None = None
        log_risk = predictor + likelihood.log_weight
        self.shift = log_risk.max(axis=1, keepdims=True, initial=_LOG_ZERO)
        log_risk -= self.shift
        self._set_risk(log_risk)
        if self.denominator.min() < _SMALLEST_DENOMINATOR:
            self._shift_by_group(predictor + likelihood.log_weight)
        self.loss = (
            np.vecdot(likelihood.term_weight, np.log(self.denominator))
            + (likelihood.group_weight * self.shift).sum(axis=1)
            - np.vecdot(likelihood.event_weight, predictor)
        )

    def _set_risk(self, shifted: Floats) -> None:
        self.risk = np.exp(shifted, out=shifted)
        # A term without weight may have nobody at risk.
        self.denominator = np.where(self.likelihood.term_weight > 0, self._gather(self.risk), 1.0)
        self._expected: Floats | None = None

    def _shift_by_group(self, log_risk: Floats) -> None:
        largest = np.maximum.reduceat(log_risk, self.likelihood.starts, axis=1).clip(_LOG_ZERO)
        self.shift = np.maximum.accumulate(largest[:, ::-1], axis=1)[:, ::-1]
        self.decay = np.exp(np.diff(self.shift, axis=1))
        self._set_risk(log_risk - self.likelihood.to_rows(self.shift))

    @property
    def expected(self) -> Floats:
        """Weighted events expected of each row, which bound the Hessian's diagonal."""
        if self._expected is None:
            self._expected = self._scatter(self.likelihood.term_weight / self.denominator)
        return self._expected

    def gradient(self) -> Floats:
        """Return the derivative with respect to each row's predictor."""
        return self.expected - self.likelihood.event_weight

    def curvature(self, change: Floats) -> Floats:
        """Return each problem's second derivative along a change of its predictor."""
        means = self._gather(self.risk * change) / self.denominator
        squares = np.vecdot(self.expected * change, change)
        return squares - np.vecdot(self.likelihood.term_weight * means, means)

    def hessian_dot(self, vectors: Floats) -> Floats:
        """Multiply a lone problem's Hessian by vectors of shape (n_vectors, n_rows)."""
        means = self._gather(self.risk * vectors) / self.denominator
        product = self.expected * vectors
        product -= self._scatter(means * self.likelihood.term_weight / self.denominator)
        return product

    def log_hazard_steps(self) -> Floats:
        """Return the log of the baseline's jump at each group; -inf without an event."""
        steps = self.likelihood.from_terms(self.likelihood.term_weight / self.denominator)
        with np.errstate(divide="ignore"):
            return np.log(steps) - self.shift

    def _gather(self, values: Floats) -> Floats:
        """Sum values of rows over the risk set of each term."""
        terms = self.likelihood
        decay = None if self.decay is None else self.decay[:, ::-1]
        sums = _running_sum(terms.by_group(values)[:, ::-1], decay)[:, ::-1]
        if terms.fraction is None:
            return sums
        tied = terms.by_group(values * terms.event)
        return terms.to_terms(sums) - terms.fraction * terms.to_terms(tied)

    def _scatter(self, values: Floats) -> Floats:
        """Sum values of terms over the risk sets that hold each row, times its risk."""
        terms = self.likelihood
        sums = terms.to_rows(_running_sum(terms.from_terms(values), self.decay))
        if terms.fraction is not None:
            sums -= terms.event * terms.to_rows(terms.from_terms(values * terms.fraction))
        sums *= self.risk
        return sums


def _running_sum(values: Floats, decay: Floats | None) -> Floats:
    """Return ``sums[k] = values[k] + decay[k - 1] * sums[k - 1]`` along each row."""
    if decay is None:
        return np.cumsum(values, axis=1)
    # Each pass doubles the stretch that is summed, so no loop runs over subjects.
    sums, reach = values.copy(), 1
    while reach < sums.shape[1]:
        sums[:, reach:] += decay * sums[:, :-reach]
        decay = decay[:, reach:] * decay[:, :-reach]
        reach *= 2
    return sums
