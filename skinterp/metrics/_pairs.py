"""Concordance as weighted counts of pairs, with the part that each row takes in them.

``C = sum_ij v_ij [r_i > r_j] / sum_ij v_ij`` over the pairs of a *case* i and a *partner* j who
outlasts it. Harrell's has ``v_ij = w_i w_j``; Uno's divides that by each one's chance of being
uncensored just before T_i. A row's influence is ``sum v ([concordant] - C) / sum v`` over its
pairs.

Source: ``concordance`` of R's survival, whose values the tests hold.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skinterp._outcome._product_limit import step_values
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp.metrics._follow_up import FollowUp, ranked_sets
from skinterp.metrics._ranks import mass_later, mass_later_and_below, rank_risks
from skinterp.metrics._score import Score, undefined

_NO_PAIR = "no pair that can be ranked"
# Under this share of all pairs, the weight of the comparable ones may be rounding alone.
_FEW = 1e-9


def harrell(
    outcome: Outcome,
    weight: Floats,
    risk: Floats,
    fold: Ints | None = None,
    *,
    influence: bool = False,
) -> Score:
    """Return the concordance of one cause on the outcome's own clock, within folds and strata."""
    outcome.refuse_beyond({"competing", "entry", "stratum", "subject"}, "Harrell's concordance")
    counter = _at_risk(outcome, fold)
    case = _with_entries(outcome, weight * outcome.event, 0)
    partner, rank = _with_entries(outcome, weight, -1), _with_entries(outcome, rank_risks(risk), 1)
    as_case = counter.count(rank, case, partner)
    concordant, total = as_case.sum(axis=1)
    if total <= _FEW * weight.sum() ** 2 and not comparable_cases(outcome, weight, fold).any():
        return undefined(_NO_PAIR)
    value = min(max(float(concordant / total), 0.0), 1.0)
    if not influence:
        return Score(value)
    counts = as_case + counter.count_backwards(rank, case, partner)
    excess = (counts[0] - value * counts[1]).reshape(-1, len(outcome))
    return Score(value, excess.sum(axis=0) / total)


def uno(
    rows: FollowUp,
    risk: Floats,
    counted: Bools,
    fold: Ints | None = None,
    *,
    influence: bool = False,
) -> Score:
    """Return the concordance of the `counted` cases, with each pair weighed for censoring.

    A case at T weighs 1 / G(T-), and so does a later partner, by the G of its own stratum.
    """
    outcome, weight, sets = rows.outcome, rows.weight, rows.sets(fold)
    (times, step), rank = np.unique(outcome.time, return_inverse=True), rank_risks(risk)
    cases = weight * (counted & outcome.event) * rows.inverse
    later, just_before = _PairCounter(2 * step + ~outcome.ended, sets), np.nextafter(times, -np.inf)
    # Each kind of pair: who is later, and the weights of the case and of the partner.
    kinds = []
    for members, curve in zip(rows.censoring.members, rows.censoring.curves, strict=True):
        chance, partner = step_values(curve.times, curve.values, just_before), np.zeros(len(rows))
        partner[members] = weight[members]
        kinds.append((later, cases / np.where(chance > 0, chance, np.inf)[step], partner))
    n_strata, n_pairs = len(kinds), sum(case.sum() * partner.sum() for _, case, partner in kinds)
    if outcome.competing is not None:
        earlier = _PairCounter(2 * (step.max() - step) + ~outcome.event, sets)
        kinds.append((earlier, cases, weight * outcome.competing * rows.inverse))
    as_case = [counter.count(rank, case, partner) for counter, case, partner in kinds]
    concordant, total = np.sum([counts.sum(axis=1) for counts in as_case], axis=0)
    if total <= _FEW * n_pairs and not cases[comparable_cases(outcome, weight, fold)].any():
        return undefined(_NO_PAIR)
    value = min(max(float(concordant / total), 0.0), 1.0)
    if not influence:
        return Score(value)
    excess = np.array([1, -value]) / total
    by_case = [excess @ counts for counts in as_case]
    by_partner = [excess @ counter.count_backwards(rank, *weights) for counter, *weights in kinds]
    by_ended = np.sum(by_case + by_partner[n_strata:], axis=0)
    by_survivors = np.array(
        [np.bincount(step, part) for part in by_case[:n_strata]], dtype=np.float64
    )
    through_censoring = rows.censoring.influence(by_ended, just_before, by_survivors)
    return Score(value, np.sum(by_case + by_partner, axis=0) + through_censoring)


