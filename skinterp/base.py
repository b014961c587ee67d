"""The contract that every estimator shares. Nothing here is public."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skinterp._checks import (
    check_frame,
    check_outcome,
    check_pairing,
    refuse_incomplete,
    validate_features,
)
from skinterp._nesting import Declared, carry_strata, predicted_cause
from skinterp._outcome._cohort import Cohort, check_learnable, merge_rows
from skinterp._outcome._fingerprint import fingerprint
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, check_weights, count_rows
from skinterp._utils._frames import is_frame, row_labels
from skinterp._utils._held_out import scoring_held_out
from skinterp._utils._migration import Migrating
from skinterp.curves import CumulativeHazards, SurvivalCurves

__all__: list[str] = []


class SurvivalEstimator(Declared, Migrating, BaseEstimator, ABC):
    """A model that gives a survival curve per row.

    A subclass states its ``_survival_tags``, sets ``unique_times_`` last in ``fit`` and implements
    ``_curves``.
    """

    unique_times_: Floats
    # From `thin_risk_sets`: the times across which late entry leaves no curve.
    _gaps: Floats = np.zeros(0)

    # Case weights that are routed to a Pipeline or a search are meant for its model.
    __metadata_request__fit: ClassVar = {"sample_weight": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    @abstractmethod
    def _curves(self, X: Any) -> SurvivalCurves:
        """Return the curves of rows that have not been validated yet."""

    def predict(self, X: Any) -> Floats:
        """Predict a risk score: the share of follow-up that each row is expected to lose.

        That is ``1 - restricted_mean(t) / t``, where ``t`` is the last anchor.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher means an earlier event.
        """
        return self._curves(X)._share_lost()

    def predict_survival_function(
        self, X: Any, *, times: ArrayLike | None = None, return_array: bool = False
    ) -> Any:
        """Predict the chance of staying free of the event, as a function of time.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to predict.
        times : array-like of shape (n_times,), default=None
            If given, return the values at these times, in the order asked.
        return_array : bool, default=False
            Without `times`, return the values at ``unique_times_``, up to the earliest end
            among the rows' strata.

        Returns
        -------
        SurvivalCurves or ndarray of shape (n_samples, n_times)
            The curves, or their values if `times` or `return_array` is given.
        """
        return self._read(self._labelled_curves(X), times, return_array)

    def predict_cumulative_hazard_function(
        self, X: Any, *, times: ArrayLike | None = None, return_array: bool = False
    ) -> Any:
        """Predict the cumulative hazard ``H(t) = -log S(t)``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to predict.
        times : array-like of shape (n_times,), default=None
            If given, return the values at these times, in the order asked.
        return_array : bool, default=False
            Without `times`, return the values at ``unique_times_``, up to the earliest end
            among the rows' strata.

        Returns
        -------
        CumulativeHazards or ndarray of shape (n_samples, n_times)
            The functions, or their values if `times` or `return_array` is given.
        """
        return self._read(CumulativeHazards(self._labelled_curves(X)), times, return_array)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return Harrell's concordance index of ``predict(X)``; with causes, Wolbers'.

        Like the scorers, it gives a number for any fold: rows without a pair to rank score 0.5,
        with a warning, and no row is refused as unfamiliar.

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
            0.5 is chance and 1 a perfect ranking.
        """
        # Imported here, so that a process that only predicts starts sooner.
        from skinterp.metrics import make_survival_scorer

        check_is_fitted(self)
        with scoring_held_out():
            rows, outcome = carry_strata(self, X, check_outcome(y))
            cause = predicted_cause(self, rows) if outcome.causes else None
            return make_survival_scorer("concordance", cause=cause)(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.positive_only = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "unique_times_")

    def _validate_cohort(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Cohort:
        """Check what ``fit`` was given, and return it as distinct rows in a fixed order."""
        return merge_rows(*self._validate_training(X, y, sample_weight))

    def _validate_training(
        self, X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[Floats, Outcome, Floats]:
        """Check what ``fit`` was given, and return its rows as they were listed."""
        self._forget_fit()
        features = validate_features(self, X, reset=True)
        rows = X if is_frame(X) else features
        outcome, weight = self._validate_outcome(y, sample_weight, rows)
        check_frame(self, features, outcome)
        return features, outcome, weight

    def _validate_rows(self, X: Any) -> Floats:
        """Check rows to predict. The result may be the caller's own array."""
        check_is_fitted(self)
        return validate_features(self, X, reset=False)

    def _forget_fit(self) -> None:
        """Leave a model whose new fit fails unfitted, not a mixture of two fits."""
        self.__dict__.pop("unique_times_", None)

    def _validate_outcome(
        self, y: Any, sample_weight: ArrayLike | None, X: Any
    ) -> tuple[Outcome, Floats]:
        outcome = check_outcome(y)
        outcome.refuse_beyond(self._survival_tags.fields, type(self).__name__)
        refuse_incomplete(outcome)
        weight = check_weights(sample_weight, len(outcome))
        check_learnable(outcome, weight, count_rows(X))
        check_pairing(X, y)
        check_pairing(X, sample_weight, "sample_weight")
        self._fingerprint = fingerprint(outcome, weight)
        return outcome, weight

    def _labelled_curves(self, X: Any) -> SurvivalCurves:
        return self._curves(X)._with_index(row_labels(X))

    def _read(
        self,
        functions: SurvivalCurves | CumulativeHazards,
        times: ArrayLike | None,
        return_array: bool,
    ) -> Any:
        if times is None and not return_array:
            return functions
        return functions(functions.times if times is None else times)
