"""Displays, which hold the numbers of a figure and draw it. matplotlib loads on first use."""

# ruff: noqa: F401
from skinterp.plot._calibration_plot import CalibrationDisplay, frame_risks, spread_of
from skinterp.plot._canvas import (
    as_svg,
    format_moment,
    format_time,
    literal_legend,
    literal_title,
    model_styles,
    new_figure,
    sample_line,
    wrapped,
)
from skinterp.plot._cohort_plot import CohortDisplay, round_times
from skinterp.plot._contrast_plot import ContrastDisplay
from skinterp.plot._decision import DecisionCurveDisplay
from skinterp.plot._effect_plot import EffectDisplay
from skinterp.plot._grid import InterpolationGridDisplay
from skinterp.plot._group_means import GroupMeansDisplay
from skinterp.plot._hazard_ratio_plot import HazardRatioDisplay
from skinterp.plot._lasso_path import LassoPathDisplay
from skinterp.plot._risk_history import RiskHistoryDisplay
from skinterp.plot._schoenfeld import SchoenfeldDisplay
from skinterp.plot._scores import TimeDependentScoreDisplay
from skinterp.plot._subgroup_plot import SubgroupDisplay, subgroups_height
from skinterp.plot._survival import SurvivalCurveDisplay

# The public names. The others serve the layers above.
__all__ = [
    "CalibrationDisplay",
    "CohortDisplay",
    "ContrastDisplay",
    "DecisionCurveDisplay",
    "EffectDisplay",
    "GroupMeansDisplay",
    "HazardRatioDisplay",
    "InterpolationGridDisplay",
    "LassoPathDisplay",
    "RiskHistoryDisplay",
    "SchoenfeldDisplay",
    "SubgroupDisplay",
    "SurvivalCurveDisplay",
    "TimeDependentScoreDisplay",
]
