"""Whole studies on a raw frame: the fields of an outcome and the wrappers, used together."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

from skinterp import (
    BootstrappedSurvival,
    CauseSpecific,
    FineGray,
    InterpolatedSurvival,
    NeuralDiscreteSurvival,
    RecalibratedSurvival,
    RidgeCox,
    StratifiedSurvival,
    compare,
    load,
    make_target,
    predict_survival_function,
    save,
    tabular_pipeline,
    validate,
)
from skinterp.exceptions import LeakageWarning
from skinterp.model_selection import SurvivalKFold, optimism
from tests._estimators import SMALL

CAUSES = ["relapse", "death", "transplant"]
LEVEL = {"north": 1.0, "south": 2.0}


def rates(table):
    """The constant hazard of each cause; the hospital scales that of relapse."""
    score = table["marker"].fillna(0) + 0.6 * (table["stage"] == "III")
    relapse = 0.1 * table["hospital"].map(LEVEL) * np.exp(score)
    return np.column_stack([relapse, 0.06 * np.exp(0.4 * (table["sex"] == "m")), 0 * score + 0.02])


def true_relapse(table, time):
    total = rates(table).sum(axis=1)
    return rates(table)[:, 0] / total * -np.expm1(-total * time)


def cohort(n_rows, seed, late=False):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "marker": np.where(rng.random(n_rows) < 0.05, np.nan, rng.normal(size=n_rows)),
            "stage": rng.choice(["I", "II", "III"], n_rows),
            "sex": rng.choice(["f", "m"], n_rows),
            "hospital": rng.choice(list(LEVEL), n_rows),
        }
    )
    times = np.column_stack([rng.exponential(1 / rates(X)), rng.uniform(3, 15, n_rows)])
    years, status = times.min(axis=1), np.array([*CAUSES, "alive"])[times.argmin(axis=1)]
    entry = rng.uniform(-1, 3, n_rows).clip(0)
    seen = years > entry if late else np.ones(n_rows, dtype=bool)
    y = make_target(
        years[seen],
        status[seen],
        causes=CAUSES,
        censored_value="alive",
        entry=entry[seen] if late else None,
    )
    return X[seen], y


def reopened(model, folder):
    save(model, folder / "model.skops")
    return load(folder / "model.skops")


def relapse(model, X):
    return predict_survival_function(model, X).incidence([1, 5], cause="relapse")


def test_three_causes_from_search_to_update(tmp_path):
    (X, y), (X_other, y_other) = cohort(400, 0), cohort(600, 1)
    network = NeuralDiscreteSurvival(**SMALL | {"max_epochs": 40})
    model = InterpolatedSurvival(tabular_pipeline(network), random_state=0)
    grid = {"method": ["linear", "kaplan_meier"], "n_anchors": [5, 20]}
    search = GridSearchCV(model, grid, n_jobs=2).fit(X, y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert predict_survival_function(search, X_other).causes == tuple(CAUSES)
    truth = true_relapse(X_other, 5)
    assert np.abs(relapse(search, X_other)[:, 1] - truth).mean() < 0.1
    assert_array_equal(relapse(reopened(search, tmp_path), X_other), relapse(search, X_other))

    result = validate({"ours": search, "published score": truth}, X_other, y_other, horizon=5)
    assert {"north", "south", "pooled"} <= set(result.by(X_other["hospital"]).reset_index().stack())
    result.to_html(tmp_path / "validation.html")
    assert "published score" in (tmp_path / "validation.html").read_text(encoding="utf-8")

    updated = RecalibratedSurvival(FrozenEstimator(search)).fit(X_other, y_other)
    assert list(updated.slope_) == CAUSES
    assert relapse(updated, X_other)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.03)
    assert_array_equal(relapse(reopened(updated, tmp_path), X_other), relapse(updated, X_other))


@pytest.mark.filterwarnings("ignore:y holds no event of the cause")
def test_a_cause_that_most_folds_lack_fails_none():
    X, y = cohort(200, 0)
    later = np.flatnonzero(y["cause:transplant"])[1:]
    y["event"][later] = y["cause:transplant"][later] = False
    for inner in (CauseSpecific(RidgeCox(1)), NeuralDiscreteSurvival(**SMALL)):
        model = InterpolatedSurvival(tabular_pipeline(inner))
        search = GridSearchCV(model, {"n_anchors": [5]}, cv=SurvivalKFold(3), error_score="raise")
        assert np.isfinite(search.fit(X, y).best_score_)
        assert predict_survival_function(search, X).causes == tuple(CAUSES)


def test_entry_causes_and_strata_together(tmp_path):
    (X, y), new = cohort(2500, 0, late=True), cohort(300, 1)[0]
    stratified = StratifiedSurvival(tabular_pipeline(RidgeCox(1)), by="hospital")
    model = InterpolatedSurvival(CauseSpecific(stratified), n_anchors=10)
    grid = {
        "method": ["pwe", "kaplan_meier"],
        "estimator__estimator__estimator__model__alpha": [1, 1e6],
    }
    search = GridSearchCV(model, grid, cv=SurvivalKFold(2)).fit(X, y)
    assert search.best_params_["estimator__estimator__estimator__model__alpha"] == 1
    assert np.abs(relapse(search, new)[:, 1] - true_relapse(new, 5)).mean() < 0.03
    assert_array_equal(relapse(reopened(search, tmp_path), new), relapse(search, new))

    result = compare({"ours": model}, X, y, cv=2, horizon=3, random_state=0, verbose=False)
    brier = result.scores["ibs"]
    assert brier["ours"] < 0.9 * brier["Aalen-Johansen"]


def cox():
    return tabular_pipeline(RidgeCox(1))


def by_hospital(model):
    return StratifiedSurvival(model, by="hospital")


def resampled(model):
    return BootstrappedSurvival(model, n_resamples=3, random_state=0)


NESTINGS = {
    "recalibrated causes": RecalibratedSurvival(CauseSpecific(cox()), cv=2),
    "causes of recalibrated": CauseSpecific(RecalibratedSurvival(cox(), cv=2)),
    "recalibrated Fine-Gray": RecalibratedSurvival(FineGray(cox()), cv=2),
    "interpolated recalibrated": InterpolatedSurvival(
        RecalibratedSurvival(CauseSpecific(cox()), cv=2), n_anchors=8
    ),
    "bootstrapped strata": resampled(CauseSpecific(by_hospital(cox()))),
    "bootstrapped Fine-Gray strata": resampled(FineGray(by_hospital(cox()))),
    "bootstrapped inside a pipeline": tabular_pipeline(resampled(CauseSpecific(RidgeCox(1)))),
    "bootstrapped search": resampled(
        GridSearchCV(InterpolatedSurvival(CauseSpecific(cox())), {"n_anchors": [4, 8]}, cv=2)
    ),
}


@pytest.mark.parametrize("name", NESTINGS)
def test_wrappers_nest(name, tmp_path):
    (X, y), new = cohort(600, 0), cohort(200, 1)[0]
    model = NESTINGS[name].fit(X, y)
    found = relapse(model, new)
    assert np.abs(found[:, 1] - true_relapse(new, 5)).mean() < 0.09
    assert_array_equal(relapse(reopened(model, tmp_path), new), found)


def test_resampling_judges_the_cause_that_is_asked_for():
    X, y = cohort(400, 0)
    model = CauseSpecific(cox())
    tables = {
        cause: optimism(model, X, y, horizon=5, cause=cause, n_resamples=2, random_state=0)
        for cause in ("relapse", "death")
    }
    for cause, table in tables.items():
        with pytest.warns(LeakageWarning, match="training rows"):
            seen = validate(model.fit(X, y), X, y, horizon=5, cause=cause).at_horizon
        brier = seen.xs("brier", level="metric")["estimate"].iloc[0]
        assert_allclose(table.loc["brier", "apparent"], brier)
