"""The names under which saved files and pickles know our classes.

A file refers to ``skinterp._stored.<name>``, never to the module that defines a class. So
this module and each name in it stay for good, wherever a class moves or however it is renamed.
A class is imported when a file asks for it.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "AalenJohansen": "nonparametric._aalen_johansen",
    "BoostedHazards": "trees._boosting",
    "BootstrappedSurvival": "meta._bootstrapped",
    "CauseSpecific": "meta._cause_specific",
    "ClassifierSurvival": "adapters._classifier",
    "DeepSurv": "neural._deepsurv",
    "FineGray": "meta._fine_gray",
    "HistogramBoosting": "trees._histogram",
    "HorizonRisk": "inspection._horizon_risk",
    "InterpolatedSurvival": "meta._interpolated",
    "KaplanMeier": "nonparametric._kaplan_meier",
    "LassoCox": "linear._lasso_cox",
    "LifelinesSurvival": "adapters._lifelines",
    "NeuralDiscreteSurvival": "neural._discrete",
    "ParametricSurvival": "parametric._parametric",
    "RandomNonlinearProjection": "preprocessing._projection",
    "RandomProjectionCox": "linear._projection_cox",
    "RecalibratedSurvival": "meta._recalibrated",
    "SplineCox": "linear._spline_cox",
    "RidgeCox": "linear._ridge_cox",
    "StackedSurvival": "meta._stacked",
    "StratifiedSurvival": "meta._stratified",
    "SurvivalForest": "trees._forest",
    "SurvivalKFold": "model_selection._split",
    "SurvivalScorer": "metrics._scorer",
    "TablePreparer": "preprocessing._tabular",
    "TabularPipeline": "meta._pipeline",
    "TorchSurvival": "adapters._torch",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"skinterp.{_HOMES[name]}"), name)


def blank(name: str) -> Any:
    """Return an instance that awaits its stored state."""
    return object.__new__(__getattr__(name))
