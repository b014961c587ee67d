"""A cohort as scores at a time see it: one cause, time since entry, and censoring weights."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._checks import check_outcome
from skinterp._outcome._product_limit import cumulative_incidence, step_values
from skinterp._outcome._record import Outcome, spell_code
from skinterp._outcome._times import TIED_TIMES, snap
from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp.curves import SurvivalCurves
from skinterp.metrics._censoring import Censoring
from skinterp.metrics._dependent_censoring import censoring_strata
from skinterp.metrics._metric_inputs import read_outcome
from skinterp.metrics._window import Window, find_window

TAKEN = frozenset({"causes", "competing", "entry", "stratum"})
SCORE_AT_A_TIME = "a score at a time (only Harrell's concordance is defined for them)"


class FollowUp:
    """The scored rows.

    Parameters
    ----------
    given : Outcome
        With any fields but `subject`.
    weight : ndarray of shape (n_rows,)
    cause : str, default=None
        None is the first.
    asked : ndarray, default=None
        Times to be scored. Follow-up that misses one by round-off ends at it. Where it is cut
        at one of them, those censored there are known survivors.
    train : Outcome, default=None
        Other rows, from which to estimate censoring.
    propensity : ndarray of shape (n_rows,), default=None
        To be censored. With it, censoring is estimated within its quantiles, up to the last of
        the `asked` times.

    Attributes
    ----------
    outcome : Outcome
        `event` is the cause, and `time` counts from entry. Known survivors of a cut lie one
        floating-point step past it, so that each formula takes them as such.
    entry : ndarray or None
    """

    def __init__(
        self,
        given: Outcome,
        weight: Floats,
        cause: Any = None,
        asked: Floats | None = None,
        train: Outcome | None = None,
        propensity: Floats | None = None,
    ) -> None:
        given.refuse_beyond(TAKEN, SCORE_AT_A_TIME)
        self.weight, self.entry, self.cause = weight, given.entry, given.cause_name(cause)
        asked = np.unique([] if asked is None else asked)
        self.outcome, self._train = _since_entry(given.focus(cause), asked), None
        ends = [self.outcome.time[weight > 0].max()]
        if train is not None:
            train.refuse_beyond(TAKEN, SCORE_AT_A_TIME)
            self._train = _since_entry(train.any_cause(), asked)
            last = self._train.time.max()
            if not self._train.ended[self._train.time == last].all():
                ends.append(last)
        if (end := min(ends)) in asked:
            self.outcome = _outlasting(self.outcome, end)
            self._train = None if self._train is None else _outlasting(self._train, end)
        self._cut = float(end) if end in asked else None
        self._propensity, self._last_asked = propensity, asked.max(initial=0.0)

    def __len__(self) -> int:
        return len(self.weight)

    @cached_property
    def censoring(self) -> Censoring:
        """G, from these rows unless others were given."""
        if self._train is not None:
            return Censoring(self._train, np.ones(len(self._train)))
        if self._propensity is None:
            return Censoring(self.outcome, self.weight)
        strata = censoring_strata(self.outcome, self.weight, self._propensity, self._last_asked)
        return Censoring(self.outcome, self.weight, strata)

    @cached_property
    def inverse(self) -> Floats:
        """1 / G(T-) for each row that ended in an event of any cause, and 0 for the others."""
        return self.censoring.of_ended(self.outcome)

    def window(self, *, needs_pairs: bool = False) -> Window:
        """Return the times that can be scored."""
        exhausted_at = np.inf if self._train is None else self.censoring.exhausted_at
        return find_window(
            self.outcome, self.weight, exhausted_at, needs_pairs=needs_pairs, cut=self._cut
        )

    def status(self, time: float) -> tuple[Bools, Floats]:
        """Mark the cases by `time`, and weigh each known status for the unknown ones."""
        passed = self.outcome.time <= time
        inverse = self.inverse.copy()
        for rows, own in zip(
            self.censoring.members, self.censoring.of_survivors(time), strict=True
        ):
            inverse[rows] = np.where(passed[rows], inverse[rows], own)
        return passed & self.outcome.event, self.weight * inverse

    def with_censoring(self, direct: Floats, time: float) -> Floats:
        """Complete the influence on a score that sees the rows only through `status`."""
        passed = self.outcome.time <= time
        by_survivors = np.array([[direct[rows] @ ~passed[rows]] for rows in self.censoring.members])
        return direct + self.censoring.influence(direct * passed, np.array([time]), by_survivors)

    def observed(self, times: ArrayLike) -> Floats:
        """Return the cohort's own risk by some times: Kaplan-Meier's, or Aalen-Johansen's.

        With strata of censoring it is the mean of theirs.
        """
        parts = [(self.outcome[rows], self.weight[rows]) for rows in self.censoring.members]
        risks = [step_values(*cumulative_incidence(*part), times, start=0.0) for part in parts]
        shares = np.array([weight.sum() for _, weight in parts])
        return np.asarray(shares / shares.sum() @ risks)

    def sets(self, fold: Ints | None = None) -> Ints | None:
        """Label the sets within which rows are ranked."""
        return ranked_sets(self.outcome, fold)


def read_follow_up(
    y: Any,
    sample_weight: ArrayLike | None,
    cause: Any,
    predictions: Any,
    asked: Floats | None = None,
    y_train: Any = None,
) -> FollowUp:
    """Return the rows that a public metric was given."""
    outcome, weight = read_outcome(y, sample_weight, predictions)
    train = None if y_train is None else check_outcome(y_train, "y_train")
    if train is not None and (train.entry is None) != (outcome.entry is None):
        raise ValueError(
            "Only one of y and y_train holds entry times, so their follow-up may be on different "
            "clocks. Build both with make_target(..., entry=), or leave out y_train."
        )
    return FollowUp(outcome, weight, resolve_cause(outcome, cause, predictions), asked, train)


def resolve_cause(outcome: Outcome, cause: Any, predictions: Any) -> str | None:
    """Name the cause to be scored: by default the first, or the one that partial curves know."""
    if cause is not None and outcome.competing is not None:
        raise ValueError(
            f"cause={cause!r} was given to a score inside FineGray, which has chosen the cause "
            "already. Leave it out of the scorer, and use FineGray(cause=...)."
        )
    known = predictions._partial_cause if isinstance(predictions, SurvivalCurves) else None
    if known is None or not outcome.causes:
        return outcome.cause_name(cause)
    if cause is not None and spell_code(cause) != known:
        raise ValueError(
            f"cause={cause!r} was asked for, but the curves know only {known!r}, as those of "
            "FineGray know one cause. Fit FineGray(cause=...) for it, or use CauseSpecific."
        )
    return outcome.cause_name(known)


def ranked_sets(outcome: Outcome, fold: Ints | None = None) -> Ints | None:
    """Label from 0 the rows that share their fold and stratum; None if all rows do."""
    sets = None
    for labels in (fold, outcome.stratum):
        if labels is not None:
            codes = np.unique(labels, return_inverse=True)[1]
            if sets is not None:
                codes = np.unique(sets * (codes.max() + 1) + codes, return_inverse=True)[1]
            sets = codes
    return sets if sets is not None and sets.any() else None


def _since_entry(outcome: Outcome, asked: Floats) -> Outcome:
    if outcome.entry is not None:
        return replace(outcome, time=_durations(outcome.time, outcome.entry, asked), entry=None)
    return replace(outcome, time=snap(outcome.time, asked, TIED_TIMES)) if len(asked) else outcome


def _durations(time: Floats, entry: Floats, asked: Floats) -> Floats:
    """Subtract, and tie the results that differ by the round-off of the larger numbers."""
    values, slack = np.append(time - entry, asked), TIED_TIMES * np.append(time, asked)
    order = np.argsort(values)
    ordered, slack = values[order], slack[order]
    starts = np.append(True, np.diff(ordered) > np.maximum(slack[:-1], slack[1:]))
    run = np.empty(len(values), dtype=np.intp)
    run[order] = np.cumsum(starts) - 1
    tied = ordered[starts]
    # From the last to the first, so that a run with several asked times takes the earliest.
    tied[run[len(time) :][::-1]] = asked[::-1]
    return tied[run[: len(time)]]


def _outlasting(outcome: Outcome, end: float) -> Outcome:
    survivors = (outcome.time == end) & ~outcome.ended
    return replace(outcome, time=np.where(survivors, np.nextafter(end, np.inf), outcome.time))
