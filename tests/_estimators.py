"""Every estimator of the package, small enough to be fitted many times."""

from importlib.util import find_spec

import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import (
    AalenJohansen,
    BootstrappedSurvival,
    CauseSpecific,
    ClassifierSurvival,
    DeepSurv,
    FineGray,
    InterpolatedSurvival,
    KaplanMeier,
    LassoCox,
    LifelinesSurvival,
    NeuralDiscreteSurvival,
    ParametricSurvival,
    RandomProjectionCox,
    RecalibratedSurvival,
    RidgeCox,
    StackedSurvival,
    StratifiedSurvival,
    SurvivalForest,
    TorchSurvival,
)

SMALL = {"hidden_layer_sizes": (8,), "n_estimators": 2, "max_epochs": 12, "random_state": 0}
needs_lifelines = pytest.mark.skipif(not find_spec("lifelines"), reason="needs lifelines")
needs_skorch = pytest.mark.skipif(not find_spec("skorch"), reason="needs skorch")

OWN = {
    "kaplan_meier": KaplanMeier(),
    "parametric": ParametricSurvival(),
    "aalen_johansen": AalenJohansen(),
    "ridge_cox": RidgeCox(),
    "cause_specific": CauseSpecific(RidgeCox(1.0)),
    "fine_gray": FineGray(RidgeCox(1.0)),
    "stratified": StratifiedSurvival(RidgeCox(1.0)),
    "recalibrated": RecalibratedSurvival(RidgeCox(1.0), cv=3),
    "bootstrapped": BootstrappedSurvival(RidgeCox(1.0), n_resamples=2, random_state=0),
    "lasso_cox": LassoCox([10, 1], cv=3),
    "projection_cox": RandomProjectionCox(30, cv=3, random_state=0),
    **{
        loss: NeuralDiscreteSurvival(loss, n_anchors=6, **SMALL)
        for loss in ("logistic_hazard", "mtlr", "deephit", "pc_hazard")
    },
    "classifier": ClassifierSurvival(
        make_pipeline(StandardScaler(), LogisticRegression()), n_anchors=6
    ),
    "boosted_classifier": ClassifierSurvival(n_anchors=6, random_state=0),
    **(
        {"torch": TorchSurvival(n_anchors=6, max_epochs=6, learning_rate=0.03, random_state=0)}
        if find_spec("skorch")
        else {}
    ),
    "deepsurv": DeepSurv(**SMALL),
    "forest": SurvivalForest(7, random_state=0),
    "stack": StackedSurvival(
        [("cox", CauseSpecific(RidgeCox(1.0))), ("forest", SurvivalForest(3))], cv=2, random_state=0
    ),
    "interpolated_cox": InterpolatedSurvival(RidgeCox(1.0), method="spline", n_anchors=5),
    "interpolated_network": InterpolatedSurvival(
        NeuralDiscreteSurvival(**SMALL), n_anchors=5, anchors="uniform"
    ),
}
WITH_LIFELINES = {**OWN, "lifelines": LifelinesSurvival(penalizer=0.01)}
FOREIGN = {
    "interpolated_sksurv_cox": InterpolatedSurvival(CoxPHSurvivalAnalysis(1.0), n_anchors=5),
    "interpolated_forest": InterpolatedSurvival(
        RandomSurvivalForest(5, min_samples_leaf=10), random_state=0
    ),
}


def each_of(estimators):
    """A fixture that gives a new copy of each estimator in turn."""
    params = [
        pytest.param(name, marks=needs_lifelines if name == "lifelines" else ())
        for name in estimators
    ]
    return pytest.fixture(params=params)(lambda request: clone(estimators[request.param]))
