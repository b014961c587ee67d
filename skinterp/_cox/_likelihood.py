"""The Cox partial likelihood, as a function of the linear predictor ``eta``.

With case weights ``w`` and risks ``r = w * exp(eta)``, minus its log is::

    loss = sum(term_weight * log(R - fraction * D)) - sum(w * event * eta).

A *slot* is a stratum and time with an event, and `EventSets` says who is at risk there. ``R`` is
their summed risk, and ``D`` that of those with the event. Breslow's rule has one *term* per slot,
with the weight of its events and the fraction 0; Efron's splits it into several (`_ties`). The
gradient is each row's expected less its observed events.

Every array has one row per *problem* and one column per subject, in any order. The problems
differ only in their weights, which lets all folds of a search advance together.

Source: "Basic formulas" in R survival's ``validate`` vignette.
"""

from functools import cached_property

import numpy as np

from skinterp._cox._sums import RunningSums, SlotIndex, TreeSums
from skinterp._cox._ties import efron_terms
from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import EventSets
from skinterp._utils._arguments import Floats, Ints


class PartialLikelihood:
    """What the likelihood needs to know of the outcome, worked out once.

    Parameters
    ----------
    outcome : Outcome
        Its entry times and strata are used. Competing events give Fine and Gray's likelihood.
    weight : ndarray of shape (n_problems, n_rows) or (n_rows,)
        Zero leaves a row out of that problem.
    count : ndarray of the same shape
        Subjects that each row stands for, zero where the weight is.
    ties : {"auto", "breslow", "efron"}
        As `resolve_ties` gives it: ``"auto"`` counts the weights instead of `count`.
    sets : EventSets, default=None
        Those of `outcome`, if they are at hand. All problems share them.
    """

    def __init__(
        self,
        outcome: Outcome,
        weight: Floats,
        count: Ints,
        ties: str,
        sets: EventSets | None = None,
    ) -> None:
        weight = np.atleast_2d(weight)
        self.sets = EventSets(outcome, weight.max(axis=0)) if sets is None else sets
        self.slots = SlotIndex(self.sets)
        self.event = outcome.event
        self.event_weight = weight * outcome.event
        with np.errstate(divide="ignore"):
            self.log_weight = np.log(weight)
        # A row that is in no risk set must not set the scale of the others.
        unseen = self.sets.stop == self.sets.first
        unseen[self.sets.retained] = False
        self.log_weight[:, unseen] = -np.inf
        self.slot_weight = self.term_weight = self.by_slot(self.event_weight)
        self.fraction: Floats | None = None
        if ties == "auto":
            self._split_ties(np.rint(self.slot_weight))
        elif ties == "efron":
            self._split_ties(self.by_slot(np.atleast_2d(count) * outcome.event.astype(float)))
        self.idle = self.term_weight == 0

    def _split_ties(self, n_tied: Floats) -> None:
        is_tied = n_tied.max(axis=0) > 1
        if not is_tied.any():
            return
        self.term_slot, self.fraction, share = efron_terms(n_tied)
        self.term_weight = share * self.to_terms(self.slot_weight)
        self.tied_rows = np.flatnonzero(self.event & is_tied[self.slots.last])
        self.tied_slot = self.slots.last[self.tied_rows]

    def by_slot(self, values: Floats) -> Floats:
        """Sum values of rows at the last slot of each."""
        return self.slots.tally(self.slots.last, values)

    def to_rows(self, values: Floats) -> Floats:
        """Give each row the value of its last slot."""
        return values.take(self.slots.last, axis=1)

    def to_terms(self, values: Floats) -> Floats:
        """Give each term the value of its slot."""
        return values if self.fraction is None else values.take(self.term_slot, axis=1)

    def from_terms(self, values: Floats) -> Floats:
        """Sum values of terms within each slot."""
        return values if self.fraction is None else self.slots.tally(self.term_slot, values)

    def at(self, predictor: Floats) -> "LikelihoodPoint":
        """Evaluate at linear predictors of shape (n_problems, n_rows)."""
        return LikelihoodPoint(self, predictor)


