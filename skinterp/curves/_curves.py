"""A batch of survival curves on shared anchors."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._data._checks import Floats, check_dense_size, check_non_negative, check_times
from skinterp.curves._input import check_anchor_times, check_rows, check_survival
from skinterp.curves._piecewise import Block, Grid
from skinterp.curves._sources import Dense, Source, View
from skinterp.curves._views import SubjectCurve, is_one_row


class SurvivalCurves:
    """Survival curves of a batch of subjects, pinned at shared anchor times.

    Call it with times to get an array of shape (n_samples, n_times). Every curve lies in
    [0, 1], never rises and passes through its anchors; (0, 1) is one of them unless `times`
    starts at 0. A slice, mask or list of rows gives a smaller batch, and an integer gives
    one subject's function, with its anchors in ``.x`` and ``.y``.

    Parameters
    ----------
    times : array-like of shape (n_anchors,)
        Increasing times, 0 or more.
    values : array-like of shape (n_samples, n_anchors)
        Survival at those times. Rounding errors of up to 1e-6 outside [0, 1], or upwards
        in time, are removed; larger ones are refused.
    method : {"step_fwd", "step_bwd", "linear", "pwe", "spline"}, default="step_fwd"
        Between two anchors: the earlier value, the later value, a straight line, a
        constant hazard, or a monotone cubic with Fritsch-Carlson tangents.
    extrapolation : {"hold", "exponential", "to_zero", "nan", "raise"}, default="hold"
        Past the last anchor: keep its value, continue the last interval's hazard, reach 0
        at ten times the last anchor, give NaN, or raise a ``ValueError``.

    Examples
    --------
    >>> from skinterp import SurvivalCurves
    >>> curves = SurvivalCurves([2, 4], [[0.8, 0.2], [0.9, 0.7]], method="linear")
    >>> curves([1, 3])
    array([[0.9 , 0.5 ],
           [0.95, 0.8 ]])
    >>> curves.median()
    array([ 3., inf])
    """

    def __init__(
        self,
        times: ArrayLike,
        values: ArrayLike,
        *,
        method: str = "step_fwd",
        extrapolation: str = "hold",
    ) -> None:
        self._grid = Grid(check_anchor_times(times), method, extrapolation)
        self._source: Source = Dense(check_survival(values, len(self._grid.times)))
        self._given: Floats | None = None

    @classmethod
    def _from_source(
        cls, times: Floats, source: Source, *, method: str = "step_fwd", extrapolation: str = "hold"
    ) -> "SurvivalCurves":
        return cls._assemble(Grid(times, method, extrapolation), source, None)

    @classmethod
    def _assemble(cls, grid: Grid, source: Source, given: Floats | None) -> "SurvivalCurves":
        curves = cls.__new__(cls)
        curves._grid, curves._source, curves._given = grid, source, given
        return curves

    @property
    def times(self) -> Floats:
        """The anchor times, of shape (n_anchors,)."""
        return self._grid.times.copy()

    @property
    def values(self) -> Floats:
        """Survival at the anchors, of shape (n_samples, n_anchors), built on each access."""
        return self(self._grid.times)

    @property
    def method(self) -> str:
        """The shape between anchors."""
        return self._grid.method

    @property
    def extrapolation(self) -> str:
        """The shape past the last anchor."""
        return self._grid.extrapolation

    @property
    def has_spread(self) -> bool:
        """Whether the curves are the mean of an ensemble, so that `spread` is defined."""
        return self._source.n_members > 1

    def __call__(self, times: ArrayLike) -> Floats:
        """Return survival at `times`, in the order asked, of shape (n_samples, n_times)."""
        at = self._grid.locate(check_times(times))
        return self._fill(len(at.times), lambda block, _: block.survival(at))

    def at(self, times: ArrayLike) -> Floats:
        """Read each subject's curve at a time of its own.

        Parameters
        ----------
        times : float or array-like of shape (n_samples,)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        own = self._per_row(times, "times")
        return self._fill(1, lambda block, rows: block.survival(self._grid.locate(own[rows])))[:, 0]

    def cumulative_hazard(self, times: ArrayLike) -> Floats:
        """Return ``H(t) = -log S(t)``, which is ``inf`` where survival is 0.

        Parameters
        ----------
        times : array-like of shape (n_times,)

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        values = self(times)
        with np.errstate(divide="ignore"):
            return np.abs(np.log(values, out=values), out=values)

    def hazard(self, times: ArrayLike) -> Floats:
        """Return the event rate ``-S'(t) / S(t)`` of a continuous method.

        At an anchor it is the rate just after it, or just before the last one.

        Parameters
        ----------
        times : array-like of shape (n_times,)

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        at = self._grid.locate(check_times(times))
        return self._fill(len(at.times), lambda block, _: block.hazard(at))

    def quantile(self, q: ArrayLike) -> Floats:
        """Return the time by which the event has probability `q`: ``inf {t: S(t) <= 1 - q}``.

        Parameters
        ----------
        q : float or array-like of shape (n_levels,)
            Probabilities in [0, 1].

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_levels)
            Exact for the method, and ``inf`` where the curve never gets there.
        """
        levels = check_non_negative(q, "q")
        if levels.size == 0 or levels.max() > 1:
            raise ValueError(f"q must hold probabilities between 0 and 1; got {q!r}.")
        times = self._fill(len(levels), lambda block, _: block.quantile(levels))
        return times[:, 0] if np.ndim(q) == 0 else times

    def median(self) -> Floats:
        """Return the median survival time.

        Returns
        -------
        ndarray of shape (n_samples,)
            ``inf`` where the curve never reaches 0.5.
        """
        return self.quantile(0.5)

    def restricted_mean(self, horizon: ArrayLike) -> Floats:
        """Return the expected event-free time up to `horizon`: the exact area under S.

        Parameters
        ----------
        horizon : float or array-like of shape (n_horizons,)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_horizons)
        """
        ends = [self._grid.locate(end) for end in check_times(horizon, "horizon")[:, None]]
        areas = self._fill(
            len(ends),
            lambda block, _: np.hstack([block.area(end) for end in ends]),
            width=len(self._grid.knots),
        )
        return areas[:, 0] if np.ndim(horizon) == 0 else areas

    def spread(self, times: ArrayLike) -> Floats:
        """Return the standard deviation of survival over the members of an ensemble.

        It shows how much training matters to a prediction. It is not a confidence interval.

        Parameters
        ----------
        times : array-like of shape (n_times,)

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        if not self.has_spread:
            raise ValueError(
                "spread needs the curves of an ensemble, such as a network with n_estimators > 1."
            )
        at = self._grid.locate(check_times(times))
        members = range(self._source.n_members)
        return self._fill(
            len(at.times),
            lambda block, _: np.std([block.member(i).survival(at) for i in members], axis=0),
        )

    def conditional(self, survived_to: ArrayLike) -> "SurvivalCurves":
        """Return the curves of subjects known to be event-free at a time ``s``.

        They are 1 up to ``s`` and ``S(t) / S(s)`` after it, on the original clock.

        Parameters
        ----------
        survived_to : float or array-like of shape (n_samples,)

        Returns
        -------
        SurvivalCurves
        """
        given = self._per_row(survived_to, "survived_to")
        if self._given is not None:
            given = np.maximum(given, self._given)
        curves = self._assemble(self._grid, self._source, given)
        curves(0.0)  # An impossible condition is reported here, not at the first use.
        return curves

    def with_method(self, method: str, *, extrapolation: str | None = None) -> "SurvivalCurves":
        """Return curves of another shape through the same anchors.

        Parameters
        ----------
        method : {"step_fwd", "step_bwd", "linear", "pwe", "spline"}
        extrapolation : {"hold", "exponential", "to_zero", "nan", "raise"}, default=None
            None keeps the present tail.

        Returns
        -------
        SurvivalCurves
        """
        tail = self.extrapolation if extrapolation is None else extrapolation
        return self._assemble(Grid(self._grid.times, method, tail), self._source, self._given)

    def to_frame(self, times: ArrayLike | None = None) -> pd.DataFrame:
        """Tabulate survival, with a row per subject and a column per time.

        Parameters
        ----------
        times : array-like of shape (n_times,), default=None
            None takes the anchors.

        Returns
        -------
        pandas.DataFrame of shape (n_samples, n_times)
        """
        columns = self.times if times is None else check_times(times)
        return pd.DataFrame(self(columns), columns=pd.Index(columns, name="time"))

    def plot(self, ax: Any = None, **kwargs: Any) -> Any:
        """Draw the curves with their anchors.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        **kwargs
            Passed to `skinterp.plot.SurvivalCurveDisplay.from_predictions`.

        Returns
        -------
        skinterp.plot.SurvivalCurveDisplay
        """
        from skinterp.plot import SurvivalCurveDisplay

        return SurvivalCurveDisplay.from_predictions(self, ax=ax, **kwargs)

    def __len__(self) -> int:
        return self._source.n_rows

    def __getitem__(self, rows: Any) -> Any:
        batch = self._take(rows)
        return SubjectCurve(batch) if is_one_row(rows) else batch

    def __iter__(self) -> Iterator[SubjectCurve]:
        return map(SubjectCurve, self._rows())

    def __repr__(self) -> str:
        return (
            f"<SurvivalCurves: {len(self)} subject(s), {len(self._grid.times)} anchor(s) up to "
            f"{self._grid.times[-1]:g}, method={self.method!r}, "
            f"extrapolation={self.extrapolation!r}{'' if self._given is None else ', conditional'}>"
        )

    def _share_lost(self) -> Floats:
        """Return the risk score of a curve: the share of follow-up expected to be lost."""
        end = self._grid.times[-1]
        return np.clip(1 - self.restricted_mean(end) / end, 0, 1)

    def _resample(self, times: Floats) -> "SurvivalCurves":
        """Read the curves at `times`, which become the anchors of the result."""
        if np.array_equal(times, self._grid.times):
            return self
        if self._given is not None:
            return SurvivalCurves(times, self(times))
        return self._from_source(times, View(self._source, partial(self._grid.read_between, times)))

    def _take(self, rows: Any) -> "SurvivalCurves":
        rows = check_rows(rows, len(self))
        return self._assemble(self._grid, self._source.take(rows), self._given_of(rows))

    def _rows(self) -> Iterator["SurvivalCurves"]:
        for rows, source in self._source.blocks(1):
            block = self._assemble(self._grid, source, self._given_of(rows))
            yield from map(block._take, range(len(block)))

    def _given_of(self, rows: Any) -> Floats | None:
        return None if self._given is None else self._given[rows]

    def _per_row(self, times: ArrayLike, name: str) -> Floats:
        own = check_times(times, name)
        if np.ndim(times) > 0 and len(own) != len(self):
            raise ValueError(f"{name} has {len(own)} values, but there are {len(self)} curves.")
        return np.broadcast_to(own[:, None], (len(self), 1))

    def _fill(
        self, n_columns: int, compute: Callable[[Block, slice], Floats], width: int = 1
    ) -> Floats:
        """Compute a result block by block, so that memory follows its size."""
        check_dense_size(len(self), n_columns)
        result = np.empty((len(self), n_columns))
        for rows, source in self._source.blocks(max(width, n_columns)):
            result[rows] = compute(Block(self._grid, source, self._given_of(rows)), rows)
        return result
