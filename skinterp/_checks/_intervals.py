"""Checks of entry times, and of the (start, stop] rows of subjects."""

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp.exceptions import DataError


def check_intervals(outcome: Outcome) -> None:
    """Refuse rows that are never at risk, that overlap, or that follow their subject's event."""
    if outcome.entry is not None and (empty := outcome.entry >= outcome.time).any():
        remedy = "drop rows without follow-up."
        if n_events := np.sum(outcome.ended & (outcome.entry == outcome.time)):
            keep = "add half a unit to its time"
            if outcome.subject is not None:
                keep = f"mark it on the subject's previous row first or, without one, {keep}"
            remedy = (
                f"drop rows without follow-up only if they are censored. {n_events} of them hold "
                f"an event, which would be lost: to keep it, {keep}."
            )
        raise DataError(
            f"entry is not before time in {empty.sum()} row(s), the first at position "
            f"{empty.argmax()}. A row is at risk on (entry, time], with both on one clock: pass "
            f"time=entry + follow-up, and {remedy}"
        )
    if outcome.subject is None:
        return
    entry = np.full(len(outcome), -np.inf) if outcome.entry is None else outcome.entry
    order = np.lexsort((entry, outcome.subject))
    earlier, later = order[:-1], order[1:]
    same = outcome.subject[earlier] == outcome.subject[later]
    faults = {
        "overlap an earlier row of their subject": (
            entry[later] < outcome.time[earlier],
            "Give each row its start as entry= and its stop as time. To keep other related rows "
            "in one fold, pass group= instead of subject=.",
        ),
        "follow their subject's event": (
            outcome.ended[earlier],
            "Follow-up ends at the first event: mark it on the subject's last row only, and "
            "drop the rows after it.",
        ),
    }
    if outcome.group is not None:
        faults["lie in another group than their subject's earlier rows"] = (
            outcome.group[earlier] != outcome.group[later],
            "No fold could keep both whole: give all rows of a subject one group.",
        )
    for fault, (found, remedy) in faults.items():
        if (rows := later[same & found]).size:
            raise DataError(
                f"{rows.size} row(s) {fault}, the first at position {rows.min()} (subject "
                f"{outcome.subject[rows.min()].item()!r}). {remedy}"
            )
