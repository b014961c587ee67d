"""Write the files of a new format, which every later release must open. Run it once per format."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skinterp import (
    InterpolatedSurvival,
    RandomNonlinearProjection,
    RidgeCox,
    predict_survival_function,
    save,
    tabular_pipeline,
)
from skinterp.inspection import HorizonRisk
from skinterp.metrics import make_survival_scorer
from skinterp.model_selection import SurvivalKFold
from skinterp.persistence._archive import FORMAT_VERSION
from tests._cohorts import simulate
from tests._estimators import OWN

ROWS = pd.DataFrame({"age": [-1.0, 0.5, np.nan], "dose": [0.0, 1, 2], "site": ["a", "b", "a"]})


def predictions(model):
    if isinstance(model, HorizonRisk):
        return model.predict(ROWS).tolist()
    survival = predict_survival_function(model, ROWS, times=[0.5, 7, 30, 500])
    return np.column_stack([model.predict(ROWS), survival]).tolist()


def fitted_models():
    X, y = simulate(60)
    X = pd.DataFrame({"age": X[:, 0], "dose": X[:, 1], "site": np.where(X[:, 2] > 0, "a", "b")})
    models = {name: tabular_pipeline(clone(model)) for name, model in OWN.items()}
    projection = RandomNonlinearProjection(5, random_state=0)
    models["projection"] = tabular_pipeline(make_pipeline(projection, RidgeCox(1.0)))
    models["search"] = GridSearchCV(
        InterpolatedSurvival(tabular_pipeline(RidgeCox(1.0))),
        {"method": ["step_fwd", "pwe"], "n_anchors": [4]},
        scoring=make_survival_scorer("neg_integrated_brier"),
        cv=SurvivalKFold(2),
    )
    models = {name: model.fit(X, y) for name, model in models.items()}
    return models | {"horizon_risk": HorizonRisk(models["ridge_cox"], 10).fit(X, y)}


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    folder.mkdir()  # fails if the format has its files already
    models = fitted_models()
    for name, model in models.items():
        save(model, folder / f"{name}.skops")
    expected = {name: predictions(model) for name, model in models.items()}
    (folder / "predictions.json").write_text(json.dumps(expected) + "\n")
