"""Survival curves per patient, for scikit-learn."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

# Importing scikit-survival gives Pipeline the two curve methods, in the importing process
# only. Every worker that unpickles one of our estimators passes through here.
import sksurv  # noqa: F401

from skinterp import _old_modules  # noqa: F401
from skinterp._utils._version import __version__

if TYPE_CHECKING:
    from skinterp._landmarks import landmark_features as landmark_features
    from skinterp._landmarks import make_landmarks as make_landmarks
    from skinterp._nesting import predict_survival_function as predict_survival_function
    from skinterp.adapters._classifier import ClassifierSurvival as ClassifierSurvival
    from skinterp.adapters._lifelines import LifelinesSurvival as LifelinesSurvival
    from skinterp.adapters._torch import TorchSurvival as TorchSurvival
    from skinterp.comparison import compare as compare
    from skinterp.comparison import validate as validate
    from skinterp.curves import CumulativeHazards as CumulativeHazards
    from skinterp.curves import SurvivalCurves as SurvivalCurves
    from skinterp.linear import LassoCox as LassoCox
    from skinterp.linear import RandomProjectionCox as RandomProjectionCox
    from skinterp.linear import RidgeCox as RidgeCox
    from skinterp.meta._bootstrapped import BootstrappedSurvival as BootstrappedSurvival
    from skinterp.meta._cause_specific import CauseSpecific as CauseSpecific
    from skinterp.meta._fine_gray import FineGray as FineGray
    from skinterp.meta._interpolated import InterpolatedSurvival as InterpolatedSurvival
    from skinterp.meta._pipeline import tabular_pipeline as tabular_pipeline
    from skinterp.meta._recalibrated import RecalibratedSurvival as RecalibratedSurvival
    from skinterp.meta._stacked import StackedSurvival as StackedSurvival
    from skinterp.meta._stratified import StratifiedSurvival as StratifiedSurvival
    from skinterp.neural import DeepSurv as DeepSurv
    from skinterp.neural import NeuralDiscreteSurvival as NeuralDiscreteSurvival
    from skinterp.nonparametric import AalenJohansen as AalenJohansen
    from skinterp.nonparametric import KaplanMeier as KaplanMeier
    from skinterp.parametric import ParametricSurvival as ParametricSurvival
    from skinterp.persistence import describe as describe
    from skinterp.persistence import load as load
    from skinterp.persistence import save as save
    from skinterp.preprocessing import RandomNonlinearProjection as RandomNonlinearProjection
    from skinterp.target import make_target as make_target
    from skinterp.trees import SurvivalForest as SurvivalForest

# Each name is imported on first use, so that serving one model loads little else.
_HOMES = {
    "AalenJohansen": "nonparametric",
    "BootstrappedSurvival": "meta._bootstrapped",
    "CauseSpecific": "meta._cause_specific",
    "ClassifierSurvival": "adapters._classifier",
    "CumulativeHazards": "curves",
    "DeepSurv": "neural",
    "FineGray": "meta._fine_gray",
    "InterpolatedSurvival": "meta._interpolated",
    "KaplanMeier": "nonparametric",
    "ParametricSurvival": "parametric",
    "LassoCox": "linear",
    "LifelinesSurvival": "adapters._lifelines",
    "NeuralDiscreteSurvival": "neural",
    "RandomNonlinearProjection": "preprocessing",
    "RandomProjectionCox": "linear",
    "RecalibratedSurvival": "meta._recalibrated",
    "RidgeCox": "linear",
    "StackedSurvival": "meta._stacked",
    "StratifiedSurvival": "meta._stratified",
    "SurvivalCurves": "curves",
    "SurvivalForest": "trees",
    "TorchSurvival": "adapters._torch",
    "compare": "comparison",
    "describe": "persistence",
    "landmark_features": "_landmarks",
    "load": "persistence",
    "make_landmarks": "_landmarks",
    "make_target": "target",
    "predict_survival_function": "_nesting",
    "save": "persistence",
    "tabular_pipeline": "meta._pipeline",
    "validate": "comparison",
}

__all__ = [*_HOMES, "__version__"]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"skinterp.{_HOMES[name]}"), name)
    if name.isidentifier() and find_spec(f"skinterp.{name}"):
        return import_module(f"skinterp.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
