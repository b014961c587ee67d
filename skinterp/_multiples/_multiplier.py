"""What the models that multiply a baseline hazard share: their checks, scales and curves."""

from abc import abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context

from skinterp._cox import count_subjects
from skinterp._multiples._hazards import Steps, product_limit
from skinterp._nesting import SurvivalTags
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Floats
from skinterp.base import SurvivalEstimator
from skinterp.curves import Computed, SurvivalCurves, thin_risk_sets
from skinterp.preprocessing import weighted_moments

# Standard scores are held within this, so that no later product overflows.
_FARTHEST = 1e6
_LARGEST_LOG_RISK = 15.0


class HazardMultiplier(SurvivalEstimator):
    """A model whose hazards are a baseline's, times a multiple per row, cause and interval."""

    _survival_tags = SurvivalTags({"causes", "entry", "subject"})
    steps_: Steps
    n_features_in_: int

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numeric columns, on any scale.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events, with any causes, entry times and subjects; see ``make_target``.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights. Whole numbers are counts: a weight of 2 is the row given twice. If any
            is fractional they are sampling weights, whose sum does not matter.

        Returns
        -------
        self
            The fitted model.
        """
        cohort = self._validate_cohort(X, y, sample_weight).with_unit_weights()
        self._check_arguments()
        self.causes_ = cohort.outcome.causes
        self._gaps = thin_risk_sets(cohort.outcome, cohort.weight)
        self.mean_, self.scale_ = _column_scales(cohort)
        # Sizes of leaves and of penalties count subjects, whatever the weights sum to.
        weight = cohort.weight * (count_subjects(cohort).sum() / cohort.weight.sum())
        # Checking the arguments and rows of each tree again would take a third of the time.
        with config_context(skip_parameter_validation=True, assume_finite=True):
            self.unique_times_ = self._learn(self._standardise(cohort.X), cohort, weight)
        return self

    def _check_arguments(self) -> None:
        """Refuse a bad argument, once the number of columns is known."""

    @abstractmethod
    def _learn(self, X: Floats, cohort: Cohort, weight: Floats) -> Floats:
        """Fit to the standardised columns, set ``steps_`` and return the anchors."""

    @abstractmethod
    def _multiples(self, X: Floats) -> Floats:
        """Return the multiples of standardised rows, of shape (n_rows, n_causes, n_intervals)."""

    def _curves(self, X: Any) -> SurvivalCurves:
        multiples = self._multiples(self._standardise(self._validate_rows(X)))
        times, read = self.unique_times_, partial(product_limit, self.steps_)
        source = Computed(read, multiples, len(times), n_causes=multiples.shape[1])
        return SurvivalCurves._from_source(
            times, source, causes=tuple(self.causes_), gaps=self._gaps
        )

    def _standardise(self, X: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            scores = (X - self.mean_) / self.scale_
        return np.nan_to_num(scores, copy=False).clip(-_FARTHEST, _FARTHEST, out=scores)

    def _check_state(self) -> None:
        if not self.__sklearn_is_fitted__():
            return
        try:
            damage = self._find_damage()
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            damage = "an array is missing or of the wrong kind"
        if damage is not None:
            raise ValueError(
                f"This {type(self).__name__} is damaged: {damage}. Restore the file from a copy, "
                "or fit the model again."
            )

    def _find_damage(self, n_intervals: int = 1) -> str | None:
        if not self.mean_.shape == self.scale_.shape == (self.n_features_in_,):
            return "its columns and their scales differ in number"
        interval = self.steps_["interval"]
        if interval.dtype.kind != "i" or interval.min() < 0 or interval.max() >= n_intervals:
            return "a time lies in an interval that the model does not have"
        if any(values.shape[-1:] != self.unique_times_.shape for values in self.steps_.values()):
            return "its times and their hazards differ in number"
        return None


def log_risks(X: Floats, coef: Floats) -> Floats:
    """Return each cause's linear predictor of centred rows, of shape (n_rows, n_causes)."""
    return np.clip(X @ coef, -_LARGEST_LOG_RISK, _LARGEST_LOG_RISK)


def _column_scales(cohort: Cohort) -> tuple[Floats, Floats]:
    """Return means and standard deviations, but for a column of two values their distance.

    At unit variance, the indicator of a rare level would all but escape the ridge penalty.
    """
    X = cohort.X
    mean, scale = weighted_moments(X, cohort.weight)
    low, high = X.min(axis=0), X.max(axis=0)
    is_indicator = ((low == X) | (high == X)).all(axis=0) & np.isfinite(scale)
    scale[is_indicator] = high[is_indicator] - low[is_indicator]
    return mean, scale
