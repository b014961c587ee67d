"""One subject's curve, and the cumulative hazards of a batch, as functions of time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats

if TYPE_CHECKING:
    from skinterp.curves._survival_curves import SurvivalCurves


class SubjectCurve:
    """One row of a batch, usable where scikit-survival's step functions are."""

    def __init__(self, batch: "SurvivalCurves | CumulativeHazards") -> None:
        self._batch = batch

    @property
    def x(self) -> Floats:
        """The anchor times."""
        return self._batch.times

    @property
    def y(self) -> Floats:
        """The values at the anchors."""
        return self._batch.values[0]

    @property
    def domain(self) -> tuple[float, float]:
        """The times between which nothing is extrapolated."""
        return 0.0, float(self.x[-1])

    @property
    def causes(self) -> tuple[str, ...]:
        """Names of the competing causes; empty for one kind of event."""
        return self._curves.causes

    @property
    def _curves(self) -> "SurvivalCurves":
        return self._batch._curves if isinstance(self._batch, CumulativeHazards) else self._batch

    def incidence(self, times: ArrayLike, cause: Any = None) -> Any:
        """Return the chance of one cause by `times`: a number for a number."""
        values = self._curves.incidence(times, cause)[0]
        return float(values[0]) if np.ndim(times) == 0 else values

    def time_lost(self, horizon: ArrayLike, cause: Any = None) -> Any:
        """Return the area under that incidence up to `horizon`."""
        return self._curves.time_lost(horizon, cause)[0]

    def __call__(self, times: ArrayLike) -> Any:
        """Return a number for a number, and an array for an array."""
        values = self._batch(times)[0]
        return float(values[0]) if np.ndim(times) == 0 else values

    def __repr__(self) -> str:
        return f"<one row of {type(self._batch).__name__}: {len(self.x)} anchors>"


class CumulativeHazards:
    """The cumulative hazards ``H(t) = -log S(t)`` of a batch of curves.

    It is called, indexed and iterated like `SurvivalCurves`.

    Parameters
    ----------
    curves : SurvivalCurves
        The curves of n_samples subjects.

    Examples
    --------
    >>> from skinterp import CumulativeHazards, SurvivalCurves
    >>> CumulativeHazards(SurvivalCurves([1, 2], [[0.5, 0.25]]))([0, 2]).round(3)
    array([[0.   , 1.386]])
    """

    def __init__(self, curves: "SurvivalCurves") -> None:
        self._curves = curves

    @property
    def times(self) -> Floats:
        """The anchor times, of shape (n_anchors,)."""
        return self._curves.times

    @property
    def values(self) -> Floats:
        """The cumulative hazards at the anchors, of shape (n_samples, n_anchors)."""
        return self(self.times)

    def __call__(self, times: ArrayLike) -> Floats:
        """Return H at `times`, of shape (n_samples, n_times)."""
        return self._curves.cumulative_hazard(times)

    def __len__(self) -> int:
        return len(self._curves)

    def __getitem__(self, rows: Any) -> Any:
        batch = CumulativeHazards(self._curves._take(rows))
        return SubjectCurve(batch) if is_one_row(rows) else batch

    def __iter__(self) -> Iterator[SubjectCurve]:
        return (SubjectCurve(CumulativeHazards(row)) for row in self._curves._rows())

    def __repr__(self) -> str:
        return f"CumulativeHazards({self._curves!r})"


def is_one_row(rows: Any) -> bool:
    """Tell an index that picks one subject from one that picks a batch."""
    return not isinstance(rows, slice) and np.ndim(rows) == 0
