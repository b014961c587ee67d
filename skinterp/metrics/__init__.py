"""Numbers that judge predictions. The outcome comes first, and all take case weights."""

# ruff: noqa: F401
from skinterp.metrics._auc import auc_over_time, cumulative_dynamic_auc
from skinterp.metrics._brier import brier_over_time, brier_score, integrated_brier_score
from skinterp.metrics._calibration import calibration_curve, calibration_groups, read_horizon_risk
from skinterp.metrics._catalogue import HORIZON_LABELS
from skinterp.metrics._concordance import (
    comparable_cases,
    concordance_index,
    concordance_index_ipcw,
)
from skinterp.metrics._confidence import (
    Estimate,
    bounds,
    contrast_table,
    contrasts_with,
    estimate_of,
    interval_table,
)
from skinterp.metrics._curve_ends import readable_for
from skinterp.metrics._d_calibration import d_calibration
from skinterp.metrics._dependent_censoring import CENSORING
from skinterp.metrics._evaluation import AT_HORIZON, Evaluation, Prediction, plan_evaluation
from skinterp.metrics._follow_up import SCORE_AT_A_TIME, TAKEN, FollowUp, resolve_cause
from skinterp.metrics._metric_inputs import holds_curves, read_curves, read_horizon
from skinterp.metrics._net_benefit import benefit_table, net_benefit
from skinterp.metrics._over_time import read_over_time
from skinterp.metrics._predictions import model_ranking, survival_of
from skinterp.metrics._random_effects import pool
from skinterp.metrics._scorer import make_survival_scorer
from skinterp.metrics._smooth import smooth_curve
from skinterp.metrics._window import default_times

# The public names. The others serve the layers above.
__all__ = [
    "brier_score",
    "calibration_curve",
    "concordance_index",
    "concordance_index_ipcw",
    "cumulative_dynamic_auc",
    "d_calibration",
    "integrated_brier_score",
    "make_survival_scorer",
    "net_benefit",
]
