"""Folds for censored outcomes, out-of-fold curves, the optimism of a fit, and sample sizes."""

# ruff: noqa: F401
from skinterp.model_selection._bootstrap import is_regression, refit_resamples
from skinterp.model_selection._copies import group_copies, sort_keys, with_copies
from skinterp.model_selection._cross_fit import (
    Fits,
    Question,
    cross_fit,
    held_out_curves,
    the_model,
)
from skinterp.model_selection._inner_sample import inner_sample
from skinterp.model_selection._optimism import optimism
from skinterp.model_selection._predict import cross_val_predict_survival
from skinterp.model_selection._refit import fit_rows
from skinterp.model_selection._resamples import FEWEST_UNITS, Resamples
from skinterp.model_selection._sample_size import sample_size
from skinterp.model_selection._split import (
    Split,
    SurvivalKFold,
    check_same_length,
    list_splits,
    make_folds,
    with_groups,
)
from skinterp.model_selection._workers import run_tasks

# The public names. The others serve the layers above.
__all__ = ["SurvivalKFold", "cross_val_predict_survival", "optimism", "sample_size"]
