"""The Cox partial likelihood, its penalised solver and the baseline hazard."""

from skinterp._cox._baseline import log_baseline_hazard, require_baseline, stratum_baselines
from skinterp._cox._evidence import fit_by_evidence
from skinterp._cox._fit import RidgeProblem, is_bulky
from skinterp._cox._folds import Folds, deal_folds, follow_splits
from skinterp._cox._likelihood import PartialLikelihood
from skinterp._cox._search import Trial, best_trial
from skinterp._cox._ties import TIES, efron_terms, resolve_ties
from skinterp._cox._unpenalised import Derivatives, UnpenalisedFit, fit_unpenalised

__all__ = [
    "TIES",
    "Derivatives",
    "Folds",
    "PartialLikelihood",
    "RidgeProblem",
    "Trial",
    "UnpenalisedFit",
    "best_trial",
    "deal_folds",
    "efron_terms",
    "fit_by_evidence",
    "fit_unpenalised",
    "follow_splits",
    "is_bulky",
    "log_baseline_hazard",
    "require_baseline",
    "resolve_ties",
    "stratum_baselines",
]
