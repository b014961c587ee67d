"""Visits that cannot be placed in time, or that do not belong to the outcome."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skinterp._checks._giveaway import find_giveaways
from skinterp._checks._scope import raise_faults
from skinterp._outcome._record import Outcome, group_sizes
from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataError, DataQualityWarning

_SHOWN = 5
_FEWEST_SUBJECTS = 20  # for evidence of another time unit


def refuse_unplaced_visits(unplaced: Bools, n_placed: int, subject: Any, time: Any) -> None:
    """Refuse rows that hold something, but not both their subject and their time."""
    if unplaced.any():
        raise DataError(
            f"{unplaced.sum():,} visit(s) lack a subject in {subject!r} or a finite time in "
            f"{time!r}, at the position(s) {np.flatnonzero(unplaced)[:_SHOWN].tolist()}. Fill "
            "them in, or drop those rows."
        )
    if not n_placed:
        raise DataError("visits is empty; it must hold at least one visit.")


def refuse_conflicting_visits(column: Any, labels: NDArray[Any], times: Floats) -> None:
    """Refuse two values of a column at one time of one subject, as either could be the last."""
    if len(labels):
        shown = zip(labels[:_SHOWN].tolist(), times, strict=False)
        raise DataError(
            f"Column {column!r} has two different values at one time in {len(labels):,} place(s): "
            f"{', '.join(f'subject {label!r} at {time:g}' for label, time in shown)}. Give the "
            "visits their own times, or keep one value, for example the mean, of each such pair."
        )


def check_outcome_of_visits(
    outcome: Outcome, person: Ints, labels: NDArray[Any], last_visit: Floats
) -> None:
    """Refuse an outcome that is not one row for each subject of the visits, on their clock.

    `person` is the position of each row's subject in `labels`, or -1 if it has no visit.
    """
    if outcome.group is None:
        raise DataError(
            "y does not say whose each row is. Build it with the labels that the visits have: "
            "make_target(time, event, group=patients['id'])."
        )
    if len(twice := pd.unique(outcome.group[group_sizes(outcome.group) > 1])):
        raise DataError(
            f"y must have one row per subject, but {len(twice):,} have several, such as "
            f"{twice[:_SHOWN].tolist()}. Build it from a table of patients, not of visits: "
            "patients = visits.drop_duplicates('id')."
        )
    if len(strangers := np.delete(labels, person[person >= 0])):
        raise DataError(
            f"{len(strangers):,} subject(s) of visits have no row in y, such as "
            f"{strangers[:_SHOWN].tolist()}; those of y begin {outcome.group[:_SHOWN].tolist()}. "
            "Spell the labels alike, or keep only the visits whose subject is in y['group']."
        )
    _refuse_other_unit(last_visit[person >= 0], outcome.time[person >= 0])


def refuse_outcome_in_visits(first: pd.DataFrame, outcome: Outcome, as_is: Any) -> None:
    """Refuse columns of the first visits that give the outcome away.

    Once time restarts and is cut at a window, no fit could tell them from good predictors.
    """
    checked = first.drop(columns=as_is if isinstance(as_is, str) else list(as_is), errors="ignore")
    raise_faults(
        [
            f"Column {name!r} of visits {fault}, so every score would be too good. Drop it if it "
            f"was not known at each visit; if it was, pass as_is=[{name!r}]."
            for name, fault in find_giveaways(checked, outcome).items()
        ]
    )


def check_rows_of_landmarks(landmarks: Floats, landmark: Ints, unseen: Outcome) -> None:
    """Refuse a landmark without rows, and report those at risk who had not had a visit."""
    if (empty := np.bincount(landmark, minlength=len(landmarks)) == 0).any():
        raise DataError(
            f"At the landmark(s) {landmarks[empty][:_SHOWN].tolist()}, no subject is at risk and "
            "has had a visit. Give landmarks within follow-up, in the unit of the times in y."
        )
    if unseen.group is not None and len(who := pd.unique(unseen.group)):
        warn(
            f"{len(who):,} subject(s), such as {who[:_SHOWN].tolist()}, had not had a visit by a "
            f"landmark at which they were at risk, so {len(unseen):,} row(s) are left out. The "
            "model is for patients who have been seen.",
            DataQualityWarning,
        )


def _refuse_other_unit(last_visit: Floats, end: Floats) -> None:
    """Refuse visits in days beside follow-up in years, or the reverse, which uses later values."""
    if len(end) < _FEWEST_SUBJECTS:
        return
    too_late = np.mean(last_visit > 2 * end.max()) > 0.5
    # Visits of a first week do not last longer in those who live longer.
    too_early = (
        np.mean(last_visit < end / 6) > 0.95
        and min(np.ptp(last_visit), np.ptp(end)) > 0
        and np.corrcoef(last_visit, end)[0, 1] > max(0.5, 4 / np.sqrt(len(end)))
    )
    if too_late or too_early:
        raise DataError(
            f"The visits and y seem to count time in different units: the median subject's last "
            f"visit is at {np.median(last_visit):g}, and their follow-up ends at "
            f"{np.median(end):g}. Give both, and the landmarks, in one unit."
        )
