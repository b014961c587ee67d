"""Folds for censored outcomes, out-of-fold curves, the optimism of a fit, and sample sizes."""

from skinterp.model_selection._optimism import optimism
from skinterp.model_selection._predict import cross_val_predict_survival
from skinterp.model_selection._sample_size import sample_size
from skinterp.model_selection._split import SurvivalKFold

__all__ = ["SurvivalKFold", "cross_val_predict_survival", "optimism", "sample_size"]
