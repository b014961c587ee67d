"""Models with a linear predictor, and the one without any."""

from skinterp.linear._kaplan_meier import KaplanMeier
from skinterp.linear._projection_cox import RandomProjectionCox
from skinterp.linear._ridge_cox import RidgeCox

__all__ = ["KaplanMeier", "RandomProjectionCox", "RidgeCox"]
