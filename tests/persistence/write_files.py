"""Write the files of a new format, which every later release must open. Run it once per format.

With ``--oldest``, run under the lowest versions that setup.cfg allows, it writes a few of them
to a folder of their own.
"""

import argparse
import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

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
    NeuralDiscreteSurvival,
    ParametricSurvival,
    RandomNonlinearProjection,
    RandomProjectionCox,
    RecalibratedSurvival,
    RidgeCox,
    StackedSurvival,
    StratifiedSurvival,
    SurvivalForest,
    TorchSurvival,
    make_target,
    predict_survival_function,
    save,
    tabular_pipeline,
)
from skinterp.inspection import HorizonRisk
from skinterp.linear._spline_cox import SplineCox
from skinterp.metrics import make_survival_scorer
from skinterp.model_selection import SurvivalKFold
from skinterp.persistence._archive import FORMAT_VERSION
from skinterp.trees import BoostedHazards
from tests._cohorts import simulate

ROWS = pd.DataFrame({"age": [-1.0, 0.5, np.nan], "dose": [0.0, 1, 2], "site": ["a", "b", "a"]})
TIMES = [0.5, 7, 30]  # within follow-up
SMALL = {"hidden_layer_sizes": (8,), "n_estimators": 2, "max_epochs": 4, "random_state": 0}
OLDEST = ["spline_cox", "causes_network", "search"]


def predictions(model):
    if isinstance(model, HorizonRisk):
        return model.predict(ROWS).tolist()
    curves = predict_survival_function(model, ROWS)
    parts = [model.predict(ROWS), predict_survival_function(model, ROWS, times=TIMES)]
    parts += [curves.incidence(TIMES, cause) for cause in curves.causes]
    if hasattr(model, "predict_interval"):
        parts += model.predict_interval(ROWS, TIMES, level=0.5)
    return np.column_stack(parts).tolist()


def cohort(name, seed=0):
    """Return the training rows of a file; the first word of its name can add to the outcome."""
    X, y = simulate(60, seed)
    X = pd.DataFrame({"age": X[:, 0], "dose": X[:, 1], "site": np.where(X[:, 2] > 0, "a", "b")})
    X.loc[5, "age"] = np.nan
    if name.startswith("causes_"):
        y = make_target(y["time"], y["event"] * (1 + np.arange(60) % 2), causes={"a": 1, "b": 2})
    if name.startswith("entry_"):
        y = make_target(y["time"] + 1, y["event"], entry=y["time"] * (np.arange(60) % 3 == 0) / 2)
    return X, y


def models():
    cox, forest = RidgeCox(1.0), SurvivalForest(3, min_samples_leaf=8, random_state=0)
    network, raw_cox = NeuralDiscreteSurvival(n_anchors=6, **SMALL), tabular_pipeline(cox)
    members = [("cox", cox), ("splines", SplineCox()), ("boosting", BoostedHazards(random_state=0))]
    on_numbers = {
        "kaplan_meier": KaplanMeier(),
        "parametric": ParametricSurvival(n_knots=1, time_varying=["dose"]),
        "ridge_cox": RidgeCox(),
        "lasso_cox": LassoCox([10, 1], cv=3),
        "projection_cox": RandomProjectionCox(30, cv=3, random_state=0),
        "projection": make_pipeline(RandomNonlinearProjection(5, random_state=0), cox),
        **{
            loss: clone(network).set_params(loss=loss)
            for loss in ("logistic_hazard", "mtlr", "deephit", "pc_hazard")
        },
        "deepsurv": DeepSurv(**SMALL),
        "forest": forest,
        "classifier": ClassifierSurvival(n_anchors=4, random_state=0),
        **(
            {"torch": TorchSurvival(n_anchors=4, max_epochs=2, random_state=0)}
            if find_spec("skorch")
            else {}
        ),
        "stacked": StackedSurvival(members, cv=2, random_state=0),
        "interpolated_cox": InterpolatedSurvival(cox, method="spline", n_anchors=5),
        "interpolated_network": InterpolatedSurvival(network, method="kaplan_meier", n_anchors=5),
        "entry_cox": cox,
        "entry_network": network,
        "causes_aalen_johansen": AalenJohansen(),
        "causes_network": network,
        "causes_forest": forest,
    }
    each = {name: tabular_pipeline(model) for name, model in on_numbers.items()} | {
        "spline_cox": tabular_pipeline(cox, splines=True),
        "stratified": StratifiedSurvival(raw_cox, by="site"),
        "bootstrapped": BootstrappedSurvival(raw_cox, n_resamples=4, random_state=0),
        "recalibrated": RecalibratedSurvival(FrozenEstimator(clone(raw_cox).fit(*cohort("", 1)))),
        "causes_specific": CauseSpecific(raw_cox),
        "causes_fine_gray": FineGray(StratifiedSurvival(raw_cox, by="site"), cause="b"),
        "causes_recalibrated": RecalibratedSurvival(
            CauseSpecific(raw_cox), method="baseline", cv=2
        ),
        "causes_horizon_risk": HorizonRisk(CauseSpecific(raw_cox), 10, cause="b"),
        "search": GridSearchCV(
            InterpolatedSurvival(raw_cox),
            {"method": ["step_fwd", "pwe"], "n_anchors": [4]},
            scoring=make_survival_scorer("neg_integrated_brier"),
            cv=SurvivalKFold(2),
        ),
    }
    return {name: clone(model) for name, model in each.items()}


def write(folder, names=None):
    folder.mkdir()  # fails if the format has its files already
    expected = {}
    for name, model in models().items():
        if names is None or name in names:
            save(model.fit(*cohort(name)), folder / f"{name}.skops", description=name)
            expected[name] = predictions(model)
    (folder / "predictions.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--oldest", action="store_true")
    if parser.parse_args().oldest:
        write(Path(__file__).with_name(f"format_{FORMAT_VERSION}_oldest"), OLDEST)
    else:
        write(Path(__file__).with_name(f"format_{FORMAT_VERSION}"))
