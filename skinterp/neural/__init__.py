"""Neural survival models. Training runs on torch, imported by ``fit``; prediction is NumPy."""

from skinterp.neural._deepsurv import DeepSurv
from skinterp.neural._discrete import NeuralDiscreteSurvival

__all__ = ["DeepSurv", "NeuralDiscreteSurvival"]
