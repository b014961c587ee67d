"""Pickle the estimators of a release, with the answers that they gave there.

Run this file by its path, with a checkout of that release on PYTHONPATH. Each model of a raw
table that `save` takes is stored as a file too, as these have met a less tidy table.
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
    BootstrappedSurvival,
    CauseSpecific,
    FineGray,
    InterpolatedSurvival,
    RandomNonlinearProjection,
    RecalibratedSurvival,
    RidgeCox,
    StackedSurvival,
    StratifiedSurvival,
    make_target,
    predict_survival_function,
    save,
    tabular_pipeline,
)
from skinterp.inspection import HorizonRisk
from skinterp.metrics import make_survival_scorer
from skinterp.model_selection import SurvivalKFold
from skinterp.persistence._archive import FORMAT_VERSION
from tests._cohorts import simulate
from tests._estimators import FOREIGN, WITH_LIFELINES

LIBRARIES = ["numpy", "scipy", "pandas", "scikit-learn", "scikit-survival", "lifelines"]
TIMES = [0.5, 7, 30]  # within the follow-up of every stratum
X, Y = simulate(60)
ROW = np.arange(60)
RAW = pd.DataFrame(
    {
        "age": np.where(ROW % 9 == 2, np.nan, 60 + 10 * X[:, 0]),
        "treated": X[:, 1] > 0,
        "site": ["west", "isle", None, None, *np.where(X[4:, 2] > 0, "north", "south")],
        "grade": pd.Categorical(ROW % 3 + 1),
        "constant": 1.0,
        "empty": np.nan,
    }
)
# Two common spellings of a level, a tick box, and a column of strata.
UNTIDY = RAW.assign(
    smoker=np.array(["Yes", "no", "yes", "no ", "no"])[ROW % 5],
    ticked=np.where(ROW % 4 == 1, 1.0, np.nan),
    centre=np.where(ROW % 2, "A", "B"),
)


def rows_of(name):
    """Return the table of a model; words in its name choose it, as they do the outcome."""
    return UNTIDY if "untidy" in name else RAW if "raw_" in name else X


def outcome_of(name):
    time, event = Y["time"], Y["event"]
    if "causes" in name:
        return make_target(time, event * (1 + ROW // 2 % 2), causes={"a": 1, "b": 2})
    return make_target(time + 1, event, entry=time * (ROW % 3 == 0) / 2) if "entry" in name else Y


def fit(name, model):
    weight = {"sample_weight": 0.5 + ROW % 3} if "weighted" in name else {}
    return model.fit(rows_of(name), outcome_of(name), **weight)


def answers(name, stored):
    """Return what an object says of six rows, by question."""
    rows = rows_of(name)[:6]
    if isinstance(stored, HorizonRisk):
        found = {"predict": stored.predict(rows)}
    elif hasattr(stored, "predict"):
        curves = predict_survival_function(stored, rows)
        found = {"predict": stored.predict(rows), "survival": curves(TIMES)}
        found |= {f"risk of {cause}": curves.incidence(TIMES, cause) for cause in curves.causes}
        found["restricted_mean"] = curves.restricted_mean(TIMES[-1])
        if isinstance(stored, BootstrappedSurvival):
            with suppress(ValueError):  # a new fit has too few events for its terms
                found["interval"] = stored.predict_interval(rows, TIMES, level=0.5)
    elif hasattr(stored, "transform"):
        found = {"transform": stored.transform(rows)}
    elif hasattr(stored, "split"):
        found = {"split": np.concatenate([test for _, test in stored.split(X, Y)])}
    else:
        found = {"score": stored(RidgeCox(1.0, ties="breslow").fit(X, Y), X, Y)}
    return {question: np.ravel(values).tolist() for question, values in found.items()}


def models():
    own, cox = WITH_LIFELINES | FOREIGN, RidgeCox(1.0)
    network, raw_cox = own["logistic_hazard"], tabular_pipeline(cox)
    projection = RandomNonlinearProjection(5, random_state=0)
    search = GridSearchCV(
        InterpolatedSurvival(cox),
        {"method": ["step_fwd", "pwe"], "n_anchors": [4]},
        scoring=make_survival_scorer("neg_integrated_brier"),
        cv=SurvivalKFold(2),
    )
    frozen = FrozenEstimator(
        clone(raw_cox).fit(RAW[::-1].reset_index(drop=True), simulate(60, 1)[1])
    )
    by_centre = StratifiedSurvival(raw_cox, by="centre")
    each = own | {"projection": projection, "search": search, "efron": RidgeCox(0, ties="efron")}
    each["default_stack"] = StackedSurvival(cv=2, random_state=0)
    for name in ("ridge_cox", "logistic_hazard", "search", "lifelines"):
        each[f"raw_{name}"] = tabular_pipeline(each[name])
    for name in ("ridge_cox", "projection_cox", "deepsurv", "forest", "interpolated_network"):
        each[f"untidy_{name}"] = tabular_pipeline(each[name])
    for name in ("aalen_johansen", "cause_specific", "fine_gray", "deephit", "forest", "stack"):
        each[f"causes_{name}"] = each[name]
    for name in ("kaplan_meier", "ridge_cox", "logistic_hazard", "deepsurv"):
        each[f"entry_{name}"] = each[f"weighted_{name}"] = each[name]
    for method in ("step_bwd", "kaplan_meier"):
        each[f"interpolated_{method}"] = InterpolatedSurvival(
            network, method=method, extrapolation="exponential"
        )
    return each | {
        "raw_inside": InterpolatedSurvival(
            tabular_pipeline(make_pipeline(projection, cox)), n_anchors=4
        ),
        "raw_frozen": InterpolatedSurvival(frozen, n_anchors=4),
        "raw_recalibrated": RecalibratedSurvival(frozen),
        "raw_horizon_risk": HorizonRisk(raw_cox, 10),
        "untidy_splines": tabular_pipeline(cox, splines=True),
        "untidy_stratified": by_centre,
        "untidy_stratified_search": StratifiedSurvival(
            GridSearchCV(raw_cox, {"model__alpha": [1, 10]}, cv=2), by="centre"
        ),
        "untidy_stratified_network": StratifiedSurvival(
            tabular_pipeline(own["deepsurv"]), by="centre"
        ),
        "untidy_interpolated_strata": InterpolatedSurvival(by_centre, n_anchors=4),
        "untidy_bootstrapped": BootstrappedSurvival(
            tabular_pipeline(RidgeCox()), n_resamples=3, random_state=0
        ),
        "untidy_causes_strata": CauseSpecific(by_centre),
        "untidy_causes_fine_gray": FineGray(by_centre, cause="b"),
        "untidy_causes_recalibrated": RecalibratedSurvival(
            CauseSpecific(raw_cox), method="baseline", cv=2
        ),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    stored = {name: fit(name, clone(model)) for name, model in models().items()}
    stored["folds"] = SurvivalKFold(3, shuffle=True, random_state=0)
    stored["scorer"] = make_survival_scorer("neg_integrated_brier")
    target = Path(__file__).with_name(f"pickles_{skinterp.__version__}_format_{FORMAT_VERSION}.zip")
    # Fails if the release has its pickles already.
    with ZipFile(target, "x", ZIP_LZMA) as archive, tempfile.TemporaryDirectory() as folder:
        for name, each in stored.items():
            archive.writestr(f"{name}.pickle", pickle.dumps(each))
            if rows_of(name) is not X:
                with suppress(ValueError):
                    save(each, Path(folder, name))
                    archive.write(Path(folder, name), f"{name}.skops")
        expected = {name: answers(name, each) for name, each in stored.items()}
        archive.writestr("answers.json", json.dumps(expected))
        archive.writestr("versions.json", json.dumps({name: version(name) for name in LIBRARIES}))
