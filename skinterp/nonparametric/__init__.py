"""Models without covariates."""

from skinterp.nonparametric._kaplan_meier import KaplanMeier

__all__ = ["KaplanMeier"]
