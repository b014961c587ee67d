"""What the displays of one model's predictions share: the way from an estimator to them."""

from typing import Any, Self

from skinterp._checks import check_outcome, check_pairing
from skinterp._nesting import innermost, predict_survival_function
from skinterp.metrics import resolve_cause
from skinterp.plot._canvas import Display, format_moment

_LABEL_WIDTH = 44


class PredictionDisplay(Display):
    """A display whose ``from_predictions`` takes the outcome, curves and one or more times."""

    from_predictions: Any
    _cause: str | None = None
    _since_entry = False
    _time_unit: str | None = None

    @classmethod
    def _from_fitted(
        cls, estimator: Any, X: Any, y: Any, times: Any, name: str | None, **kwargs: Any
    ) -> Self:
        check_pairing(X, y)
        curves = predict_survival_function(estimator, X)
        name = type(innermost(estimator)).__name__ if name is None else name
        display: Self = cls.from_predictions(y, curves, times, name=name, **kwargs)
        return display

    def _naming(self, cause: str | None, since_entry: bool, time_unit: str | None = None) -> Self:
        """Have the axes say whose risk is drawn, and on which clock."""
        self._cause, self._since_entry, self._time_unit = cause, since_entry, time_unit
        return self

    def _named_after(self, y: Any, survival: Any, cause: Any) -> Self:
        outcome = check_outcome(y)
        return self._naming(resolve_cause(outcome, cause, survival), outcome.entry is not None)

    def _time_label(self, text: str) -> None:
        text += " since entry" * self._since_entry
        if len(text) > _LABEL_WIDTH:
            text = "\nby ".join(text.rsplit(" by ", 1))
        self.ax_.set_xlabel(text, parse_math=False)


class HorizonDisplay(PredictionDisplay):
    """A display of the risks by one time."""

    time: float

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
        of_cause = "" if self._cause is None else f" of {self._cause}"
        self._time_label(f"{prefix} risk{of_cause} by {format_moment(self.time, self._time_unit)}")
