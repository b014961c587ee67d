"""Survival curves per patient, for scikit-learn."""

from skinterp._unwrap import predict_survival_function
from skinterp._version import __version__
from skinterp.comparison import compare
from skinterp.curves import CumulativeHazards, SurvivalCurves
from skinterp.linear import KaplanMeier, RandomProjectionCox, RidgeCox
from skinterp.meta import InterpolatedSurvival, LifelinesSurvival
from skinterp.neural import DeepSurv, NeuralDiscreteSurvival
from skinterp.persistence import load, save
from skinterp.preprocessing._projection import RandomNonlinearProjection
from skinterp.preprocessing._tabular import tabular_pipeline
from skinterp.target import make_target

__all__ = [
    "CumulativeHazards",
    "DeepSurv",
    "InterpolatedSurvival",
    "KaplanMeier",
    "LifelinesSurvival",
    "NeuralDiscreteSurvival",
    "RandomNonlinearProjection",
    "RandomProjectionCox",
    "RidgeCox",
    "SurvivalCurves",
    "__version__",
    "compare",
    "load",
    "make_target",
    "predict_survival_function",
    "save",
    "tabular_pipeline",
]
