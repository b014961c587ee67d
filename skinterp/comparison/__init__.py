"""Cross-validated comparison of survival models, with intervals, figures and a report."""

from skinterp.comparison._compare import compare
from skinterp.comparison._result import Comparison

__all__ = ["Comparison", "compare"]
