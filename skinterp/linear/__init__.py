"""Models with a linear predictor, and the one without any."""

from skinterp.linear._kaplan_meier import KaplanMeier

__all__ = ["KaplanMeier"]
