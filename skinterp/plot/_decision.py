"""The decision curve."""

from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike

from skinterp.metrics import net_benefit
from skinterp.plot._canvas import show_legend, style
from skinterp.plot._fitted import HorizonDisplay

_TREAT_ALL = "Treat all"


class DecisionCurveDisplay(HorizonDisplay):
    """The net benefit of acting on a model, beside treating everybody and nobody.

    Make one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    benefit : pandas.DataFrame
        As :func:`~skinterp.metrics.net_benefit` returns it.
    time : float
        The horizon.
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
    >>> from skinterp.plot import DecisionCurveDisplay
    >>> y = make_target([1, 2, 5, 5], [1, 1, 0, 0])
    >>> ax = Figure().subplots()
    >>> DecisionCurveDisplay.from_predictions(y, [0.1, 0.4, 0.7, 0.9], 3, ax=ax).benefit.shape
    (99, 2)
    """

    def __init__(self, benefit: pd.DataFrame, time: float, *, name: str | None = None) -> None:
        self.benefit = benefit
        self.time = time
        self.name = name

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        survival: Any,
        time: float,
        *,
        thresholds: ArrayLike | None = None,
        cause: Any = None,
        sample_weight: ArrayLike | None = None,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw :func:`~skinterp.metrics.net_benefit` by threshold.

        Parameters
        ----------
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events.
        survival : SurvivalCurves or array-like of shape (n_samples,)
            Predicted curves, or survival (not risk) at `time`.
        time : float
            The horizon, within follow-up; since entry, if `y` has entry times.
        thresholds : array-like of shape (n_thresholds,), default=None
            Risks in [0, 1). By default 0.01, 0.02, ..., 0.99.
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
        DecisionCurveDisplay
        """
        benefit = net_benefit(
            y, survival, time, thresholds=thresholds, cause=cause, sample_weight=sample_weight
        )
        return cls(benefit, time, name=name)._named_after(y, survival, cause).plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the curve, and once per axes those of treating all and none.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        **kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        DecisionCurveDisplay
        """
        ax = self._open(ax)
        table = self.benefit.sort_index()
        # "Treat all" falls without bound; the view stays where a benefit is possible.
        top = max(table.to_numpy().max(), 1e-3) * 1.08
        if any(line.get_label() == _TREAT_ALL for line in ax.lines):
            top = max(top, ax.get_ylim()[1])
        else:
            ax.plot(table["treat_all"], color="black", linewidth=1, linestyle=":", label=_TREAT_ALL)
            ax.axhline(0, color="black", linewidth=1, label="Treat none")
        defaults = {"label": "Model" if self.name is None else self.name}
        (self.line_,) = ax.plot(table["model"], **style(defaults, kwargs))
        self._label_risk("Threshold:")
        ax.set(ylabel="Net benefit", ylim=(-0.2 * top, top))
        show_legend(ax, loc="upper right")
        return self
