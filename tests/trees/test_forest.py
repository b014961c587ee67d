import io
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import ExtraTreeRegressor

from skinterp import (
    AalenJohansen,
    KaplanMeier,
    RidgeCox,
    SurvivalForest,
    load,
    make_target,
    save,
)
from skinterp._checks import check_outcome
from skinterp._multiples._hazards import MOST_ANCHORS, BaselineHazard
from skinterp.datasets import make_competing_survival, make_nonlinear_survival
from skinterp.linear._spline_cox import SplineCox
from skinterp.trees import BoostedHazards
from skinterp.trees._trees import flatten, sum_by_leaf, sum_over_trees
from tests._cohorts import assert_valid_curves, simulate
from tests._estimators import each_of
from tests._reference import COLUMNS, table

TREES = {
    "forest": SurvivalForest(30, random_state=0),
    "boosting": BoostedHazards(100, random_state=0),
}
trees = each_of(TREES)
model = each_of(TREES | {"splines": SplineCox()})
X, Y = simulate()


def test_the_arrays_lead_rows_where_scikit_learn_does():
    rng = np.random.default_rng(0)
    rows, new = rng.normal(size=(2, 200, 4)).astype(np.float32)
    grown = [
        ExtraTreeRegressor(min_samples_leaf=size, random_state=0).fit(rows, rows[:, 0] * rows[:, 1])
        for size in (1, 7, 200)
    ]
    values = rng.normal(size=(200, 2))
    sums = np.concatenate([sum_by_leaf(tree.tree_, tree.apply(rows), values) for tree in grown])
    expected = sum((tree.apply(new)[:, None] == tree.apply(rows)) @ values for tree in grown)
    assert_allclose(sum_over_trees(flatten([t.tree_ for t in grown]), sums, new), expected)


def test_observed_and_expected_events_by_hand():
    # At risk: rows 0 to 2 at time 1; rows 1 and 2 at time 2, as row 3 enters after its events;
    # row 3 alone at time 4.
    y = make_target([1, 2, 2, 4], [1, 1, 0, 1], entry=[0, 0, 0, 2])
    observed, expected = BaselineHazard(check_outcome(y), np.ones(4)).tally(np.array([0, 1, 3]))
    assert_array_equal(observed[:, 0], [[1, 0], [0, 1], [0, 0], [0, 1]])
    assert_allclose(expected[:, 0], [[1 / 3, 0], [1 / 3, 1 / 2], [1 / 3, 1 / 2], [0, 1]])


@pytest.mark.parametrize("late", [False, True])
def test_without_a_split_it_is_the_aalen_johansen_estimate(late):
    rows = table("cohort")
    entry = rows["entry"] if late else None
    y = make_target(rows["time"], rows["cause"], causes=[1, 2], censored_value=0, entry=entry)
    fit = rows[COLUMNS], y, 1 + np.arange(len(y)) % 3
    forest = SurvivalForest(2, min_samples_leaf=10_000).fit(*fit)
    ours, theirs = (
        m.predict_survival_function(fit[0][:1]) for m in (forest, AalenJohansen().fit(*fit))
    )
    for cause in (1, 2):
        assert_allclose(ours.incidence([2, 5, 8], cause), theirs.incidence([2, 5, 8], cause))


def test_thinned_anchors_stay_on_the_kaplan_meier_curve():
    X, y = make_nonlinear_survival(3000, function="f3", random_state=0)
    forest = SurvivalForest(1, min_samples_leaf=3000).fit(X, y)
    assert 200 < len(forest.unique_times_) <= MOST_ANCHORS
    assert forest.unique_times_[-1] == y["time"].max()
    ours = forest.predict_survival_function(X[:1])
    assert_allclose(
        ours.values, KaplanMeier().fit(X, y).predict_survival_function(X[:1])(ours.times), atol=1e-3
    )


def test_a_curved_effect_is_recovered(model):
    X, y, risk = make_nonlinear_survival(2000, 2, return_risk=True, random_state=0)
    truth = np.exp(-1500 * np.exp(risk[1500:]) / 20000)

    def error(model):
        values = model.fit(X[:1500], y[:1500]).predict_survival_function(X[1500:], times=1500)
        return np.abs(values[:, 0] - truth).mean()

    assert error(model) < error(RidgeCox()) / 2


def test_curves_may_cross(trees):
    rng = np.random.default_rng(0)
    group = np.arange(3000) % 2
    time = rng.weibull(np.where(group, 3.0, 0.6))
    trees.fit(group[:, None], make_target(np.minimum(time, 2), time < 2))
    times = np.array([0.3, 1.5])
    truth = np.exp(-(times ** np.array([[0.6], [3.0]])))
    assert_allclose(trees.predict_survival_function([[0], [1]], times=times), truth, atol=0.07)


