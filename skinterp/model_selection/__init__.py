"""Folds for censored outcomes, and out-of-fold curves."""

from skinterp.model_selection._predict import cross_val_predict_survival
from skinterp.model_selection._split import SurvivalKFold

__all__ = ["SurvivalKFold", "cross_val_predict_survival"]