def comparable_cases(outcome: Outcome, weight: Floats, fold: Ints | None = None) -> Bools:
    """Mark the cases of positive weight that some row at risk at their time outlasts."""
    outcome = outcome.focus()
    # Whole numbers, so that what is added and taken away cancels exactly.
    partners = _at_risk(outcome, fold).later(_with_entries(outcome, 1.0 * (weight > 0), -1))
    return outcome.event & (weight > 0) & (partners[: len(outcome)] > 0)


class _PairCounter:
    """Rows on stages: each is paired with those of its own set at a later stage."""

    def __init__(self, stage: Ints, sets: Ints | None) -> None:
        self.sets = sets
        self.stage = self._by_set(stage)

    def later(self, weight: Floats) -> Floats:
        """Return the weight that each row is paired with."""
        return self._later(self.stage, self.sets, weight)

    def count(self, rank: Ints, case: Floats, partner: Floats) -> Floats:
        """Return the concordant and the whole weight of the pairs that each row is the case of."""
        below = _among(case, partner, self.stage, self._by_set(rank))
        return case * np.array([below, self.later(partner)])

    def count_backwards(self, rank: Ints, case: Floats, partner: Floats) -> Floats:
        """Return the same for the pairs in which each row is the partner."""
        stage, rank = _reversed(self.stage), _reversed(self._by_set(rank))
        sets = None if self.sets is None else _reversed(self.sets)
        above = _among(partner, case, stage, rank)
        return partner * np.array([above, self._later(stage, sets, case)])

    def _by_set(self, key: Ints) -> Ints:
        # A later set lies higher in stage and in rank, so no pair across sets is concordant.
        if self.sets is None:
            return key
        return np.unique(self.sets * (key.max() + 1) + key, return_inverse=True)[1]

    @staticmethod
    def _later(stage: Ints, sets: Ints | None, weight: Floats) -> Floats:
        later = mass_later(stage, weight)
        return later if sets is None else later - mass_later(sets, weight)


def _among(asking: Floats, weight: Floats, stage: Ints, rank: Ints) -> Floats:
    """Return `mass_later_and_below`, without the cost of the rows that neither ask nor weigh."""
    mass, rows = np.zeros(len(weight)), np.flatnonzero((asking != 0) | (weight != 0))
    if len(rows):
        mass[rows] = mass_later_and_below(stage[rows], rank[rows], weight[rows])
    return mass


def _at_risk(outcome: Outcome, fold: Ints | None) -> _PairCounter:
    """Return stages that pair an event with the rows at risk at it.

    With entry times, each row has a second place at its entry. A negative weight there takes
    it out of the pairs of all events up to then.
    """
    time, sets = outcome.time, ranked_sets(outcome, fold)
    if outcome.competing is not None:
        time = np.where(outcome.competing, np.inf, time)
    if outcome.entry is not None:
        time = np.append(time, outcome.entry)
    is_event = _with_entries(outcome, outcome.event, False)
    stage = 2 * np.unique(time, return_inverse=True)[1] + ~is_event
    return _PairCounter(stage, None if sets is None else _with_entries(outcome, sets, 1))


def _with_entries(outcome: Outcome, values: NDArray[Any], factor: int) -> NDArray[Any]:
    """Append, if there are entry times, a multiple of the values for the rows' second places."""
    return values if outcome.entry is None else np.append(values, factor * values)


def _reversed(key: Ints) -> Ints:
    reversed_key: Ints = key.max() - key
    return reversed_key
