"""Displays, which hold the numbers of a figure and draw it. matplotlib loads on first use."""

from skinterp.plot._calibration import CalibrationDisplay
from skinterp.plot._cohort import CohortDisplay
from skinterp.plot._contrasts import ContrastDisplay
from skinterp.plot._decision import DecisionCurveDisplay
from skinterp.plot._effect_plot import EffectDisplay
from skinterp.plot._grid import InterpolationGridDisplay
from skinterp.plot._hazard_ratios import HazardRatioDisplay
from skinterp.plot._risk_history import RiskHistoryDisplay
from skinterp.plot._schoenfeld import SchoenfeldDisplay
from skinterp.plot._scores import TimeDependentScoreDisplay
from skinterp.plot._subgroups import SubgroupDisplay
from skinterp.plot._survival import SurvivalCurveDisplay

__all__ = [
    "CalibrationDisplay",
    "CohortDisplay",
    "ContrastDisplay",
    "DecisionCurveDisplay",
    "EffectDisplay",
    "HazardRatioDisplay",
    "InterpolationGridDisplay",
    "RiskHistoryDisplay",
    "SchoenfeldDisplay",
    "SubgroupDisplay",
    "SurvivalCurveDisplay",
    "TimeDependentScoreDisplay",
]
