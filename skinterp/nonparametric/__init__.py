"""Models without covariates."""

from skinterp.nonparametric._aalen_johansen import AalenJohansen
from skinterp.nonparametric._kaplan_meier import KaplanMeier

__all__ = ["AalenJohansen", "KaplanMeier"]
