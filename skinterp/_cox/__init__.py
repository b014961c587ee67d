"""The Cox partial likelihood, its penalised solver and the baseline hazard."""

from skinterp._cox._baseline import log_baseline_hazard
from skinterp._cox._fit import RidgeProblem
from skinterp._cox._folds import Folds, deal_folds, follow_splits
from skinterp._cox._likelihood import TIES
from skinterp._cox._search import Trial, best_trial

__all__ = [
    "TIES",
    "Folds",
    "RidgeProblem",
    "Trial",
    "best_trial",
    "deal_folds",
    "follow_splits",
    "log_baseline_hazard",
]
