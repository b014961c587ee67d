"""The times at which a set of rows can be evaluated."""

from dataclasses import dataclass

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._outcome._times import snap
from skinterp._utils._arguments import Floats
from skinterp._utils._held_out import is_held_out
from skinterp.exceptions import DataError

N_DEFAULT_TIMES = 100
DEFAULT_PERCENTILES = (0.1, 0.9)


@dataclass(frozen=True)
class Window:
    """Usable times: from `start` up to, but without, `stop`.

    `last` is the latest observed time before `stop`, and `reason` says what ends the window.
    `cut_at` is a time that would become usable by being asked for.
    """

    start: float
    stop: float
    last: float
    reason: str
    cut_at: float | None = None
    first_event: float = 0.0

    @property
    def is_empty(self) -> bool:
        """Whether no time at all is usable."""
        return self.start >= self.stop

    def check(self, times: Floats, name: str = "times") -> None:
        """Refuse times outside the window, naming its nearest end."""
        if self.is_empty:
            raise DataError(
                "No time is usable: y must hold an event before the end of follow-up "
                f"({self.reason})."
            )
        if times.max() >= self.stop:
            hint = ""
            if self.cut_at is not None:
                hint = f" If follow-up was cut at {spell(self.cut_at)}, ask for exactly that time."
            raise DataError(
                f"{name} holds {spell(times.max())}, but {self.reason}; the last usable time "
                f"is {spell(self.last)}.{hint}"
            )
        if self.start <= times.max() < self.first_event and not is_held_out():
            first = f"the first is at {spell(self.first_event)}"
            raise DataError(
                f"No event in y precedes {name}={spell(times.max())}, so every model would seem "
                f"perfect; {first if self.first_event < np.inf else 'y holds none'}. Give {name} "
                "in the unit of the times in y."
            )
        if times.min() < self.start:
            raise DataError(
                f"{name} holds {spell(times.min())}, before any event in y; the first usable "
                f"time is {spell(self.start)}."
            )

    def narrow(self, times: Floats) -> Floats:
        """Return the distinct times in order, with those outside moved to the nearest end."""
        last = times[times < self.stop].max(initial=self.last)
        return np.unique(np.clip(times, self.start, last))


def spell(time: float) -> str:
    """Write a time so that typing it back gives the very same number."""
    return repr(float(time)).removesuffix(".0")


def find_window(
    outcome: Outcome,
    weight: Floats,
    exhausted_at: float = np.inf,
    *,
    needs_pairs: bool = False,
    cut: float | None = None,
) -> Window:
    """Find the times at which the status of the whole cohort can be estimated.

    With `needs_pairs`, a time also needs a case by then, and a row that is known to be none.
    `cut` is a time whose known survivors have been moved just past it.
    """
    outcome = outcome[weight > 0]
    end = float(outcome.time.max())
    # Nobody is left to stand in for those censored at the very end.
    all_ended = outcome.ended[outcome.time == end].all()
    end_is_usable = all_ended and (not needs_pairs or (outcome.ended & ~outcome.event).any())
    stop = float(np.nextafter(end, np.inf)) if end_is_usable else end
    source, cut_at = "y", None if all_ended else end
    if exhausted_at < stop:
        source, stop, end, cut_at = "y_train", exhausted_at, exhausted_at, exhausted_at
    first_event = float(outcome.time[outcome.event].min(initial=np.inf))
    last = outcome.time[outcome.time < stop].max(initial=0.0)
    if cut is not None and end == np.nextafter(cut, np.inf):
        end, last, cut_at = cut, cut, None
    reason = f"follow-up in {source} ends at {spell(end)}"
    return Window(
        first_event if needs_pairs else 0.0, stop, float(last), reason, cut_at, first_event
    )


def default_times(outcome: Outcome, weight: Floats, window: Window) -> Floats:
    """Return even steps from the 10th to the 90th percentile of event times, inside `window`."""
    events = outcome.event & (weight > 0)
    if not events.any():
        raise DataError("y holds no event, so there is no default window; pass times.")
    if window.is_empty:
        window.check(outcome.time)
    if outcome.time[events].min() >= window.stop:
        raise DataError(
            f"y holds no event at a usable time ({window.reason}), so there is no default window."
        )
    observed = np.unique(outcome.time[weight > 0])
    ends = [percentile(outcome.time[events], weight[events], q) for q in DEFAULT_PERCENTILES]
    inside = window.narrow(snap(np.array(ends), observed))
    return np.unique(snap(np.linspace(inside[0], inside[-1], N_DEFAULT_TIMES), observed))


def percentile(values: Floats, weight: Floats, level: float) -> float:
    """Return ``numpy.quantile`` of the values, each repeated by its positive weight.

    NumPy's linear rule is the mean of the sorted values over a stretch one row long, which
    also makes sense for weights that are not whole.
    """
    order = np.argsort(values)
    values, weight = values[order], weight[order]
    mass = np.cumsum(weight)
    row = max(min(1.0, weight.min()), mass[-1] * 1e-9)
    start = level * (mass[-1] - row)
    overlap = np.diff(np.clip(mass, start, start + row), prepend=start)
    return float(np.average(values, weights=overlap))


def trapezoid_weights(times: Floats) -> Floats:
    """Return the weights that average a function over the span of `times`, in any order."""
    distinct, first = np.unique(times, return_index=True)
    weights = np.zeros(len(times))
    if len(distinct) == 1:
        weights[first] = 1.0
    else:
        widths = np.diff(distinct) / (distinct[-1] - distinct[0])
        weights[first] = (np.append(widths, 0.0) + np.append(0.0, widths)) / 2
    return weights
