"""Observed against predicted risk."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import norm

from skinterp._data._checks import Floats, as_floats
from skinterp._data._outcome import Outcome
from skinterp._data._risk_sets import risk_table
from skinterp._wrappers import predict_survival_function
from skinterp.metrics._calibration import group_risks, read_horizon_risk, risk_groups
from skinterp.plot._canvas import GUIDE, Display, default_name, format_time, show_legend, style


class CalibrationDisplay(Display):
    """The Kaplan-Meier risk by a horizon against the predicted risk, in groups of subjects.

    Make one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    predicted, observed : array-like of shape (n_groups,)
        The two risks of each group.
    time : float
        The horizon.
    interval : array-like of shape (n_groups, 2), default=None
        95% limits of the observed risks.
    name : str, default=None
        The legend entry.

    Attributes
    ----------
    line_ : matplotlib.lines.Line2D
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
        name: str | None = None,
    ) -> None:
        self.predicted = as_floats(predicted, "predicted")
        self.observed = as_floats(observed, "observed")
        self.time = time
        self.interval = None if interval is None else as_floats(interval, "interval")
        self.name = name

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, time: float, *, name: str | None = None, **kwargs: Any
    ) -> Self:
        """Draw the calibration of a fitted estimator.

        Parameters
        ----------
        estimator : fitted estimator
            A model, Pipeline or search that gives survival curves.
        X : array-like of shape (n_samples, n_features)
            Rows to predict.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events.
        time : float
            The horizon, within follow-up.
        name : str, default=None
            The legend entry; by default the model's class.
        **kwargs
            Passed to :meth:`from_predictions`.

        Returns
        -------
        CalibrationDisplay
        """
        curves = predict_survival_function(estimator, X)
        return cls.from_predictions(y, curves, time, name=default_name(estimator, name), **kwargs)

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        survival: Any,
        time: float,
        *,
        n_bins: int = 10,
        sample_weight: ArrayLike | None = None,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the groups of :func:`~skinterp.metrics.calibration_curve`.

        The bars are Greenwood's intervals on the log-log scale.

        Parameters
        ----------
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events.
        survival : SurvivalCurves or array-like of shape (n_samples,)
            Predicted curves, or survival (not risk) at `time`.
        time : float
            The horizon, within follow-up.
        n_bins : int, default=10
            Groups of equal weight, by predicted risk.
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
        outcome, weight, risk = read_horizon_risk(y, survival, time, sample_weight)
        groups = risk_groups(outcome, weight, risk, time, n_bins)
        predicted, observed = group_risks(outcome, weight, risk, time, groups)
        limits = [
            _risk_interval(outcome[rows], weight[rows], time, value)
            for rows, value in zip(groups, observed, strict=True)
        ]
        return cls(predicted, observed, time, interval=limits, name=name).plot(ax, **kwargs)

    def plot(self, ax: Any = None, *, intervals: bool = True, **kwargs: Any) -> Self:
        """Draw the groups and the diagonal.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        intervals : bool, default=True
            Draw the 95% interval of each observed risk.
        **kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        CalibrationDisplay
        """
        ax = self._open(ax)
        defaults = {"label": self.name, "marker": "o", "markersize": 4}
        (self.line_,) = ax.plot(self.predicted, self.observed, **style(defaults, kwargs))
        if intervals and self.interval is not None:
            ax.vlines(self.predicted, *self.interval.T, color=self.line_.get_color(), alpha=0.45)
        # Both axes end just past the largest risk drawn so far, so rare events stay readable.
        top = min(1.02, 1.08 * max(*ax.dataLim.max, 1e-3))
        if not any(line.get_gid() == "diagonal" for line in ax.lines):
            diagonal = ax.plot([0, 0], [0, 0], linestyle=":", gid="diagonal", **GUIDE)[0]
            # Set afterwards, its ends do not count as data.
            diagonal.set_data([0, 1], [0, 1])
        ax.set(
            xlabel=f"Predicted risk by time {format_time(self.time)}",
            ylabel="Observed risk",
            xlim=(-0.02 * top, top),
            ylim=(-0.02 * top, top),
        )
        show_legend(ax, loc="upper left")
        return self


def _risk_interval(outcome: Outcome, weight: Floats, time: float, risk: float) -> Floats:
    times, at_risk, events, _ = risk_table(outcome, weight)
    # Greenwood's variance is 0 where none or all had the event; the binomial limit is not.
    if risk == 0:
        followed = at_risk[min(int(np.searchsorted(times, time)), len(times) - 1)]
        return np.array([0, 1 - 0.025 ** (1 / followed)])
    if risk == 1:
        return np.array([0.025 ** (1 / events[times <= time].sum()), 1])
    at_risk, events = at_risk[times <= time], events[times <= time]
    hazard = -np.log1p(-risk)
    spread = np.sqrt(np.sum(events / (at_risk * (at_risk - events)))) / hazard
    return -np.expm1(-hazard * np.exp(norm.ppf([0.025, 0.975]) * min(spread, 100)))
