"""Survival curves with their anchors, and incidences alone or stacked."""

from collections.abc import Sequence, Sized
from typing import Any, Self

import numpy as np

from skinterp._nesting import as_curves, predict_survival_function
from skinterp.curves import CumulativeHazards, SubjectCurve, SurvivalCurves, trace
from skinterp.plot._canvas import Display, literal_legend, show_legend, style

# More markers than this run together into a thick line.
_MAX_MARKED_ANCHORS = 60


class SurvivalCurveDisplay(Display):
    """Survival curves over time, with a marker at each anchor.

    Curves with competing causes are drawn as incidences: of one cause for each subject, or
    of all causes on top of each other.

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
        One per curve or, if stacked, the upper edge of each cause.
    anchors_, bands_, areas_, ends_ : list of matplotlib artists
        Markers, bands, the area of each stacked cause and the end of follow-up, where drawn.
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
        elif callable(curves) and not isinstance(curves, Sized):  # one step function
            curves = [curves]
        if isinstance(curves, CumulativeHazards):
            raise ValueError(
                "curves must be survival curves, as predict_survival_function(X) returns them; "
                "got CumulativeHazards."
            )
        return cls(as_curves(curves), labels=labels).plot(ax, **kwargs)

    def plot(
        self,
        ax: Any = None,
        *,
        anchors: bool | None = None,
        spread: bool = False,
        max_time: float | None = None,
        cause: Any = None,
        stacked: bool | None = None,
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
            Where the lines end. None is the end of each curve. A later time shows the tail, if
            there is one, past a dotted line at the end of follow-up.
        cause : str or int, default=None
            For curves with causes, the one whose incidence is drawn. None is the first.
        stacked : bool, default=None
            Stack the incidences of all causes, averaged over the subjects. None does so for
            one subject with several causes, unless `cause` is given.
        **kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        SurvivalCurveDisplay
        """
        traced = trace(self.curves, spread=spread, max_time=max_time, cause=cause, stacked=stacked)
        times, knots, widths = traced.times, traced.knots, traced.widths
        marked = len(knots) <= _MAX_MARKED_ANCHORS if anchors is None else anchors
        ax = self._open(ax)
        self.lines_: list[Any] = []
        self.anchors_, self.bands_, self.areas_ = [], [], []
        for row, curve in enumerate(traced.values):
            line = style({}, kwargs) if traced.stack else self._line_style(row, kwargs)
            self.lines_ += ax.plot(times, curve, **line)
            color = self.lines_[-1].get_color()
            if marked:
                self.anchors_.append(
                    ax.scatter(times[knots], curve[knots], 16, color=color, zorder=3)
                )
            if widths is not None:
                low, high = np.clip([curve - widths[row], curve + widths[row]], 0, 1)
                self.bands_.append(ax.fill_between(times, low, high, color=color, alpha=0.2, lw=0))
            if traced.stack:
                below = traced.values[row - 1] if row else 0
                self.areas_.append(
                    ax.fill_between(times, below, curve, color=color, alpha=0.4, lw=0)
                )
        mark = {"color": "0.5", "linestyle": ":", "linewidth": 1}
        ends = traced.tails[:: 1 + len(traced.tails) // _MAX_MARKED_ANCHORS]
        self.ends_ = [ax.axvline(end, **mark) for end in ends]
        ax.set(xlabel="Time", ylim=(-0.02, 1.02))
        ax.set_ylabel(traced.quantity, parse_math=False)
        if traced.stack:
            title = self.labels if isinstance(self.labels, str) else None
            legend = literal_legend(ax, self.areas_[::-1], traced.stack[::-1], loc="upper left")
            legend.set_title(title)
            legend.get_title().set_parse_math(False)
        else:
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
