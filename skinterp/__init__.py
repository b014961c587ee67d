"""Survival curves per patient, for scikit-learn."""

from importlib import import_module
from typing import Any

from skinterp._data._version import __version__

# Each name is imported on first use, so that serving one model loads little else.
_HOMES = {
    "AalenJohansen": "nonparametric",
    "BootstrappedSurvival": "meta._bootstrapped",
    "CauseSpecific": "meta._cause_specific",
    "CumulativeHazards": "curves",
    "DeepSurv": "neural",
    "FineGray": "meta._fine_gray",
    "InterpolatedSurvival": "meta._interpolated",
    "KaplanMeier": "nonparametric",
    "LifelinesSurvival": "meta._lifelines",
    "NeuralDiscreteSurvival": "neural",
    "RandomNonlinearProjection": "preprocessing._projection",
    "RandomProjectionCox": "linear",
    "RecalibratedSurvival": "meta._recalibrated",
    "RidgeCox": "linear",
    "StackedSurvival": "meta._stacked",
    "StratifiedSurvival": "meta._stratified",
    "SurvivalCurves": "curves",
    "SurvivalForest": "forest",
    "compare": "comparison",
    "describe": "persistence",
    "load": "persistence",
    "make_target": "target",
    "predict_survival_function": "_wrappers",
    "save": "persistence",
    "tabular_pipeline": "preprocessing._tabular",
    "validate": "comparison",
}

__all__ = [*_HOMES, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"skinterp.{_HOMES[name]}"), name)
