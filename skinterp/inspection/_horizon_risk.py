"""A survival model in the form that scikit-learn's inspection tools take."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from skinterp._checks import check_outcome, check_pairing
from skinterp._nesting import (
    Declared,
    InnerFit,
    SurvivalTags,
    check_gives_curves,
    innermost,
    predict_survival_function,
)
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, check_weights
from skinterp._utils._held_out import scoring_held_out
from skinterp._utils._migration import Migrating
from skinterp.metrics import brier_score, read_horizon
from skinterp.model_selection import fit_rows


class HorizonRisk(Declared, Migrating, RegressorMixin, BaseEstimator):
    """A survival model as a regressor of the risk of the event by one time, ``1 - S(time)``.

    Around a fitted model it predicts at once, from the columns that the model takes, so
    ``partial_dependence`` and ``permutation_importance`` speak of the original columns. For
    Shapley values use `explain`: shap's own explainers take tables of numbers only.

    Parameters
    ----------
    estimator : estimator
        A model, Pipeline or search that gives survival curves, usually fitted already.
    time : float
        The horizon.
    cause : str or int, default=None
        With competing causes, the one whose incidence is the risk; None is the first.

    Attributes
    ----------
    estimator_ : estimator
        The clone fitted by `fit`, which from then on predicts in place of `estimator`.

    Examples
    --------
    >>> from sklearn.inspection import partial_dependence
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.inspection import HorizonRisk
    >>> X, y = load_gbsg2()
    >>> five_years = HorizonRisk(tabular_pipeline(RidgeCox(10)).fit(X, y), 1825)
    >>> effect = partial_dependence(five_years, X, ["horTh"], categorical_features=["horTh"])
    >>> effect["grid_values"][0].tolist(), effect["average"].round(2)
    (['no', 'yes'], array([[0.55, 0.46]]))
    """

    # Weights are always meant for the model inside.
    __metadata_request__fit: ClassVar = {"sample_weight": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    _survival_tags = SurvivalTags({"causes", "entry", "subject"}, keeps_effects=True)

    def __init__(self, estimator: Any, time: float, *, cause: Any = None) -> None:
        self.estimator = estimator
        self.time = time
        self.cause = cause

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a clone of `estimator`; this is not needed if that is fitted already.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Their times and events.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights.

        Returns
        -------
        self
        """
        read_horizon(self.time)
        check_gives_curves(innermost(self.estimator))
        outcome = check_outcome(y)
        outcome.refuse_beyond(self._survival_tags.fields, "HorizonRisk")
        outcome.cause_name(self.cause)
        check_pairing(X, y)
        weight = None if sample_weight is None else check_weights(sample_weight, len(outcome))
        self.estimator_ = fit_rows(self.estimator, X, outcome, weight)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the chance of the event by `time`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        curves = predict_survival_function(self._model, X)
        risk: Floats = curves.incidence(read_horizon(self.time), self.cause)[:, 0]
        return risk

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return minus the Brier score at `time`, as R² has no meaning under censoring.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to score.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Their times and events.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights.

        Returns
        -------
        float
        """
        outcome = check_outcome(y)
        if outcome.entry is not None:
            raise ValueError(
                "y holds entry times, and scores then count time from each row's entry, which "
                "HorizonRisk's one horizon does not. Score the model itself, with "
                "make_survival_scorer or brier_score."
            )
        check_pairing(X, y)
        check_is_fitted(self)
        with scoring_held_out():
            curves, horizon = predict_survival_function(self._model, X), read_horizon(self.time)
            cause = next(iter(curves.causes), None) if self.cause is None else self.cause
            cause = cause if outcome.causes else None
            scores = brier_score(outcome, curves, horizon, sample_weight=sample_weight, cause=cause)
        return -float(scores[0])

    def _inner_fits(self, X: Any, outcome: Outcome) -> Iterator[InnerFit]:
        yield InnerFit(self._model, X, outcome)

    @property
    def n_features_in_(self) -> int:
        """Number of columns that the model takes."""
        return int(self._model.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        """Their names, if it was fitted on a frame."""
        return self._model.feature_names_in_

    @property
    def _model(self) -> Any:
        return vars(self).get("estimator_", self.estimator)

    def __sklearn_is_fitted__(self) -> bool:
        try:
            check_is_fitted(self._model)
        except NotFittedError:
            return False
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
