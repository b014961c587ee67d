"""The names under which saved files know our classes.

A file refers to ``skinterp._stored.<name>``, never to the module that defines a class. So
this module and each name in it stay for good, wherever a class moves or however it is renamed.
"""

from skinterp.inspection import HorizonRisk
from skinterp.linear import KaplanMeier, RandomProjectionCox, RidgeCox
from skinterp.meta import InterpolatedSurvival
from skinterp.metrics._scorer import SurvivalScorer
from skinterp.model_selection import SurvivalKFold
from skinterp.neural import DeepSurv, NeuralDiscreteSurvival
from skinterp.preprocessing._projection import RandomNonlinearProjection
from skinterp.preprocessing._tabular import TablePreparer

__all__ = [
    "DeepSurv",
    "HorizonRisk",
    "InterpolatedSurvival",
    "KaplanMeier",
    "NeuralDiscreteSurvival",
    "RandomNonlinearProjection",
    "RandomProjectionCox",
    "RidgeCox",
    "SurvivalKFold",
    "SurvivalScorer",
    "TablePreparer",
]
