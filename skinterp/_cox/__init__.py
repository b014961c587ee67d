"""The Cox partial likelihood, its penalised solver and the baseline hazard."""

from skinterp._cox._baseline import log_baseline_hazard
from skinterp._cox._likelihood import TIES

__all__ = ["TIES", "log_baseline_hazard"]
