"""Late entry and (start, stop] rows in the Cox models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold
from sksurv.datasets import load_flchain

from skinterp import (
    CauseSpecific,
    FineGray,
    KaplanMeier,
    RandomProjectionCox,
    RidgeCox,
    StratifiedSurvival,
    make_target,
)
from skinterp.exceptions import DataError
from skinterp.metrics import concordance_index
from skinterp.model_selection import SurvivalKFold
from tests._reference import COLUMNS, EXPECTED, TIMES, design, table

MODELS = [
    RidgeCox(0, ties="efron"),
    RidgeCox(),
    RandomProjectionCox(80, ties="efron", random_state=0),
]


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("name", [name for name in EXPECTED["cox"] if "strata" not in name])
def test_coefficients_and_curves_match_r(name, ties):
    expected, model = EXPECTED["cox"][name][ties], RidgeCox(0, ties=ties).fit(*design(name))
    survival = model.predict_survival_function(table("new")[COLUMNS], times=TIMES)
    assert_allclose(model.coef_, expected["coef"], atol=1e-8)
    assert_allclose(model.log_likelihood_, expected["loglik"][1], rtol=1e-10)
    assert_allclose(survival, expected["survival"], atol=1e-8)


def test_a_small_cohort_with_entries_at_event_times():
    X = np.array([[1], [0], [0], [1], [1], [0], [0], [1]])
    time, event = [2, 5, 7, 3, 6, 8, 6.5, 9], [1, 1, 0, 1, 1, 0, 1, 0]
    y = make_target(time, event, entry=[0, 0, 0, 1, 2, 3, 4, 4])
    model = RidgeCox(0).fit(X, y)
    hazard = model.predict_cumulative_hazard_function([[0]], times=[2, 3, 5])
    assert_allclose(model.coef_, [0.8606232], atol=1e-7)
    assert_allclose(hazard, [[0.1486046, 0.2972092, 0.4117663]], atol=1e-7)
    assert model.score(X, y) == pytest.approx(11 / 18)


def test_the_stanford_heart_transplants_match_r():
    rows = pytest.importorskip("lifelines.datasets").load_stanford_heart_transplants()
    y = make_target(rows["stop"], rows["event"], entry=rows["start"], subject=rows["id"])
    model = RidgeCox(0, ties="efron").fit(rows[["age", "year", "surgery", "transplant"]], y)
    assert_allclose(model.coef_, [0.0271666, -0.1463463, -0.6372099, -0.0102508], atol=1e-7)


def test_flchain_on_the_age_scale_matches_r():
    rows, follow_up = load_flchain()
    rows, follow_up = rows[follow_up["futime"] > 0], follow_up[follow_up["futime"] > 0]
    X = np.column_stack([rows["sex"] == "M", np.log(rows["kappa"] + rows["lambda"])])
    age = rows["age"].to_numpy()
    y = make_target(age + follow_up["futime"] / 365.25, follow_up["death"], entry=age)
    cox = RidgeCox(0, ties="efron").fit(X, y)
    assert_allclose(np.exp(cox.coef_), [1.3692, 2.4926], atol=5e-5)
    for model, expected in [
        (cox, [0.8613, 0.6811, 0.3602]),
        (KaplanMeier().fit(X, y), [0.8389, 0.6185, 0.2548]),
    ]:
        found = model.predict_survival_function([[0, 1]], times=[70, 80, 90])
        assert_allclose(found, [expected], atol=5e-5)


def split_rows(X, y, weight, seed=0):
    """Cut each row in two: half of them anywhere, and the others at a time with events."""
    rng = np.random.default_rng(seed)
    entry, time = y["entry"], y["time"]
    cut = entry + rng.uniform(0.05, 0.95, len(y)) * (time - entry)
    cut = np.where((np.arange(len(y)) % 2 == 0) & (np.floor(cut) > entry), np.floor(cut), cut)
    subject = y["subject"] if "subject" in y.dtype.names else np.arange(len(y))
    causes = [1, 2] if "cause:2" in y.dtype.names else None
    code = y["cause:1"] + 2 * y["cause:2"] if causes else y["event"]
    halves = make_target(
        np.append(cut, time),
        np.append(np.zeros_like(code), code),
        causes=causes,
        entry=np.append(entry, cut),
        subject=np.tile(subject, 2),
    )
    return pd.concat([X, X], ignore_index=True), halves, np.tile(weight, 2)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("name", ["entry_weighted", "intervals_weighted"])
def test_splitting_rows_changes_no_fit(name, model):
    X, y, weight = design(name)
    whole, halves = clone(model).fit(X, y, weight), clone(model).fit(*split_rows(X, y, weight))
    assert halves.alpha_ == pytest.approx(whole.alpha_)
    assert_allclose(halves.predict(X), whole.predict(X), atol=1e-5)
    curves = (fit.predict_survival_function(X, times=TIMES) for fit in (halves, whole))
    assert_allclose(*curves, atol=1e-5)


@pytest.mark.parametrize("wrap", [FineGray, CauseSpecific])
@pytest.mark.parametrize("model", MODELS[:2], ids=repr)
def test_splitting_rows_changes_no_fit_with_strata_and_causes(model, wrap):
    X, y, weight = design("entry_strata_weighted", causes=True)
    model = wrap(StratifiedSurvival(model, by="stratum"))
    fits = (clone(model).fit(*rows) for rows in ((X, y, weight), split_rows(X, y, weight)))
    assert_allclose(*(fit.predict_survival_function(X).incidence(TIMES) for fit in fits), atol=1e-5)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_entry_at_zero_is_no_entry(model):
    X, y, weight = design("weighted")
    entered = make_target(y["time"], y["event"], entry=np.zeros(len(y)))
    curves = (clone(model).fit(X, v, weight).predict_survival_function(X) for v in (y, entered))
    assert_allclose(*(c(TIMES) for c in curves), atol=1e-12)


def test_a_column_that_only_tells_the_time_gets_no_effect():
    X, y, _ = design("plain")
    late = y["time"] > 10
    rows = np.append(np.arange(len(y)), np.flatnonzero(late))
    second = np.arange(len(rows)) >= len(y)
    time = np.where(second, y["time"][rows], y["time"][rows].clip(max=10))
    event = y["event"][rows] & (second | ~late[rows])
    halves = make_target(time, event, entry=10 * second, subject=rows)
    model = RidgeCox(0).fit(X.iloc[rows].assign(period=second), halves)
    assert_allclose(model.coef_, [*RidgeCox(0).fit(X, y).coef_, 0], atol=1e-8)


def test_the_search_does_not_reward_memorising_a_subject():
    rng = np.random.default_rng(0)
    X, time = rng.normal(size=(80, 60)), rng.exponential(size=80)
    edges = time[:, None] * np.linspace(0, 1, 6)
    rows, last = np.repeat(np.arange(80), 5), np.tile(np.arange(5) == 4, 80)
    y = make_target(edges[:, 1:].ravel(), last, entry=edges[:, :-1].ravel(), subject=rows)
    for cv in 10, SurvivalKFold(4), GroupKFold(4):
        assert RidgeCox(cv=cv).fit(X[rows], y).predict(X).std() < 0.3
    with pytest.raises(ValueError, match=r"^cv trains .* the same subject.*SurvivalKFold"):
        RidgeCox(cv=KFold(3, shuffle=True, random_state=0)).fit(X[rows], y)


def truncated(n_rows, rng):
    """A population of which a third has the event before it could be enrolled."""
    X = rng.normal(size=(n_rows, 3))
    rate = np.exp(X @ [0.6, -0.4, 0])
    time, entry = (
        rng.exponential(1 / rate),
        rng.uniform(0, 1.1, n_rows) * (rng.random(n_rows) < 0.8),
    )
    end, seen = entry + rng.uniform(0.5, 3, n_rows), time > entry
    return X[seen], np.minimum(time, end)[seen], (time <= end)[seen], entry[seen], rate[seen]


@pytest.mark.parametrize("model", [RidgeCox(), RandomProjectionCox(100, random_state=0)], ids=repr)
def test_entry_removes_the_bias_of_truncation(model):
    X, time, event, entry, rate = truncated(3000, np.random.default_rng(0))
    assert 0.3 < 1 - len(X) / 3000 < 0.37
    times = np.linspace(0.1, 2, 20)

    def error(y):
        survival = clone(model).fit(X, y).predict_survival_function(X, times=times)
        return np.abs(survival - np.exp(-np.outer(rate, times))).mean()

    assert error(make_target(time, event, entry=entry)) < 0.035
    assert error(make_target(time, event)) > 0.1


def test_score_pairs_a_row_with_those_at_risk():
    X, y, _ = design("intervals")
    model = RidgeCox(0).fit(X, y)
    without = concordance_index(make_target(y["time"], y["event"]), model.predict(X))
    assert model.score(X, y) == concordance_index(y, model.predict(X)) != without


def early_entrants(n_early, n_late):
    """One of the early entrants has its event at 1, and the others enter at 2."""
    rng = np.random.default_rng(0)
    time = np.append(1, 2 + rng.exponential(size=n_early + n_late - 1))
    entry = np.repeat([0, 2], [n_early, n_late])
    return rng.normal(size=(len(time), 1)), make_target(time, time < 4, entry=entry)


@pytest.mark.parametrize(("n_early", "n_late"), [(1, 6), (2, 60)])
def test_a_jump_on_a_tiny_risk_set_is_refused_and_the_remedies_agree(n_early, n_late):
    X, y = early_entrants(n_early, n_late)
    curves = RidgeCox(1e9).fit(X, y).predict_survival_function(X)
    with pytest.raises(DataError, match="conditional"):
        curves([2.5])
    later = make_target(y["time"][1:], y["event"][1:], entry=np.maximum(y["entry"][1:], 1))
    expected = RidgeCox(1e9).fit(X[1:], later).predict_survival_function(X, times=[2.5, 3])
    assert_allclose(curves.conditional(1)([2.5, 3]), expected, atol=1e-6)


def test_a_risk_set_is_tiny_only_beside_later_ones_of_its_stratum():
    def read(*parts):
        X = np.vstack([np.insert(X, 0, s, axis=1) for s, (X, _) in enumerate(parts)])
        y = np.concatenate([y for _, y in parts])
        return StratifiedSurvival(RidgeCox(1), by=0).fit(X, y).predict_survival_function(X)([2.5])

    assert read(early_entrants(9, 60), early_entrants(2, 6)).min() > 0
    with pytest.raises(DataError, match="conditional"):
        read(early_entrants(9, 60), early_entrants(1, 60))
