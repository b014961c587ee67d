"""Numbers that judge predictions. The outcome comes first, and all take case weights."""

from skinterp.metrics._auc import cumulative_dynamic_auc
from skinterp.metrics._brier import brier_score, integrated_brier_score
from skinterp.metrics._calibration import calibration_curve
from skinterp.metrics._concordance import concordance_index, concordance_index_ipcw
from skinterp.metrics._d_calibration import d_calibration
from skinterp.metrics._net_benefit import net_benefit
from skinterp.metrics._scorer import make_survival_scorer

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
