"""Models with a linear predictor."""

from skinterp.linear._lasso_cox import LassoCox
from skinterp.linear._projection_cox import RandomProjectionCox
from skinterp.linear._ridge_cox import RidgeCox

__all__ = ["LassoCox", "RandomProjectionCox", "RidgeCox"]
