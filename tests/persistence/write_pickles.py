"""Pickle what a user of a release may have stored, with the answers that it gave there.

Run this file by its path from a checkout of that release, with the checkout on PYTHONPATH. Each
model that `save` takes is stored as a file too, as these have met a less tidy table.
"""

import json
import pickle
import tempfile
import warnings
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_LZMA, ZipFile

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skinterp
from skinterp import (
    InterpolatedSurvival,
    RandomNonlinearProjection,
    RidgeCox,
    SurvivalCurves,
    compare,
    predict_survival_function,
    save,
    tabular_pipeline,
)
from skinterp.comparison import Comparison
from skinterp.inspection import HorizonRisk
from skinterp.metrics import make_survival_scorer
from skinterp.model_selection import SurvivalKFold, cross_val_predict_survival
from tests._cohorts import simulate
from tests._estimators import FOREIGN, WITH_LIFELINES

LIBRARIES = ["numpy", "scipy", "pandas", "scikit-learn", "scikit-survival", "lifelines"]
TIMES = [0.5, 7, 30, 500]
X, Y = simulate(60)
RAW = pd.DataFrame(
    {
        "age": np.where(np.arange(60) % 9 == 2, np.nan, 60 + 10 * X[:, 0]),
        "treated": X[:, 1] > 0,
        "site": ["west", "isle", None, None, *np.where(X[4:, 2] > 0, "north", "south")],
        "grade": pd.Categorical(np.arange(60) % 3 + 1),
        "constant": 1.0,
        "empty": np.nan,
    }
)


def rows_of(name):
    return RAW if name.startswith("raw_") else X


def answers(name, stored):
    """Return what an object says, as one flat list of numbers."""
    rows = rows_of(name)[:6]
    if isinstance(stored, Comparison):
        parts = [stored.scores, stored.against().select_dtypes("number"), stored.horizon_risks]
    elif isinstance(stored, SurvivalCurves):
        curves = stored[:6]
        parts = [curves(TIMES), curves.restricted_mean(40), curves.median()]
        parts += [curves.conditional(2)(TIMES), curves.with_method("linear")(TIMES)]
        parts += [curves.to_frame(TIMES), curves.spread(TIMES) if curves.has_spread else []]
    elif isinstance(stored, HorizonRisk):
        parts = [stored.predict(rows)]
    elif hasattr(stored, "predict"):
        parts = [stored.predict(rows), predict_survival_function(stored, rows, times=TIMES)]
    elif hasattr(stored, "transform"):
        parts = [stored.transform(rows)]
    elif hasattr(stored, "split"):
        parts = [test for _, test in stored.split(X, Y)]
    elif name == "scorer":
        parts = [stored(RidgeCox(1.0).fit(X, Y), X, Y)]
    else:
        parts = [stored(TIMES)]
    return np.concatenate([np.ravel(np.asarray(part, dtype=float)) for part in parts]).tolist()


def fitted_models():
    models = WITH_LIFELINES | FOREIGN
    models["projection"] = RandomNonlinearProjection(5, random_state=0)
    models["search"] = GridSearchCV(
        InterpolatedSurvival(RidgeCox(1.0)),
        {"method": ["step_fwd", "pwe"], "n_anchors": [4]},
        scoring=make_survival_scorer("neg_integrated_brier"),
        cv=SurvivalKFold(2),
    )
    for name in ("ridge_cox", "logistic_hazard", "search", "lifelines"):
        models[f"raw_{name}"] = tabular_pipeline(models[name])
    models["raw_inside"] = InterpolatedSurvival(
        tabular_pipeline(make_pipeline(models["projection"], RidgeCox(1.0))), n_anchors=4
    )
    models = {name: clone(model).fit(rows_of(name), Y) for name, model in models.items()}
    frozen = InterpolatedSurvival(FrozenEstimator(models["raw_ridge_cox"]), n_anchors=4)
    models["raw_frozen"] = frozen.fit(RAW, Y)
    models["raw_horizon_risk"] = HorizonRisk(models["raw_ridge_cox"], 10).fit(RAW, Y)
    return models


def other_objects(models):
    curves = {
        f"curves_of_{name}": predict_survival_function(model, X[:6])
        for name, model in models.items()
        if name in WITH_LIFELINES | FOREIGN
    }
    cox = curves["curves_of_ridge_cox"]
    return curves | {
        "curves_by_hand": SurvivalCurves(
            [5, 40], [[0.9, 0.3]] * 6, method="pwe", extrapolation="exponential"
        ),
        "curves_conditional": curves["curves_of_interpolated_cox"].conditional(np.arange(6.0)),
        "curves_out_of_fold": cross_val_predict_survival(RidgeCox(1.0), X, Y, cv=2),
        "one_curve": cox[0],
        "cumulative_hazards": models["ridge_cox"].predict_cumulative_hazard_function(X[:6]),
        "folds": SurvivalKFold(3, shuffle=True, random_state=0),
        "scorer": make_survival_scorer("neg_integrated_brier"),
        "comparison": compare(
            {"cox": RidgeCox(1.0)}, X, Y, times=[5, 10, 20], cv=2, random_state=0, verbose=False
        ),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    models = fitted_models()
    stored = models | other_objects(models)
    target = Path(__file__).with_name(f"pickles_{skinterp.__version__}.zip")
    # Fails if the release has its pickles already.
    with ZipFile(target, "x", ZIP_LZMA) as archive, tempfile.TemporaryDirectory() as folder:
        for name, each in stored.items():
            archive.writestr(f"{name}.pickle", pickle.dumps(each))
            if name.startswith("raw_"):
                with suppress(ValueError):
                    save(each, Path(folder, name))
                    archive.write(Path(folder, name), f"{name}.skops")
        expected = {name: answers(name, each) for name, each in stored.items()}
        archive.writestr("answers.json", json.dumps(expected))
        archive.writestr("versions.json", json.dumps({name: version(name) for name in LIBRARIES}))
