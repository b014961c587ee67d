"""Cross-validation and external validation of survival models, with intervals and a report."""

from skinterp.comparison._compare import compare
from skinterp.comparison._result import Comparison
from skinterp.comparison._validate import validate

__all__ = ["Comparison", "compare", "validate"]
