"""The Cox partial likelihood, its penalised solver and the baseline hazard.

Each part uses only those before it:

- The loss of a linear predictor: `_ties`, `_sums`, `_likelihood`; and `_baseline`.
- The columns: `_matrices` multiplies by them, and `_design` chooses their coordinates.
- The solver: `_newton`, with `_preconditioner` and `_lbfgs` for its direction; `_refinement`.
- The penalty: `_inner_folds` and `_search` cross-validate it, and `_evidence` needs no folds.
- Whole fits: `_fit` for the estimators, and `_unpenalised` for inference and scores.
"""

from skinterp._cox._baseline import log_baseline_hazard, require_baseline, stratum_baselines
from skinterp._cox._evidence import fit_by_evidence
from skinterp._cox._fit import RidgeProblem
from skinterp._cox._inner_folds import Folds, assign_folds, count_subjects, follow_splits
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
    "assign_folds",
    "best_trial",
    "count_subjects",
    "efron_terms",
    "fit_by_evidence",
    "fit_unpenalised",
    "follow_splits",
    "log_baseline_hazard",
    "require_baseline",
    "resolve_ties",
    "stratum_baselines",
]
