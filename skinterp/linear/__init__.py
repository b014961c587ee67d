"""Models with a linear predictor."""

from skinterp.linear._lasso_cox import LassoCox
from skinterp.linear._projection_cox import RandomProjectionCox
from skinterp.linear._ridge_cox import RidgeCox
from skinterp.linear._spline_cox import SplineCox

__all__ = ["LassoCox", "RandomProjectionCox", "RidgeCox", "SplineCox"]
