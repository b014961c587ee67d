"""A survival model in the forms that inspection tools and explainers take."""

from skinterp.inspection._explain import explain
from skinterp.inspection._horizon_risk import HorizonRisk

__all__ = ["HorizonRisk", "explain"]
