"""What the estimators that wrap another model share."""

import dataclasses
from collections.abc import Iterator, Sized
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skinterp._nesting import (
    InnerFit,
    SurvivalTags,
    carry_strata,
    check_gives_curves,
    first_row,
    innermost,
    predict_survival_function,
)
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats
from skinterp.base import SurvivalEstimator
from skinterp.curves import SurvivalCurves
from skinterp.linear import RidgeCox


class SurvivalWrapper(SurvivalEstimator):
    """A model around `estimator`, which gets ``X`` untouched and decides what ``y`` may hold."""

    estimator: Any
    estimator_: Any
    _survival_tags = SurvivalTags({"causes", "entry", "subject"})
    # What ``estimator=None`` stands for.
    _default: ClassVar[type[SurvivalEstimator]] = RidgeCox

    def set_params(self, **params: Any) -> Self:
        """Set arguments of this estimator, and of the inner one as ``estimator__<name>``.

        Parameters
        ----------
        **params : dict
            The new values, by name.

        Returns
        -------
        self
        """
        inner = [name for name in params if name.startswith("estimator__")]
        if inner and params.get("estimator", self.estimator) is None:
            raise ValueError(
                f"{inner[0]} cannot be set while estimator is None. To tune the default model, "
                f"pass estimator={self._default.__name__}()."
            )
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self._inner(), BaseEstimator):
            tags.input_tags = dataclasses.replace(get_tags(self._inner()).input_tags)
        return tags

    def _inner(self) -> Any:
        return self._default() if self.estimator is None else self.estimator

    def _inner_fits(self, X: Any, outcome: Outcome) -> Iterator[InnerFit]:
        yield InnerFit(self.estimator_, X, outcome)

    def _validate_wrapped(
        self, X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[Any, Outcome, Floats | None]:
        """Check what ``fit`` was given; the weights stay None if there were none.

        Strata in y come back with the rows, for `within_strata`.
        """
        self._forget_fit()
        check_gives_curves(innermost(self._inner()))
        X = as_table(X)
        validate_data(self, X, skip_check_array=True)
        outcome, weight = self._validate_outcome(y, sample_weight, X)
        return *carry_strata(self, X, outcome), None if sample_weight is None else weight

    def _wrapped_rows(self, X: Any) -> Any:
        """Return rows to predict as they came; the model inside checks them."""
        check_is_fitted(self)
        return as_table(X)

    @staticmethod
    def _first_curve(model: Any, X: Any, weight: Floats | None) -> SurvivalCurves:
        """Ask a fitted model for one curve, which shows its anchors and causes."""
        curves: SurvivalCurves = predict_survival_function(model, first_row(X, weight))
        return curves


def as_table(X: Any) -> Any:
    """Return `X` in a form whose rows can be counted and taken."""
    if sparse.issparse(X):
        return X.tocsr()
    return X if isinstance(X, Sized) else np.asarray(X)
