"""The Brier score or the AUC over time."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats, as_floats, check_choice, check_times
from skinterp.metrics import auc_over_time, brier_over_time, read_over_time
from skinterp.plot._canvas import show_legend, style
from skinterp.plot._fitted import PredictionDisplay

_LABELS = {"brier": "Brier score (lower is better)", "auc": "AUC (higher is better)"}
_MAX_MARKED_TIMES = 12


class TimeDependentScoreDisplay(PredictionDisplay):
    """The Brier score or the cumulative/dynamic AUC of a model, over time.

    Make one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    times, scores : array-like of shape (n_times,)
        The score at each time.
    metric : {"brier", "auc"}, default="brier"
        Which score it is.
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
    >>> from skinterp.plot import TimeDependentScoreDisplay
    >>> y = make_target([1, 2, 3], [1, 1, 0])
    >>> survival = [[0.5, 0.5]] * 3
    >>> ax = Figure().subplots()
    >>> TimeDependentScoreDisplay.from_predictions(y, survival, [1, 2], ax=ax).scores
    array([0.25, 0.25])
    """

    def __init__(
        self, times: ArrayLike, scores: ArrayLike, *, metric: str = "brier", name: str | None = None
    ) -> None:
        check_choice("metric", metric, _LABELS)
        self.times = check_times(times)
        self.scores: Floats = as_floats(scores, "scores")
        self.metric = metric
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        times: ArrayLike | None = None,
        *,
        name: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the score of a fitted estimator over time.

        Parameters
        ----------
        estimator : fitted estimator
            A model, Pipeline or search that gives survival curves.
        X : array-like of shape (n_samples, n_features)
            Rows to predict.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events.
        times : array-like of shape (n_times,), default=None
            By default, 100 even steps from the 10th to the 90th percentile of event times.
        name : str, default=None
            The legend entry; by default the model's class.
        **kwargs
            Passed to :meth:`from_predictions`.

        Returns
        -------
        TimeDependentScoreDisplay
        """
        return cls._from_fitted(estimator, X, y, times, name, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        survival: Any,
        times: ArrayLike | None = None,
        *,
        metric: str = "brier",
        y_train: Any = None,
        cause: Any = None,
        sample_weight: ArrayLike | None = None,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the score of predicted survival over time.

        Parameters
        ----------
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events.
        survival : SurvivalCurves or array-like of shape (n_samples, n_times)
            Predicted curves, or their values at `times`. For the AUC they become risks.
        times : array-like of shape (n_times,), default=None
            By default, 100 even steps from the 10th to the 90th percentile of event times.
        metric : {"brier", "auc"}, default="brier"
            The score to draw.
        y_train : structured array or table, default=None
            Outcomes from which to estimate censoring. By default it comes from `y`.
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
        TimeDependentScoreDisplay
        """
        check_choice("metric", metric, _LABELS)
        given = y, survival, times, y_train, sample_weight, cause
        rows, values, grid = read_over_time(*given, needs_pairs=metric == "auc")
        compute: Any = (
            brier_over_time if metric == "brier" else partial(auc_over_time, is_survival=True)
        )
        display = cls(grid, compute(rows, values, grid)[1], metric=metric, name=name)
        return display._named_after(y, survival, cause).plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the scores.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        **kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        TimeDependentScoreDisplay
        """
        ax = self._open(ax)
        order = np.argsort(self.times)
        defaults = {"label": self.name, "marker": "o" if len(order) <= _MAX_MARKED_TIMES else ""}
        (self.line_,) = ax.plot(self.times[order], self.scores[order], **style(defaults, kwargs))
        self._time_label(f"Time in {self._time_unit}" if self._time_unit else "Time")
        ax.set_ylabel(_LABELS[self.metric])
        show_legend(ax)
        return self
