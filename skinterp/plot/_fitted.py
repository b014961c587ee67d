"""What the displays of one model's predictions share: the way from an estimator to them."""

from typing import Any, Self

from skinterp._data._reading import check_pairing
from skinterp._wrappers import innermost, predict_survival_function
from skinterp.plot._canvas import Display, format_time


class PredictionDisplay(Display):
    """A display whose ``from_predictions`` takes the outcome, curves and one or more times."""

    from_predictions: Any

    @classmethod
    def _from_fitted(
        cls, estimator: Any, X: Any, y: Any, times: Any, name: str | None, **kwargs: Any
    ) -> Self:
        check_pairing(X, y)
        curves = predict_survival_function(estimator, X)
        name = type(innermost(estimator)).__name__ if name is None else name
        display: Self = cls.from_predictions(y, curves, times, name=name, **kwargs)
        return display


class HorizonDisplay(PredictionDisplay):
    """A display of the risks by one time."""

    time: float
    cause: Any = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, time: float, *, name: str | None = None, **kwargs: Any
    ) -> Self:
        """Draw the display for a fitted estimator.

        Parameters
        ----------
        estimator : fitted estimator
            A model, Pipeline or search that gives survival curves.
        X : array-like of shape (n_samples, n_features)
            Rows to predict.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events.
        time : float
            The horizon, within follow-up; since entry, if `y` has entry times.
        name : str, default=None
            The legend entry; by default the model's class.
        **kwargs
            Passed to :meth:`from_predictions`, such as ``cause``.

        Returns
        -------
        display
        """
        return cls._from_fitted(estimator, X, y, time, name, **kwargs)

    def _label_risk(self, prefix: str) -> None:
        of_cause = "" if self.cause is None else f" of {self.cause}"
        text = f"{prefix} risk{of_cause} by time {format_time(self.time)}"
        self.ax_.set_xlabel(text, parse_math=False)
