"""Observed against predicted risk."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats, as_floats
from skinterp.metrics import calibration_groups, read_horizon_risk, smooth_curve
from skinterp.plot._canvas import GUIDE, show_legend, style
from skinterp.plot._fitted import HorizonDisplay

_SPREAD_BINS = 40
# The share of the axes' height, below a risk of 0, in which the spread of the risks stands.
_STRIP = 0.12


class CalibrationDisplay(HorizonDisplay):
    """The observed risk by a horizon against the predicted risk.

    Points are groups of subjects, the line is a smooth estimate from all of them, and the
    histogram underneath shows where the predicted risks lie.

    Make one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    predicted, observed : array-like of shape (n_groups,)
        The two risks of each group.
    time : float
        The horizon.
    interval : array-like of shape (n_groups, 2), default=None
        95% limits of the observed risks.
    smooth : array-like of shape (2, n_points), default=None
        Predicted risks, and the smoothed observed risk at each.
    spread : pair of arrays, default=None
        Counts and bin edges of the predicted risks, as ``numpy.histogram`` gives them.
    name : str, default=None
        The legend entry.

    Attributes
    ----------
    line_ : matplotlib.lines.Line2D
        The groups.
    smooth_, spread_ : matplotlib artists or None
        The smooth curve and the histogram, where drawn.
    ax_ : matplotlib.axes.Axes
    figure_ : matplotlib.figure.Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skinterp import make_target
    >>> from skinterp.plot import CalibrationDisplay
    >>> y = make_target([1, 5, 5, 5, 1, 1, 1, 5], [1, 0, 0, 0, 1, 1, 1, 0])
    >>> survival = [0.9] * 4 + [0.1] * 4
    >>> CalibrationDisplay.from_predictions(y, survival, 3, ax=Figure().subplots()).observed
    array([0.25, 0.75])
    """

    def __init__(
        self,
        predicted: ArrayLike,
        observed: ArrayLike,
        time: float,
        *,
        interval: ArrayLike | None = None,
        smooth: ArrayLike | None = None,
        spread: tuple[ArrayLike, ArrayLike] | None = None,
        name: str | None = None,
    ) -> None:
        self.predicted = as_floats(predicted, "predicted")
        self.observed = as_floats(observed, "observed")
        self.time = time
        self.interval = None if interval is None else as_floats(interval, "interval")
        self.smooth = None if smooth is None else as_floats(smooth, "smooth")
        self.spread = None if spread is None else [as_floats(part, "spread") for part in spread]
        self.name = name

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        survival: Any,
        time: float,
        *,
        n_bins: int = 10,
        cause: Any = None,
        sample_weight: ArrayLike | None = None,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the groups of :func:`~skinterp.metrics.calibration_curve`.

        The observed risk is Kaplan-Meier's or, with causes, Aalen-Johansen's, and its bars are
        formed on the log-log scale. The smooth curve is the one behind the ICI, from the 1st to
        the 99th percentile of the risks; it is left out where it cannot be fitted.

        Parameters
        ----------
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events.
        survival : SurvivalCurves or array-like of shape (n_samples,)
            Predicted curves, or survival (not risk) at `time`.
        time : float
            The horizon, within follow-up; since entry, if `y` has entry times.
        n_bins : int, default=10
            Groups of equal weight, by predicted risk.
        cause : str or int, default=None
            With competing causes, the one whose risk is judged; by default the first.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights; a weight of 2 counts as two subjects.
        name : str, default=None
            The legend entry.
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        CalibrationDisplay
        """
        rows = read_horizon_risk(y, survival, time, sample_weight, cause)
        predicted, observed, limits = calibration_groups(*rows, time, n_bins)
        _, weight, risk = rows
        display = cls(
            predicted,
            observed,
            time,
            interval=limits,
            smooth=smooth_curve(*rows, time),
            spread=spread_of(risk, weight),
            name=name,
        )
        return display._named_after(y, survival, cause).plot(ax, **kwargs)

    def plot(
        self,
        ax: Any = None,
        *,
        intervals: bool = True,
        smooth: bool = True,
        spread: bool = True,
        **kwargs: Any,
    ) -> Self:
        """Draw the groups, the smooth curve, the spread of the risks and the diagonal.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        intervals : bool, default=True
            Draw the 95% interval of each observed risk.
        smooth : bool, default=True
            Draw the smooth curve. Without one, a line joins the groups.
        spread : bool, default=True
            Draw the histogram of the predicted risks under the plot.
        **kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        CalibrationDisplay
        """
        from matplotlib.collections import LineCollection

        ax = self._open(ax)
        defaults = {"label": self.name, "marker": "o", "markersize": 4}
        (self.line_,) = ax.plot(self.predicted, self.observed, **style(defaults, kwargs))
        color = self.line_.get_color()
        if intervals and self.interval is not None:
            ax.vlines(self.predicted, *self.interval.T, color=color, alpha=0.45)
        self.smooth_ = self.spread_ = None
        if smooth and self.smooth is not None:
            stroke = self.line_.get_linestyle()
            curve = LineCollection(
                [self.smooth.T],
                colors=color,
                linestyles="-" if stroke == "None" else stroke,
                linewidths=self.line_.get_linewidth(),
            )
            self.smooth_ = ax.add_collection(curve)
            self.line_.set_linestyle("none")
        if spread and self.spread is not None:
            self.spread_ = _draw_spread(ax, color, *self.spread)
        self._label_risk("Predicted")
        ax.set_ylabel("Observed risk")
        # Both axes end just past the largest risk drawn so far, so rare events stay readable.
        frame_risks(ax, min(1.02, 1.08 * max(*ax.dataLim.max, 1e-3)))
        show_legend(ax, loc="upper left")
        return self


def spread_of(risk: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Bin the risks for the histogram."""
    return np.histogram(risk, _SPREAD_BINS, (0, max(risk.max(), 1e-3)), weights=weight)


def frame_risks(ax: Any, top: float) -> None:
    """Run both axes from 0 to `top`, with a diagonal, and room for any histogram underneath."""
    from matplotlib.ticker import MaxNLocator

    if not any(line.get_gid() == "diagonal" for line in ax.lines):
        diagonal = ax.plot([0, 0], [0, 0], linestyle=":", gid="diagonal", **GUIDE)[0]
        # Set afterwards, its ends do not count as data.
        diagonal.set_data([0, 1], [0, 1])
    bottom = -0.02 * top
    if any(artist.get_gid() == "spread" for artist in ax.get_children()):
        bottom = (bottom - _STRIP * top) / (1 - _STRIP)
        ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, top)
        ax.set_yticks([tick for tick in ticks if 0 <= tick <= top])
    ax.set(xlim=(-0.02 * top, top), ylim=(bottom, top))


def _draw_spread(ax: Any, color: Any, counts: Any, edges: Any) -> Any:
    from matplotlib.patches import StepPatch

    heights = _STRIP * counts / counts.max()
    look = {"facecolor": color, "linewidth": 0, "alpha": 0.4, "gid": "spread"}
    # As an artist, so that one extreme risk does not stretch the axes.
    return ax.add_artist(StepPatch(heights, edges, transform=ax.get_xaxis_transform(), **look))
