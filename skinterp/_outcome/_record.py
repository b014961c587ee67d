"""The one record of an outcome, and its form as a structured array."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skinterp._utils._arguments import Bools, Floats, Ints

CAUSE_PREFIX = "cause:"

# The optional columns of an outcome, each with its name in a structured array. Those with an
# underscore are never the user's: a wrapper adds them for the model inside.
ARRAY_NAMES = {
    "entry": "entry",
    "subject": "subject",
    "subject_rows": "subject_rows",
    "group": "group",
    "group_rows": "group_rows",
    "stratum": "_stratum",
    "competing": "_competing",
}

# What a model or a score may be unable to use, and what the user can do about it.
_REMEDIES = {
    "causes": (
        "competing causes",
        "Wrap a model in CauseSpecific(...), or a Cox-type model in FineGray(...); "
        "AalenJohansen() is the model without covariates. To merge causes into one event, use "
        "make_target(time, event, event_value=[...]).",
    ),
    "entry": (
        "entry times",
        "Ignoring them would overstate survival. Use a model that takes them, such as RidgeCox, "
        "or count time from entry: make_target(time - entry, event).",
    ),
    "subject": (
        "(start, stop] rows of subjects",
        "Keep one row per subject, with the values known at its start, and build y without "
        "subject=.",
    ),
    "stratum": (
        "strata",
        "StratifiedSurvival needs a Cox-type model: RidgeCox, LassoCox, RandomProjectionCox "
        "or DeepSurv.",
    ),
    "competing": (
        "Fine and Gray's risk sets",
        "FineGray needs a Cox-type model: RidgeCox, LassoCox, RandomProjectionCox or DeepSurv. "
        "Wrap other models in CauseSpecific(...).",
    ),
}
# Any other field is refused until a model or a score lists it. The last three only describe one.
_TAKEN_BY_ALL = {"time", "event", "group", "group_rows", "subject_rows", "cause"}


@dataclass(frozen=True, eq=False)
class Outcome:
    """Follow-up of each row, on ``(entry, time]``. A field that is absent is None.

    Attributes
    ----------
    time : ndarray of float
    event : ndarray of bool
        Whether an event, of any of `causes`, ended follow-up.
    entry : ndarray of float
        Without it, a row is at risk from before time 0.
    subject : ndarray of int or str
        The person whose (start, stop] row this is.
    subject_rows : ndarray of int
        How many rows that person had when the outcome was made.
    cause : ndarray of int
        0 for a censoring, else 1 + the position in `causes`.
    stratum : ndarray of int
        Rows meet only those of their own stratum in a Cox likelihood.
    competing : ndarray of bool
        Set by `focus`: follow-up ended by another cause, and `event` is false.
    group : ndarray of int or str
        Related rows, which every fold, resample and standard error keeps together. It changes
        no estimate, so nothing refuses it. Read it through `units`.
    group_rows : ndarray of int
        How many rows that group had when the outcome was made; None unless the user made it.
    causes : tuple of str
        Names of the causes, the one of interest first. Empty for one kind of event.
    as_is : bool
        The user has stated that times such as 9999 are real. An array says so in its dtype.
    """

    time: Floats
    event: Bools
    entry: Floats | None = None
    subject: NDArray[Any] | None = None
    subject_rows: Ints | None = None
    cause: Ints | None = None
    stratum: Ints | None = None
    competing: Bools | None = None
    group: NDArray[Any] | None = None
    group_rows: Ints | None = None
    causes: tuple[str, ...] = ()
    as_is: bool = False

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> "Outcome":
        taken: dict[str, Any] = {name: values[rows] for name, values in self.columns()}
        return replace(self, **taken)

    def columns(self) -> Iterator[tuple[str, NDArray[Any]]]:
        """Yield the name and the values of each field that has a value per row."""
        for field in fields(self):
            if isinstance(values := getattr(self, field.name), np.ndarray):
                yield field.name, values

    @property
    def ended(self) -> Bools:
        """Whether follow-up ended in an event of any kind, and not in a censoring."""
        return self.event if self.competing is None else self.event | self.competing

    def refuse_beyond(self, taken: Collection[str], who: str) -> None:
        """Raise, with the remedy, if the outcome has a field that is not listed as `taken`."""
        held = [name for name, _ in self.columns() if name not in _TAKEN_BY_ALL]
        for name in ["causes"] * bool(self.causes) + held:
            if name not in taken:
                what, remedy = _REMEDIES.get(name, (f"the field {name!r}", "Build y without it."))
                raise ValueError(f"y holds {what}, which {who} cannot use. {remedy}")

    def units(self) -> Ints | None:
        """Label from 0 the sets of rows that belong together; None if each row stands alone."""
        labels = self.subject if self.group is None else self.group
        return None if labels is None else np.unique(labels, return_inverse=True)[1]

    def with_group(self, group: NDArray[Any] | None) -> "Outcome":
        """Replace the groups, or drop them, and forget the sizes that were recorded."""
        return replace(self, group=group, group_rows=None)

    def as_complete(self) -> "Outcome":
        """Record the present sizes of the subjects and groups, where any were recorded."""
        labels: dict[str, Any] = {"subject_rows": self.subject, "group_rows": self.group}
        sizes: dict[str, Any] = {
            name: group_sizes(labels[name]) for name, _ in self.columns() if name in labels
        }
        return replace(self, **sizes)

    def cause_name(self, cause: Any) -> str | None:
        """Return the name that a ``cause=`` argument means; None without causes."""
        if cause is None:
            return self.causes[0] if self.causes else None
        if spell_code(cause) not in self.causes:
            held = f"those of y are {list(self.causes)}"
            if not self.causes:
                held = "y has one kind of event; make_target(..., causes=[...]) names several"
            raise ValueError(f"cause={cause!r} is no cause of y: {held}.")
        return spell_code(cause)

    def focus(self, cause: Any = None) -> "Outcome":
        """Make one cause the `event`, and the others `competing`."""
        name = self.cause_name(cause)
        if name is None or self.cause is None:
            return self
        event = self.cause == 1 + self.causes.index(name)
        competing = self.event & ~event if len(self.causes) > 1 else None
        return replace(self, event=event, competing=competing, cause=None, causes=())

    def censor_others(self, cause: Any = None) -> "Outcome":
        """Make one cause the `event`, and count the others as censorings."""
        return replace(self.focus(cause), competing=None)

    def any_cause(self) -> "Outcome":
        """Merge every cause into one `event`."""
        return replace(self, event=self.ended, competing=None, cause=None, causes=())

    def to_array(self) -> NDArray[np.void]:
        """Return the structured array; scikit-survival takes it only if it has two fields."""
        held = dict(self.columns())
        named: dict[str, Any] = {"event": self.event, "time": self.time}
        named |= {label: held[name] for name, label in ARRAY_NAMES.items() if name in held}
        for position, name in enumerate(self.causes, start=1):
            named[CAUSE_PREFIX + name] = self.cause == position
        dtype = np.dtype([(label, values.dtype) for label, values in named.items()])
        array = np.empty(
            len(self), np.dtype(dtype, metadata={"as_is": True}) if self.as_is else dtype
        )
        for label, values in named.items():
            array[label] = values
        return array


def spell_code(code: Any) -> str:
    """Name a code; one missing value turns a column of integers into floats, so 1.0 is "1"."""
    return str(int(code) if isinstance(code, float | np.floating) and code.is_integer() else code)


def group_sizes(labels: NDArray[Any]) -> Ints:
    """Return, for each row, the number of rows that have its label."""
    _, position, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return counts[position]