def test_the_incidences_of_causes_are_recovered(model):
    X, y, truth = make_competing_survival(2500, 3, times=[2, 5], random_state=0)
    curves = model.fit(X[:2000], y[:2000]).predict_survival_function(X[2000:])
    for cause, incidence in truth.items():
        error = np.abs(curves.incidence([2, 5], cause) - incidence[2000:]).mean()
        assert error < np.abs(incidence - incidence.mean(axis=0)).mean() / 2
    assert_allclose(curves([2, 5]) + sum(curves.incidence([2, 5], c) for c in truth), 1)


def test_late_entry_does_not_flatter_survival(model):
    rng = np.random.default_rng(0)
    group = np.arange(6000) % 2
    time, entry = rng.exponential(1 / (1 + group)), rng.uniform(-0.3, 1, 6000).clip(0)
    seen = time > entry
    model.fit(group[seen, None], make_target(time[seen], seen[seen], entry=entry[seen]))
    values = model.predict_survival_function([[0], [1]], times=0.7)
    assert_allclose(values[:, 0], np.exp([-0.7, -1.4]), atol=0.04)


def test_a_treatment_that_starts_late_gets_no_credit_for_the_wait(model):
    rng = np.random.default_rng(0)
    time, start = rng.exponential(size=(2, 1500))
    treated = np.flatnonzero(start < time)
    y = make_target(
        np.append(np.minimum(time, start), time[treated]),
        np.append(time <= start, np.ones(len(treated))),
        entry=np.append(np.zeros(1500), start[treated]),
        subject=np.append(np.arange(1500), treated),
    )
    model.fit((np.arange(len(y)) >= 1500)[:, None], y)
    assert_allclose(model.predict_survival_function([[0], [1]], times=1), np.exp(-1), atol=0.05)


def test_a_cause_without_events_has_no_incidence(model):
    y = make_target(Y["time"], Y["event"] * 1, causes=[1, 2], censored_value=0)
    curves = model.fit(X, y).predict_survival_function(X)
    assert curves.incidence([10, 80], cause=2).max() < 1e-15
    assert curves.incidence([80], cause=1).min() > 0


def test_events_at_time_zero_and_rows_far_outside(model):
    model.fit(X, make_target(Y["time"] - 1, Y["event"]))
    values = model.predict_survival_function([[0, 0, 0], [1e300, -1e300, 0]], times=[0, 5, 50])
    assert_valid_curves(values)
    assert values[0, 0] < 1


def test_threads_do_not_change_the_forest_and_a_seed_does():
    one, two, other = (
        SurvivalForest(8, n_jobs=n_jobs, random_state=seed).fit(X, Y).predict(X)
        for n_jobs, seed in [(1, 0), (2, 0), (1, 1)]
    )
    assert_array_equal(one, two)
    assert not np.allclose(one, other)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_estimators", 0),
        ("min_samples_leaf", 0.1),
        ("min_samples_leaf", "Auto"),
        ("max_features", 4),
        ("max_features", 1.5),
        ("max_features", "half"),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name}.*must be"):
        SurvivalForest(**{name: value}).fit(X, Y)


def test_save_and_load(model, tmp_path):
    save(model.fit(X, Y), tmp_path / "model.skops")
    assert_array_equal(load(tmp_path / "model.skops").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("array", "change", "fault"),
    [
        ("left", lambda old: 10**9, "do not form trees"),
        ("left", lambda old: 0, "do not form trees"),
        ("right", lambda old: -7, "do not form trees"),
        ("roots", lambda old: 1, "do not form trees"),
        ("feature", lambda old: 4, "names a column"),
        ("feature", lambda old: -2, "names a column"),
        ("feature", lambda old: (old + 1) % 3, "not those that were fitted"),
        ("threshold", lambda old: np.nan, "not a finite number"),
    ],
)
def test_a_file_with_an_altered_tree_is_refused(trees, tmp_path, array, change, fault):
    path = tmp_path / "model.skops"
    save(trees.set_params(n_estimators=3).fit(X, Y), path)
    whole = trees.trees_[array].copy()
    trees.trees_[array][0] = change(whole[0])
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            is_it = name.endswith(".npy") and np.array_equal(np.load(io.BytesIO(data)), whole)
            with archive.open(name, "w") as member:
                np.save(member, trees.trees_[array]) if is_it else member.write(data)
    with pytest.raises(ValueError, match=f"is damaged: .*{fault}"):
        load(path)
    with pytest.raises(ValueError, match=fault):
        pickle.loads(pickle.dumps(trees))


@pytest.mark.parametrize("attribute", ["leaves_", "unique_times_", "mean_"])
def test_arrays_that_do_not_fit_together_are_refused(trees, attribute):
    trees.set_params(n_estimators=3).fit(X, Y)
    setattr(trees, attribute, getattr(trees, attribute)[:-1])
    with pytest.raises(ValueError, match="is damaged"):
        pickle.loads(pickle.dumps(trees))
