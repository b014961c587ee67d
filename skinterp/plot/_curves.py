"""Survival curves with their anchors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skinterp._data._checks import Floats, check_number
from skinterp._data._times import ROUNDING
from skinterp._wrappers import predict_survival_function
from skinterp.curves import SurvivalCurves
from skinterp.curves._views import SubjectCurve
from skinterp.metrics._inputs import read_curves
from skinterp.plot._canvas import Display, show_legend, style

_N_POINTS = 400
# More markers than this run together into a thick line.
_MAX_MARKED_ANCHORS = 60


class SurvivalCurveDisplay(Display):
    """Survival curves over time, with a marker at each anchor.

    Make one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    curves : SurvivalCurves
        The curves to draw.
    labels : str or sequence of str, default=None
        A legend entry per curve, or one for them all, which then share a colour.

    Attributes
    ----------
    lines_ : list of matplotlib.lines.Line2D
        One per curve.
    anchors_, bands_ : list of matplotlib artists
        Markers and bands, where drawn.
    ax_ : matplotlib.axes.Axes
    figure_ : matplotlib.figure.Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skinterp import SurvivalCurves
    >>> from skinterp.plot import SurvivalCurveDisplay
    >>> curves = SurvivalCurves([2, 4], [[0.8, 0.2], [0.9, 0.7]], method="spline")
    >>> ax = Figure().subplots()
    >>> display = SurvivalCurveDisplay.from_predictions(curves, labels=["Ill", "Well"], ax=ax)
    >>> len(display.lines_)
    2
    """

    def __init__(
        self, curves: SurvivalCurves, *, labels: str | Sequence[Any] | None = None
    ) -> None:
        if labels is not None and not isinstance(labels, str) and len(labels) != len(curves):
            raise ValueError(
                f"labels has {len(labels)} entries, but there are {len(curves)} curves."
            )
        self.curves = curves
        self.labels = labels

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, **kwargs: Any) -> Self:
        """Draw the curves that a fitted estimator predicts.

        Parameters
        ----------
        estimator : fitted estimator
            A model, Pipeline or search that gives survival curves.
        X : array-like of shape (n_samples, n_features)
            Rows to predict.
        **kwargs
            Passed to :meth:`from_predictions`.

        Returns
        -------
        SurvivalCurveDisplay
        """
        return cls.from_predictions(predict_survival_function(estimator, X), **kwargs)

    @classmethod
    def from_predictions(
        cls,
        curves: Any,
        *,
        labels: str | Sequence[Any] | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw curves.

        Parameters
        ----------
        curves : SurvivalCurves
            A batch, one subject's curve, or scikit-survival's step functions.
        labels : str or sequence of str, default=None
            A legend entry per curve, or one for them all.
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        SurvivalCurveDisplay
        """
        if isinstance(curves, SubjectCurve):
            curves = curves._batch
        elif hasattr(curves, "x"):
            curves = [curves]
        return cls(read_curves(curves, None, "curves"), labels=labels).plot(ax, **kwargs)

    def plot(
        self,
        ax: Any = None,
        *,
        anchors: bool | None = None,
        spread: bool = False,
        max_time: float | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        anchors : bool, default=None
            Mark the anchors. None marks them if there are at most 60.
        spread : bool, default=False
            Shade one standard deviation over the members of an ensemble on either side.
        max_time : float, default=None
            Where the lines end. None is the last anchor; a later time shows the tail.
        **kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        SurvivalCurveDisplay
        """
        knots = self.curves.times
        if max_time is not None:
            check_number("max_time", max_time, low=0, closed="neither")
        end = knots[-1] if max_time is None else max_time
        knots = knots[knots <= end]
        times = _drawing_times(knots, end, self.curves.method)
        values, at_knots = self.curves(times), np.searchsorted(times, knots)
        widths = self.curves.spread(times) if spread else None
        marked = len(knots) <= _MAX_MARKED_ANCHORS if anchors is None else anchors
        ax = self._open(ax)
        self.lines_: list[Any] = []
        self.anchors_, self.bands_ = [], []
        for row, curve in enumerate(values):
            self.lines_ += ax.plot(times, curve, **self._line_style(row, kwargs))
            color = self.lines_[-1].get_color()
            if marked:
                self.anchors_.append(ax.scatter(knots, curve[at_knots], 16, color=color, zorder=3))
            if widths is not None:
                low, high = np.clip([curve - widths[row], curve + widths[row]], 0, 1)
                self.bands_.append(ax.fill_between(times, low, high, color=color, alpha=0.2, lw=0))
        ax.set(xlabel="Time", ylabel="Survival probability", ylim=(-0.02, 1.02))
        show_legend(ax)
        return self

    def _line_style(self, row: int, overrides: dict[str, Any]) -> dict[str, Any]:
        shared = overrides.get("label", self.labels)
        if shared is None:
            return style({}, overrides)
        if not isinstance(shared, str):
            return style({"label": str(list(shared)[row])}, overrides)
        if row == 0:
            return style({"label": shared}, overrides)
        return style({"color": self.lines_[0].get_color()}, overrides | {"label": None})


def _drawing_times(knots: Floats, end: float, method: str) -> Floats:
    """Return times dense enough that straight segments look like the curve, jumps included."""
    # A time within rounding of an anchor is read as that anchor, so these stand further off.
    sides = [1 - 100 * ROUNDING, 1, 1 + 100 * ROUNDING] if "step" in method else [1]
    return np.union1d(np.linspace(0, end, _N_POINTS), np.outer(knots, sides).clip(max=end))
