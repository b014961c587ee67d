"""Concordance as weighted counts of pairs, with the part that each row takes in them."""

import numpy as np

from skinterp._data._checks import Bools, Floats, Ints
from skinterp._data._outcome import Outcome
from skinterp.metrics._follow_up import FollowUp, ranked_sets
from skinterp.metrics._ranks import mass_later, mass_later_and_below, rank_risks
from skinterp.metrics._score import Score, undefined

_NO_PAIR = "no pair that can be ranked"


def harrell(
    outcome: Outcome,
    weight: Floats,
    risk: Floats,
    fold: Ints | None = None,
    *,
    influence: bool = False,
) -> Score:
    """Return the concordance of one cause on the outcome's own clock, within folds and strata."""
    n_rows, sets = len(outcome), ranked_sets(outcome, fold)
    ladder, row, sign = _at_risk(outcome, sets)
    if not _leads(outcome, weight, ladder, row, sign).any():
        return undefined(_NO_PAIR)
    lead, partner = (weight * outcome.event)[row] * (sign > 0), weight[row] * sign
    rank = rank_risks(risk)[row]
    as_lead = ladder.count(rank, lead, partner)
    value, total = _share(as_lead)
    if not influence:
        return Score(value)
    counts = as_lead + ladder.count_backwards(rank, lead, partner)
    return Score(value, np.bincount(row, counts[0] - value * counts[1], n_rows) / total)


def uno(
    rows: FollowUp,
    risk: Floats,
    counted: Bools,
    fold: Ints | None = None,
    *,
    influence: bool = False,
) -> Score:
    """Return the concordance of the `counted` cases, with each pair weighed for censoring."""
    outcome, weight, sets = rows.outcome, rows.weight, rows.sets(fold)
    counted = counted & leads_a_pair(outcome, weight, fold)
    step, rank = np.unique(outcome.time, return_inverse=True)[1], rank_risks(risk)
    cases = weight * counted * rows.inverse
    if not cases.any():
        return undefined(_NO_PAIR)
    # Each kind of pair: who is later, the two weights, and the power of 1 / G(T-) in each.
    kinds = [(_Ladder(2 * step + ~outcome.ended, sets), cases * rows.inverse, weight, 2, 0)]
    if outcome.competing is not None:
        earlier = _Ladder(2 * (step.max() - step) + ~outcome.event, sets)
        kinds.append((earlier, cases, weight * outcome.competing * rows.inverse, 1, 1))
    as_lead = [ladder.count(rank, lead, partner) for ladder, lead, partner, *_ in kinds]
    value, total = _share(np.sum(as_lead, axis=0))
    if not influence:
        return Score(value)
    direct, by_ended = np.zeros((2, len(rows)))
    for led, (ladder, lead, partner, *powers) in zip(as_lead, kinds, strict=True):
        joined = ladder.count_backwards(rank, lead, partner)
        for counts, power in zip((led, joined), powers, strict=True):
            excess = (counts[0] - value * counts[1]) / total
            direct += excess
            by_ended += power * excess
    return Score(value, direct + rows.censoring.influence(by_ended))


def leads_a_pair(outcome: Outcome, weight: Floats, fold: Ints | None = None) -> Bools:
    """Mark the cases of positive weight that some row at risk at their time outlasts."""
    outcome = outcome.focus()
    return _leads(outcome, weight, *_at_risk(outcome, ranked_sets(outcome, fold)))


class _Ladder:
    """Rows on stages: each is paired with those of its own set at a later stage."""

    def __init__(self, stage: Ints, sets: Ints | None) -> None:
        self.sets = sets
        self.stage = self._by_set(stage)

    def later(self, weight: Floats) -> Floats:
        """Return the weight that each row is paired with."""
        return self._later(self.stage, self.sets, weight)

    def count(self, rank: Ints, lead: Floats, partner: Floats) -> Floats:
        """Return the concordant and the whole weight of the pairs that each row leads."""
        below = mass_later_and_below(self.stage, self._by_set(rank), partner)
        return lead * np.array([below, self.later(partner)])

    def count_backwards(self, rank: Ints, lead: Floats, partner: Floats) -> Floats:
        """Return the same for the pairs in which each row is the partner."""
        stage, rank = _turned(self.stage), _turned(self._by_set(rank))
        sets = None if self.sets is None else _turned(self.sets)
        above = mass_later_and_below(stage, rank, lead)
        return partner * np.array([above, self._later(stage, sets, lead)])

    def _by_set(self, key: Ints) -> Ints:
        # A later set lies higher in stage and in rank, so no pair across sets is concordant.
        if self.sets is None:
            return key
        return np.unique(self.sets * (key.max() + 1) + key, return_inverse=True)[1]

    @staticmethod
    def _later(stage: Ints, sets: Ints | None, weight: Floats) -> Floats:
        later = mass_later(stage, weight)
        return later if sets is None else later - mass_later(sets, weight)


def _at_risk(outcome: Outcome, sets: Ints | None) -> tuple[_Ladder, Ints, Floats]:
    """Return stages that pair an event with the rows at risk at it, each one's row, and its sign.

    A row with an entry time has a second place there, with a negative weight, which takes it
    out of the pairs of all events up to its entry.
    """
    row, time, is_after = np.arange(len(outcome)), outcome.time, ~outcome.event
    if outcome.competing is not None:
        time = np.where(outcome.competing, np.inf, time)
    if outcome.entry is not None:
        row, time = np.tile(row, 2), np.append(time, outcome.entry)
        is_after = np.append(is_after, np.ones_like(is_after))
    stage = 2 * np.unique(time, return_inverse=True)[1] + is_after
    sign = np.where(np.arange(len(row)) < len(outcome), 1.0, -1.0)
    return _Ladder(stage, None if sets is None else sets[row]), row, sign


def _leads(outcome: Outcome, weight: Floats, ladder: _Ladder, row: Ints, sign: Floats) -> Bools:
    # Whole numbers, so that what is added and taken away cancels exactly.
    partners = ladder.later(sign * (weight > 0)[row])[: len(outcome)]
    return outcome.event & (weight > 0) & (partners > 0)


def _turned(key: Ints) -> Ints:
    turned: Ints = key.max() - key
    return turned


def _share(counts: Floats) -> tuple[float, float]:
    concordant, total = counts.sum(axis=1)
    return float(np.clip(concordant / total, 0, 1)), float(total)
