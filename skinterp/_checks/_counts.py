"""Whole-number weights that count different patients, whom folds and intervals must keep apart.

Where features tell the rows apart, a row of weight 25 is one patient, who was sampled to stand for
25 or was listed 25 times. Either way it is one unit. Where the same features come with other
outcomes too, the table is coarse, and the row may as well be 25 patients.
"""

import numpy as np

from skinterp._outcome._cohort import Cohort, feature_patterns, merge_rows
from skinterp._outcome._record import Outcome, group_sizes
from skinterp._utils._arguments import Floats, Ints, are_counts
from skinterp.exceptions import DataError

_MATERIAL = 0.1  # of the weight in excess of 1
# In a table of counts the odds ratio is 1 if the features say nothing, and about 2 if they say
# much. In a sample whose rows all differ, it is of the order of the number of events.
_MOST_ODDS_RATIO = 5
_MOST_PATIENTS = 1_000_000


def refuse_counts(features: Floats, outcome: Outcome, weight: Floats, who: str) -> None:
    """Refuse rows that may count several patients, as a fold would hold out all of them or none."""
    if _coarse_table(features, outcome, weight) is not None:
        raise _two_readings(
            weight,
            f"{who} gives each row one fold, so it would test a model on just the outcomes that "
            "were taken from its training rows.",
        )


def counted_patients(features: Floats, outcome: Outcome, weight: Floats) -> Ints | None:
    """Return the row of each patient in a table of counts; None if each row is one unit."""
    if (coarse := _coarse_table(features, outcome, weight)) is None:
        return None
    cohort, pattern = coarse
    # Counting leaves no two rows equal, whereas a list of patients soon has such rows.
    if cohort.count.max() > 1 or not _coincide_by_chance(cohort, pattern):
        raise _two_readings(
            weight, "The table does not show whether they do, and the intervals depend on it."
        )
    if weight.sum() > _MOST_PATIENTS:
        raise DataError(
            f"sample_weight counts {weight.sum():,.0f} patients, and intervals can be given for "
            f"{_MOST_PATIENTS:,}. Score a random part of them: sample_weight={_thinned(weight)}. "
            "For the estimates alone, skinterp.metrics takes any counts."
        )
    return np.repeat(np.arange(len(weight)), weight.astype(np.intp))


def _coarse_table(features: Floats, outcome: Outcome, weight: Floats) -> tuple[Cohort, Ints] | None:
    """Return the distinct rows and their patterns, if whole weights above 1 lie on shared ones."""
    if weight.max() <= 1 or not are_counts(weight):
        return None
    cohort = merge_rows(features, outcome, weight)
    known = feature_patterns(cohort.X), cohort.outcome.entry, cohort.outcome.units()
    columns = np.column_stack([one for one in known if one is not None])
    pattern = feature_patterns(columns.astype(np.float64))
    share = np.average(group_sizes(pattern) > 1, weights=cohort.weight - cohort.count)
    return (cohort, pattern) if share >= _MATERIAL else None


def _coincide_by_chance(cohort: Cohort, pattern: Ints) -> bool:
    """Whether the weights of the events are what chance makes of independent patients.

    Pairs of patients are classed by whether they share their features, and whether their time.
    Sampling weights make far too many pairs that share both, or none if every event weighs 1.
    Censorings are no evidence: the date of entry, which may be a feature, fixes their time.
    """
    ended = cohort.outcome.ended
    weight, pattern, time = cohort.weight[ended], pattern[ended], cohort.outcome.time[ended]

    def pairs(*shared: Floats | Ints) -> float:
        sizes = np.bincount(feature_patterns(np.column_stack([0 * time, *shared])), weight)
        return float(sizes @ (sizes - 1))

    both = pairs(pattern, time)
    features_only, time_only = pairs(pattern) - both, pairs(time) - both
    neither = pairs() - both - features_only - time_only
    return 0 < both * neither < _MOST_ODDS_RATIO * features_only * time_only


def _two_readings(weight: Floats, reason: str) -> DataError:
    counts = "sample_weight" if weight.sum() <= _MOST_PATIENTS else _thinned(weight)
    return DataError(
        f"sample_weight holds whole numbers, and rows repeat their features, so the {len(weight):,}"
        f" rows may count {weight.sum():,.0f} patients. {reason} For counts, list the patients: "
        f"rows = np.repeat(np.arange(len(y)), {counts}), and pass those rows of X and y, without "
        "weights. If each row is one sampled patient, pass sample_weight / sample_weight.mean()."
    )


def _thinned(weight: Floats) -> str:
    """Write the line that draws few enough patients at random."""
    share = _MOST_PATIENTS / weight.sum() / 2
    return f"np.random.default_rng(0).binomial(sample_weight, {share:.1g})"
