import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import KFold, PredefinedSplit

from skinterp import (
    DeepSurv,
    KaplanMeier,
    RandomProjectionCox,
    RecalibratedSurvival,
    StackedSurvival,
    SurvivalForest,
    compare,
    make_target,
)
from skinterp.exceptions import DataError
from skinterp.metrics import concordance_index
from skinterp.model_selection import SurvivalKFold, cross_val_predict_survival

FOREST = SurvivalForest(10, random_state=0)


def folds(X, y, groups=None):
    fold = np.empty(len(y), dtype=int)
    for label, (_, test) in enumerate(SurvivalKFold().split(X, y, groups)):
        fold[test] = label
    return fold


def finds_copies(X, y):
    return not np.array_equal(folds(X, y), folds(np.arange(len(y)) + 0.5, y))


def are_whole(fold, person):
    return len(set(zip(fold, person, strict=True))) == len(set(person))


@pytest.fixture(scope="module")
def noise_twice():
    rng = np.random.default_rng(0)
    y = make_target(rng.exponential(size=300), rng.random(300) < 0.7)
    return np.tile(rng.normal(size=(300, 5)), (2, 1)), np.tile(y, 2)


@pytest.mark.parametrize("how", ["twice", "a tenth", "resample", "events"])
def test_copies_in_a_raw_table(gbsg2, how):
    X, y = gbsg2
    every = np.arange(len(y))
    rows = {
        "twice": np.tile(every, 2),
        "a tenth": np.append(every, every[::10]),
        "resample": np.random.default_rng(0).choice(every, len(y)),
        "events": np.append(every, every[y["cens"]]),
    }[how]
    assert not finds_copies(X, y)
    assert are_whole(folds(X.iloc[rows], y[rows]), rows)
    assert are_whole(folds(X.iloc[rows].assign(row=np.arange(len(rows))), y[rows]), rows)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_patient_listed_with_two_outcomes(cohort, form):
    X, y = cohort
    again = make_target(y["time"] + 1, y["event"])
    fold = folds(form(np.tile(X, (2, 1))), np.append(y, again))
    assert are_whole(fold, np.tile(np.arange(len(y)), 2))


@pytest.mark.parametrize("n", [40, 400, 4000])
@pytest.mark.parametrize("n_columns", [1, 3, 8])
@pytest.mark.parametrize("step", [0.001, 0.1, 2])
def test_equal_rows_are_natural_among_categories(n, n_columns, step):
    rng = np.random.default_rng(n)
    X = rng.integers(0, 3, (n, n_columns))
    time, end = rng.exponential(np.exp(1.5 * X[:, 0])), 5 + X[:, -1]
    assert not finds_copies(X, make_target(np.ceil(np.minimum(time, end) / step), time < end))


@pytest.mark.parametrize("cv", [3, KFold(3), KFold(3, shuffle=True, random_state=0)])
def test_noise_listed_twice_is_predicted_by_chance(noise_twice, cv):
    X, y = noise_twice
    survival = cross_val_predict_survival(FOREST, X, y, cv=cv, times=[1])
    assert concordance_index(y, -survival[:, 0]) == pytest.approx(0.5, abs=0.06)


def test_compare_counts_copies_as_one_patient(noise_twice):
    result = compare({"forest": FOREST}, *noise_twice, baselines=False, cv=3, random_state=0)
    assert result.scores.loc["forest", "concordance"] == pytest.approx(0.5, abs=0.06)
    assert are_whole(result.folds, np.arange(600) % 300)
    assert result.study["n_groups"] == 300


def test_a_wrapper_keeps_a_patient_with_two_outcomes_in_one_fold(noise_twice):
    X, y = noise_twice
    y = make_target(y["time"] * np.repeat([1, 1.01], 300), y["event"])
    assert RecalibratedSurvival(FOREST, cv=3).fit(X, y).slope_ < 0.3


@pytest.mark.parametrize(
    "model",
    [
        RandomProjectionCox(100, random_state=0),
        DeepSurv(n_estimators=1, max_epochs=3, random_state=0),
        StackedSurvival([("km", KaplanMeier()), ("forest", FOREST)], cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_inner_split_treats_such_patients_as_if_they_were_stated(noise_twice, model):
    X, y = noise_twice
    time, patient = (
        y["time"] * np.repeat([1, 1.01], 300),
        np.unique(X[:, 0], return_inverse=True)[1],
    )
    stated = model.fit(X, make_target(time, y["event"], group=patient)).predict(X)
    np.testing.assert_allclose(model.fit(X, make_target(time, y["event"])).predict(X), stated)


def test_copies_join_small_groups_and_are_refused_between_centres(noise_twice):
    X, y = noise_twice
    rows = np.arange(600)
    assert are_whole(folds(X, y, rows // 2), rows % 300 // 2)
    with pytest.raises(DataError, match="600 of 600 rows have copies in other groups"):
        folds(X, y, rows // 100)


def test_given_folds_that_part_copies_are_refused(noise_twice):
    with pytest.raises(DataError, match="copies of a row"):
        cross_val_predict_survival(FOREST, *noise_twice, cv=PredefinedSplit(np.arange(600) // 200))
