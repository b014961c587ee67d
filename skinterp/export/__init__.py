"""A fitted model for someone without Python: as a formula, or as a web page."""

from skinterp.export._calculator import calculator
from skinterp.export._formula import ModelFormula, formula

__all__ = ["ModelFormula", "calculator", "formula"]
