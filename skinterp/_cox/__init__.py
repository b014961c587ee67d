"""The Cox partial likelihood, its penalised solver and the baseline hazard.

From the bottom up:

- The loss of a linear predictor: `_ties`, `_sums`, `_likelihood`; and `_baseline`.
- The columns: `_matrices` multiplies by them, `_penalty` weighs them and `_design` rotates them.
- The ridge solver: `_newton`, with `_preconditioner` and `_lbfgs` for its direction; `_refinement`.
- The lasso solver: `_lasso`, with `_orthant` for its step.
- The choice of the penalty: `_inner_folds` and `_search`; `_evidence` needs no folds.
- Whole fits: `_fit` for the estimators, and `_unpenalised` for inference and scores.
"""

# ruff: noqa: F401
from skinterp._cox._baseline import log_baseline_hazard, require_baseline, stratum_baselines
from skinterp._cox._evidence import fit_by_evidence
from skinterp._cox._fit import LassoProblem, RidgeProblem, Solution
from skinterp._cox._inner_folds import Folds, assign_inner_folds, count_subjects, follow_splits
from skinterp._cox._likelihood import PartialLikelihood
from skinterp._cox._search import Trial, best_trial
from skinterp._cox._ties import TIES, resolve_ties
from skinterp._cox._unpenalised import Derivatives, UnpenalisedFit, fit_unpenalised
