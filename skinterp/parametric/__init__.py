"""Models whose curves are formulas, and go on past the end of follow-up."""

from skinterp.parametric._links import LINKS
from skinterp.parametric._parametric import ParametricSurvival
from skinterp.parametric._predictor import LEAST_SLOPE

__all__ = ["LEAST_SLOPE", "LINKS", "ParametricSurvival"]
