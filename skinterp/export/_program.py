"""Arithmetic on vectors, recorded as a list of steps that ``engine.js`` can repeat.

The page's script knows only these few operations, and no model or method of interpolation. Each
vector also holds its values for some trial patients, so that an export is checked as it is made.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats

_LARGEST = 1e300  # JSON has no infinity
_UFUNCS = {
    *(np.add, np.subtract, np.multiply, np.divide, np.maximum, np.minimum, np.logaddexp),
    *(np.negative, np.exp, np.log, np.floor, np.isnan),
}


class Program:
    """Steps of the form ``[operation, *earlier steps]``; the first is the patient's values."""

    def __init__(self, patients: Floats) -> None:
        self.steps: list[list[Any]] = [["input"]]
        self.input = Vector(self, 0, patients)
        self._known: dict[Any, Vector] = {}

    def constant(self, values: Any) -> "Vector":
        """Return numbers as a vector; one that is a vector already stays as it is."""
        if isinstance(values, Vector):
            return values
        flat = np.ravel(values).astype(np.float64).clip(-_LARGEST, _LARGEST)
        shown = np.broadcast_to(flat, (len(self.input.trial), len(flat)))
        return self._add(flat.tobytes(), lambda: ["constant", flat.tolist()], lambda: shown)

    def apply(self, name: str, compute: Callable[..., Any], *arguments: Any) -> "Vector":
        """Record an operation, which `compute` carries out for all trial patients at once."""
        vectors = [self.constant(each) for each in arguments]
        step = (name, *(each.step for each in vectors))
        return self._add(step, lambda: list(step), lambda: compute(*(v.trial for v in vectors)))

    def join(self, parts: Sequence[Any]) -> "Vector":
        """Put vectors end to end."""
        return self.apply("join", lambda *values: np.hstack(values), *parts)

    def _add(self, key: Any, step: Callable[[], list[Any]], trial: Callable[[], Any]) -> "Vector":
        if key not in self._known:
            with np.errstate(all="ignore"):
                self._known[key] = Vector(self, len(self.steps), np.asarray(trial(), np.float64))
            self.steps.append(step())
        return self._known[key]


class Vector(NDArrayOperatorsMixin):
    """One step's result. NumPy's operators work on it, and a vector of one value broadcasts."""

    def __init__(self, program: Program, step: int, trial: Floats) -> None:
        self.program, self.step, self.trial = program, step, trial

    def __len__(self) -> int:
        return self.trial.shape[1]

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc not in _UFUNCS or method != "__call__" or options:
            return NotImplemented
        return self.program.apply(ufunc.__name__, ufunc, *inputs)

    def __getitem__(self, places: Any) -> "Vector":
        places = places if isinstance(places, Vector) else np.arange(len(self))[places]
        return self.program.apply("take", _take, self, places)

    def dot(self, matrix: ArrayLike) -> "Vector":
        """Multiply by a constant matrix, which has a row for each value."""
        return self.program.apply("dot", lambda x, m: x @ m[0].reshape(len(self), -1), self, matrix)

    def running(self, ufunc: Any = np.add) -> "Vector":
        """Return the running sums, or with ``np.logaddexp`` those on the log scale."""
        name = f"running_{ufunc.__name__}"
        return self.program.apply(name, lambda x: ufunc.accumulate(x, axis=1), self)

    def otherwise(self, other: Any) -> "Vector":
        """Return `other` in place of each blank."""
        return self.program.apply(
            "otherwise", lambda x, y: np.where(np.isnan(x), y, x), self, other
        )

    def regress(self, correlations: Floats) -> "Vector":
        """Return ``r' R^-1 z`` over the values that are not blank; the target's row comes first."""

        def expected(z: Floats) -> list[float]:
            known = 1 + np.flatnonzero(~np.isnan(z))
            slopes = np.linalg.solve(correlations[np.ix_(known, known)], correlations[known, 0])
            return [float(slopes @ z[known - 1])]

        return self.program.apply("regress", lambda z, _: [*map(expected, z)], self, correlations)


def _take(values: Floats, places: Floats) -> Floats:
    return np.take_along_axis(values, places.astype(np.intp), axis=1)
