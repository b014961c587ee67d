"""A batch of survival curves: how one is made, and how others are derived from it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._outcome._times import TIED_TIMES
from skinterp._utils._arguments import Floats, check_times
from skinterp._utils._held_out import is_held_out
from skinterp.curves._anchored import Anchored
from skinterp.curves._batch import Batch
from skinterp.curves._clock import Clock
from skinterp.curves._closed_form import ClosedForm, Formula, continued_like, formula_of
from skinterp.curves._conditional import Conditional
from skinterp.curves._ends import held_to, refuse_past_end
from skinterp.curves._exact import Evaluate, Exact
from skinterp.curves._input import (
    check_anchor_times,
    check_clock,
    check_incidence,
    check_rows,
    check_survival,
)
from skinterp.curves._piecewise import Grid, check_shape
from skinterp.curves._readings import Readings
from skinterp.curves._sources import Dense, Source, blocks_of
from skinterp.curves._support import Support
from skinterp.curves._views import SubjectCurve, is_one_row


class SurvivalCurves(Readings):
    """Survival curves of a batch of subjects, pinned at shared anchor times.

    Call it with times to get an array of shape (n_samples, n_times). Every curve lies in
    [0, 1], never rises and passes through its anchors; (0, 1) is one of them unless `times`
    starts at 0. A slice, mask or list of rows gives a smaller batch, and an integer gives
    one subject's function, with its anchors in ``.x`` and ``.y``.

    With competing `causes`, survival is the chance of being free of all of them, and
    `incidence` is the chance of each. Together they sum to 1 at every time.

    Parameters
    ----------
    times : array-like of shape (n_anchors,)
        Increasing times, 0 or more.
    values : array-like of shape (n_samples, n_anchors)
        Survival at those times. Rounding errors of up to 1e-6 outside [0, 1], or upwards
        in time, are removed; larger ones are refused.
    method : {"step_fwd", "step_bwd", "linear", "pwe", "spline", "kaplan_meier"}
        Between two anchors: the earlier value, the later value, a straight line, a
        constant hazard, a monotone cubic with Fritsch-Carlson tangents, or a cumulative
        hazard that grows in step with that of `clock`. The default is "step_fwd".
    extrapolation : {"raise", "hold", "exponential", "to_zero", "nan"}, default="raise"
        Past the end, which for your own values is the last anchor: refuse, keep the last
        value, continue the hazard of the last stretch, reach 0 at ten times the end, or give
        NaN. A curve that has reached 0 stays there under all of them.
    clock : SurvivalCurves, default=None
        One step curve, usually the cohort's Kaplan-Meier curve, for ``"kaplan_meier"``.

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

    _index: pd.Index | None = None

    def __init__(
        self,
        times: ArrayLike,
        values: ArrayLike,
        *,
        method: str = "step_fwd",
        extrapolation: str = "raise",
        clock: "SurvivalCurves | SubjectCurve | None" = None,
    ) -> None:
        grid = Grid(check_anchor_times(times), method, extrapolation, check_clock(clock))
        self._batch = Anchored(grid, Dense(check_survival(values, len(grid.times))))

    @classmethod
    def from_incidence(
        cls,
        times: ArrayLike,
        incidence: Mapping[Any, ArrayLike],
        *,
        method: str = "step_fwd",
        extrapolation: str = "raise",
        clock: "SurvivalCurves | SubjectCurve | None" = None,
    ) -> "SurvivalCurves":
        """Make curves from the cumulative incidence of every competing cause.

        Survival is one minus their sum. It is interpolated by `method`, and each interval's
        drop is split between the causes as the anchors split it.

        Parameters
        ----------
        times : array-like of shape (n_anchors,)
            Increasing times, 0 or more.
        incidence : dict of array-like of shape (n_samples, n_anchors)
            By name, the chance of each cause by those times; the cause of interest first.
        method, extrapolation, clock
            As for `SurvivalCurves`.

        Returns
        -------
        SurvivalCurves

        Examples
        --------
        >>> from skinterp import SurvivalCurves
        >>> incidence = {"relapse": [[0.1, 0.4]], "death": [[0.1, 0.2]]}
        >>> curves = SurvivalCurves.from_incidence([2, 4], incidence, method="linear")
        >>> curves([3]), curves.incidence([3]), curves.incidence([3], cause="death")
        (array([[0.6]]), array([[0.25]]), array([[0.15]]))
        """
        grid = Grid(check_anchor_times(times), method, extrapolation, check_clock(clock))
        causes, survival, stacked = check_incidence(incidence, len(grid.times))
        return cls._from_batch(Anchored(grid, Dense(survival, stacked)), causes)

    @classmethod
    def _from_source(
        cls,
        times: Floats,
        source: Source,
        *,
        method: str = "step_fwd",
        causes: tuple[str, ...] = (),
        end: float | None = None,
        gaps: ArrayLike = (),
    ) -> "SurvivalCurves":
        """Make a model's curves, with the `end` and `gaps` of its `Support`.

        None is the last anchor. A model that does not record its end has ``inf``, and holds.
        """
        support = Support(float(times[-1] if end is None else end), np.asarray(gaps, np.float64))
        grid = Grid(times, method, "hold" if end == np.inf else "raise", None, support)
        return cls._from_batch(Anchored(grid, source), causes)

    @classmethod
    def _from_function(cls, times: Floats, function: Evaluate, rows: Any) -> "SurvivalCurves":
        return cls._from_batch(Exact(function, rows, times))

    @classmethod
    def _from_formula(cls, times: Floats, formula: Formula, n_rows: int) -> "SurvivalCurves":
        return cls._from_batch(ClosedForm([formula], n_rows, times))

    @classmethod
    def _from_batch(cls, batch: Batch, causes: tuple[str, ...] = ()) -> "SurvivalCurves":
        curves = cls.__new__(cls)
        curves._batch, curves._causes = batch, tuple(causes)
        return curves

    def conditional(self, survived_to: ArrayLike) -> "SurvivalCurves":
        """Return the curves of subjects known to be event-free at a time ``s``.

        They are 1 up to ``s`` and ``S(t) / S(s)`` after it, on the original clock. An
        incidence is 0 up to ``s`` and ``(F(t) - F(s)) / S(s)`` after it.

        Parameters
        ----------
        survived_to : float or array-like of shape (n_samples,)

        Returns
        -------
        SurvivalCurves
        """
        if self._partial_cause is not None:
            raise ValueError(
                f"These curves know only the incidence of {self._partial_cause!r}, as FineGray's "
                "do, so not who is still free of every cause. For conditional curves, or scores "
                "on time since entry, fit CauseSpecific(...)."
            )
        since = self._per_row(survived_to, "survived_to")
        if not is_held_out():
            refuse_past_end(self._batch, since)
        batch = Conditional(self._batch, since)
        _ = batch.divisor  # An impossible condition is reported here, not at the first use.
        return self._replace(_batch=batch)

    def remaining(self, since: ArrayLike, window: ArrayLike | None = None) -> Floats:
        """Return each subject's expected further time free of events, given none up to `since`.

        That is the area under ``S(t) / S(since)`` from `since` on: the mean residual life.

        Parameters
        ----------
        since : float or array-like of shape (n_samples,)
            The time that each subject has reached.
        window : float or array-like of shape (n_samples,), default=None
            Count no more than this much further time. None counts all of it, which needs curves
            that reach 0, have a tail, or come from `ParametricSurvival`.

        Returns
        -------
        ndarray of shape (n_samples,)
            ``inf`` where the tail falls too slowly to have a finite area.

        Examples
        --------
        >>> from skinterp import SurvivalCurves
        >>> curves = SurvivalCurves([2, 4], [[0.5, 0.0], [0.8, 0.4]], method="linear")
        >>> curves.remaining([1, 2], window=2)
        array([1.33333333, 1.5       ])
        """
        start = self._per_row(since, "since")
        length = np.full(start.shape, np.inf) if window is None else self._per_row(window, "window")
        given, stop = self.conditional(since), start + length
        given._readable(stop)
        batch, last = given._batch.held(), float(stop.max(initial=0.0))
        area = batch.area(start, last)
        if (stop < last).any():
            area -= batch.area(stop, last)
        is_unknown = self.extrapolation == "nan" and stop[:, 0] > given._ends() * (1 + TIED_TIMES)
        return np.where(is_unknown, np.nan, np.clip(area, 0, length)[:, 0])

    def with_method(self, method: str, *, extrapolation: str | None = None) -> "SurvivalCurves":
        """Return curves of another shape through the same anchors.

        Parameters
        ----------
        method : {"step_fwd", "step_bwd", "linear", "pwe", "spline", "kaplan_meier"}
            The last needs curves that carry a clock, as those of `InterpolatedSurvival` do.
        extrapolation : {"raise", "hold", "exponential", "to_zero", "nan"}, default=None
            None keeps the present tail, which for a parametric model is its formula.

        Returns
        -------
        SurvivalCurves
        """
        if method == self.method and method in ("mixed", "exact"):
            return self._replace(_batch=self._batch.reshaped(None, extrapolation))
        check_shape(method, "hold" if extrapolation is None else extrapolation)
        return self._replace(_batch=self._batch.reshaped(method, extrapolation))

    def to_frame(self, times: ArrayLike | None = None) -> pd.DataFrame:
        """Tabulate survival, with a row per subject and a column per time.

        Curves predicted for a data frame keep its row labels.

        Parameters
        ----------
        times : array-like of shape (n_times,), default=None
            None takes the anchors.

        Returns
        -------
        pandas.DataFrame of shape (n_samples, n_times)
        """
        columns = self.times if times is None else check_times(times)
        return pd.DataFrame(
            self(columns), index=self._index, columns=pd.Index(columns, name="time")
        )

    def plot(self, ax: Any = None, **kwargs: Any) -> Any:
        """Draw the curves with their anchors or, where they have causes, the incidences.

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

    def __getitem__(self, rows: Any) -> Any:
        batch = self._take(rows)
        return SubjectCurve(batch) if is_one_row(rows) else batch

    def __iter__(self) -> Iterator[SubjectCurve]:
        return map(SubjectCurve, self._rows())

    def __repr__(self) -> str:
        anchors = self._batch.times
        notes = f", causes={self._causes!r}" if self._causes else ""
        notes += ", partial" if self._partial_cause is not None else ""
        notes += ", conditional" if isinstance(self._batch, Conditional) else ""
        return (
            f"<SurvivalCurves: {len(self)} subject(s), {len(anchors)} anchor(s) up to "
            f"{anchors[-1]:g}, method={self.method!r}, extrapolation={self.extrapolation!r}{notes}>"
        )

    def _replace(self, **changes: Any) -> "SurvivalCurves":
        curves = type(self).__new__(type(self))
        curves.__dict__.update(self.__dict__, **changes)
        return curves

    def _as_partial(self, cause: str) -> "SurvivalCurves":
        """Declare curves of one kind of event to be one minus the incidence of `cause`."""
        return self._replace(_causes=(cause,), _partial_cause=cause)

    def _with_causes(self, causes: tuple[str, ...]) -> "SurvivalCurves":
        """Name the one cause of curves of one kind of event."""
        return self._replace(_causes=causes)

    def _with_index(self, labels: Any) -> "SurvivalCurves":
        """Label the rows, for `to_frame`."""
        is_ready = labels is None or isinstance(labels, pd.Index)
        return self._replace(_index=labels if is_ready else pd.Index(labels))

    def _with_clock(self, clock: Clock) -> "SurvivalCurves":
        return self._replace(_batch=self._batch.regridded(lambda grid: grid.but(clock=clock)))

    def _resample(self, times: Floats, end: float | None = None) -> "SurvivalCurves":
        """Read the curves at `times`, which become the anchors, and end them by `end`."""
        end = float(times[-1]) if end is None else end
        has_gaps = any(piece.grid.support.gaps.size for piece in self._batch.pieces())
        if np.array_equal(times, self._anchors) and self.method != "exact" and not has_gaps:
            return self._with_support(lambda own: replace(own, end=min(own.end, end)))
        return self._replace(_batch=self._batch.resampled(times, end))

    def _resample_as_stored(self, times: Floats) -> "SurvivalCurves":
        """Resample as files of formats 1 and 2 did: their tails go on from the last interval."""
        curves = self._held()._with_support(lambda own: replace(own, end=np.inf))
        batch = curves._resample(times, np.inf)._batch
        return self._replace(_batch=batch.regridded(lambda grid: grid.but(last_interval=True)))

    def _continued_like(self, model: "SurvivalCurves", cause: str | None) -> "SurvivalCurves":
        """Go on in proportion to one cause's hazard under `model`, if that has no end."""
        is_open = model.extrapolation == "exact" and self._ends().min() >= self._anchors[-1]
        formula = formula_of(model._batch, model._position(cause) or 0) if is_open else None
        return self._replace(_batch=continued_like(self._batch, formula)) if formula else self

    def _with_support(self, change: Callable[[Support], Support]) -> "SurvivalCurves":
        batch = self._batch.regridded(lambda grid: grid.but(support=change(grid.support)))
        return self._replace(_batch=batch)

    def _held(self) -> "SurvivalCurves":
        """Return curves that refuse no time: without a tail, they hold their last value."""
        return self._replace(_batch=self._batch.held())

    def _held_to(self, times: Floats, followed: float) -> "SurvivalCurves":
        """Hold the curves of a fold up to the `times` of its test rows; see `held_to`."""
        return self._replace(_batch=held_to(self._batch, times, followed))

    def _take(self, rows: Any) -> "SurvivalCurves":
        rows = check_rows(rows, len(self))
        index = None if self._index is None else self._index[rows]
        return self._replace(_batch=self._batch.take(rows), _index=index)

    def _rows(self) -> Iterator["SurvivalCurves"]:
        for _, batch in blocks_of(self._batch, 1):
            block = self._replace(_batch=batch, _index=None)
            yield from map(block._take, range(len(block)))