class LikelihoodPoint:
    """The negative log partial likelihood at one point, and its derivatives in O(n_rows)."""

    def __init__(self, likelihood: PartialLikelihood, predictor: Floats) -> None:
        self.likelihood = likelihood
        self.predictor = predictor
        running = RunningSums(likelihood.slots, predictor + likelihood.log_weight)
        self.sums: RunningSums | TreeSums = running
        if ((running.totals < running.smallest_trusted()) & (likelihood.slot_weight > 0)).any():
            self.sums = TreeSums(likelihood.slots, predictor + likelihood.log_weight)
        self.denominator = self._by_term(self.sums.totals)
        # A term without weight may have nobody at risk.
        np.copyto(self.denominator, 1.0, where=likelihood.idle)
        self.loss = (
            np.vecdot(likelihood.term_weight, np.log(self.denominator))
            + (likelihood.slot_weight * self.sums.shift).sum(axis=1)
            - np.vecdot(likelihood.event_weight, predictor)
        )

    @cached_property
    def expected(self) -> Floats:
        """Weighted events expected of each row, which bound the Hessian's diagonal."""
        return self.share_out(self.likelihood.term_weight)

    def gradient(self) -> Floats:
        """Return the derivative with respect to each row's predictor."""
        return self.expected - self.likelihood.event_weight

    def curvature(self, change: Floats) -> Floats:
        """Return each problem's second derivative along a change of its predictor."""
        means = self.means(change)
        squares = np.vecdot(self.expected * change, change)
        return squares - np.vecdot(self.likelihood.term_weight * means, means)

    def hessian_dot(self, vectors: Floats) -> Floats:
        """Multiply a single problem's Hessian by vectors of shape (n_vectors, n_rows)."""
        product = self.expected * vectors
        product -= self.share_out(self.means(vectors) * self.likelihood.term_weight)
        return product

    def log_hazard_steps(self) -> Floats:
        """Return the log of the baseline's jump at each slot; -inf without an event."""
        steps = self.likelihood.from_terms(self.likelihood.term_weight / self.denominator)
        with np.errstate(divide="ignore"):
            return np.log(steps) - self.sums.shift

    def means(self, values: Floats) -> Floats:
        """Average values of rows, by their risks, over the risk set of each term."""
        means = self._by_term(self.sums.gather(values), values)
        means /= self.denominator
        return means

    def share_out(self, values: Floats) -> Floats:
        """Split each term's value among its risk set by their risks, and sum for each row."""
        terms, values = self.likelihood, values / self.denominator
        sums = self.sums.scatter(terms.from_terms(values))
        if terms.fraction is not None:
            gone = terms.from_terms(values * terms.fraction).take(terms.tied_slot, axis=1)
            gone *= self._tied_risk
            for row, less in zip(sums, gone, strict=True):
                row[terms.tied_rows] -= less
        return sums

    @cached_property
    def _tied_risk(self) -> Floats:
        return self.sums.risk.take(self.likelihood.tied_rows, axis=1)

    def _by_term(self, sums: Floats, values: Floats | None = None) -> Floats:
        """Turn sums over slots, of the risks or of risks times `values`, into those over terms."""
        terms = self.likelihood
        if terms.fraction is None:
            return sums
        if values is None:
            tied = terms.slots.tally(terms.tied_slot, self._tied_risk)
            # Where all who are at risk fail, rounding must not leave them more than the whole.
            sums = np.maximum(sums, tied)
        else:
            tied_values = self._tied_risk * values.take(terms.tied_rows, axis=1)
            tied = terms.slots.tally(terms.tied_slot, tied_values)
        return terms.to_terms(sums) - terms.fraction * terms.to_terms(tied)
