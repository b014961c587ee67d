import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.svm import FastSurvivalSVM

from skinterp import (
    AalenJohansen,
    CauseSpecific,
    FineGray,
    InterpolatedSurvival,
    KaplanMeier,
    RidgeCox,
    StackedSurvival,
    SurvivalForest,
    load,
    make_target,
    save,
    tabular_pipeline,
)
from skinterp.datasets import make_competing_survival, make_nonlinear_survival
from skinterp.exceptions import DataError, DataQualityWarning, ModelFailedWarning
from skinterp.meta import _stack_weights
from skinterp.metrics import brier_score
from skinterp.model_selection import SurvivalKFold, cross_val_predict_survival
from tests._cohorts import assert_valid_curves, simulate

X, Y = simulate()
TIMES = [0, 3.5, 20, 60]
COX, FOREST = RidgeCox(1.0), SurvivalForest(10, random_state=0)
PAIR = [("cox", COX), ("forest", FOREST)]


class Fussy(RidgeCox):
    """Fails unless it is given the first `cv` rows of X."""

    def fit(self, rows, y, sample_weight=None):
        if not np.isin(X[: self.cv, 0], rows[:, 0]).all():
            raise ArithmeticError("a row is missing")
        return super().fit(rows, y, sample_weight)


@pytest.mark.parametrize(("weights", "share"), [("equal", 0.5), ([3, 1], 0.75), ([0, 2], 0)])
def test_the_curve_is_the_weighted_mean_at_every_time(weights, share):
    members = [("cox", InterpolatedSurvival(COX, n_anchors=3)), ("theirs", CoxPHSurvivalAnalysis())]
    stack = StackedSurvival(members, weights=weights).fit(X, Y)
    ours = clone(members[0][1]).fit(X, Y).predict_survival_function(X, times=[3.5, 20])
    theirs = [curve([3.5, 20]) for curve in members[1][1].fit(X, Y).predict_survival_function(X)]
    assert_allclose(stack.weights_, [share, 1 - share])
    expected = share * ours + (1 - share) * np.array(theirs)
    assert_allclose(stack.predict_survival_function(X, times=[3.5, 20]), expected)


@pytest.mark.parametrize("field", ["none", "weights", "causes", "entry"])
def test_the_weights_minimise_the_public_brier_score(field, monkeypatch):
    X, y = make_competing_survival(300, 3, random_state=0)
    if field != "causes":
        entry = y["time"] * np.random.default_rng(0).uniform(-1, 0.5, 300).clip(0)
        y = make_target(y["time"], y["event"], entry=entry if field == "entry" else None)
    weight = 1.0 + 4 * (X[:, 0] > 0) if field == "weights" else None
    members = [("cox", CauseSpecific(COX)), ("forest", SurvivalForest(3, min_samples_leaf=3))]
    monkeypatch.setattr(_stack_weights, "_SHRINKAGE", 1e-9)
    monkeypatch.setattr(_stack_weights, "_scored_times", lambda *_: np.array([1.0, 3.0]))
    stack = StackedSurvival(members, cv=SurvivalKFold(3), random_state=0).fit(X, y, weight)

    held_out = [
        cross_val_predict_survival(member, X, y, cv=SurvivalKFold(3), sample_weight=weight)
        for member in stack.estimators_
    ]

    def risks(curves, cause):
        if field != "entry":
            return curves.incidence([1, 3], cause)
        since = curves.conditional(y["entry"])
        return 1 - np.column_stack([since.at(y["entry"] + time) for time in (1, 3)])

    each = {c: [risks(curves, c) for curves in held_out] for c in held_out[0].causes or [None]}

    def score(w):
        return sum(
            brier_score(y, 1 - w * a - (1 - w) * b, [1, 3], sample_weight=weight, cause=c).sum()
            for c, (a, b) in each.items()
        )

    best = optimize.minimize_scalar(score, bounds=(0, 1), options={"xatol": 1e-7}).x
    assert 0.02 < best < 0.98
    assert stack.weights_[0] == pytest.approx(best, abs=1e-5)


def test_shrinkage_fades_with_the_cohort_and_weights_stay_on_the_simplex():
    # Unconstrained, the second member would get a negative weight.
    products = np.array([[1.0, 1.2], [1.2, 2.0]])
    few, some, many = (_stack_weights.simplex_weights(products, n) for n in (1e-6, 50, 1e9))
    assert_allclose(few, 0.5, atol=1e-6)
    assert 0.5 < some[0] < 1
    assert_array_equal(many, [1, 0])


def test_the_member_that_suits_the_cohort_leads():
    curved, straight = (
        StackedSurvival(PAIR).fit(*make_nonlinear_survival(1500, function=f, random_state=0))
        for f in ("f1", "f3")
    )
    assert curved.weights_[1] > 0.75
    assert straight.weights_[0] > 0.5


def test_a_table_of_counts_gives_the_stack_of_its_rows():
    coarse, weight = np.sign(X), np.random.default_rng(0).integers(0, 9, len(X))
    counted = StackedSurvival(PAIR).fit(coarse, Y, weight)
    listed = StackedSurvival(PAIR).fit(coarse.repeat(weight, axis=0), Y.repeat(weight))
    assert_allclose(counted.weights_, listed.weights_)
    assert_allclose(counted.predict(coarse), listed.predict(coarse))


def test_the_sum_of_sampling_weights_does_not_matter():
    weight = np.random.default_rng(0).uniform(0.2, 1.8, len(Y))
    stack = StackedSurvival([("none", KaplanMeier()), ("forest", FOREST)])
    small, large = (clone(stack).fit(X.round(), Y, weight * mean) for mean in (0.01, 1000))
    assert_allclose(small.weights_, large.weights_, atol=1e-6)
    assert_allclose(small.predict(X), large.predict(X), atol=1e-6)


@pytest.mark.parametrize("cv", [5, SurvivalKFold(3)])
def test_folds_keep_a_group_whole(cv):
    rng, group = np.random.default_rng(0), np.arange(400) // 5
    noise = rng.normal(size=(80, 5))[group] + rng.normal(0, 0.01, (400, 5))
    time, event = rng.exponential(size=80)[group], (rng.random(80) < 0.8)[group]
    members = [("none", KaplanMeier()), ("forest", FOREST)]
    stack = StackedSurvival(members, cv=cv)
    assert stack.fit(noise, make_target(time, event)).weights_[1] > 0.75
    assert stack.fit(noise, make_target(time, event, group=group)).weights_[1] < 0.5


def test_members_may_prepare_a_raw_frame_themselves(gbsg2):
    X, y = gbsg2[0][:200].astype({"tgrade": object}), gbsg2[1][:200]
    X.loc[::7, ["tgrade", "tsize"]] = np.nan
    stack = StackedSurvival([(name, tabular_pipeline(model)) for name, model in PAIR], cv=2)
    backwards = clone(stack).fit(X[::-1], y[::-1])
    assert_allclose(stack.fit(X, y).weights_, backwards.weights_)
    assert stack.predict_survival_function(X[5:8]).to_frame().shape[0] > 0


def test_sparse_rows():
    stack = StackedSurvival([("cox", COX), ("flat", RidgeCox(1e3))])
    assert_allclose(
        clone(stack).fit(sparse.coo_array(X), Y).weights_, stack.fit(X, Y).weights_, 1e-4
    )


def test_the_default_takes_causes_entry_weights_and_a_cause_seen_once(tmp_path):
    status = np.where(Y["event"], 1 + np.arange(len(X)) % 2, 0)
    status[0] = 3
    entry = np.floor(Y["time"] / 3) * (X[:, 2] > 0)
    y = make_target(Y["time"], status, causes=[1, 2, 3], censored_value=0, entry=entry)
    stack = StackedSurvival(cv=2, random_state=0).fit(X, y, 1 + np.arange(len(X)) % 3)
    assert list(stack.named_estimators_) == ["cox", "network", "forest", "boosting"]
    curves = stack.predict_survival_function(X)
    assert_valid_curves(curves(TIMES))
    assert_allclose(curves(TIMES) + sum(curves.incidence(TIMES, c) for c in "123"), 1)
    assert stack.score(X, y) > 0.65
    save(stack, tmp_path / "stack.skops")
    assert_array_equal(load(tmp_path / "stack.skops").predict(X), stack.predict(X))


def test_a_cause_that_a_fold_lacks_draws_no_warning_but_one_that_y_lacks_does():
    status = Y["event"] * 1
    stack = StackedSurvival([("cox", CauseSpecific(COX)), ("null", AalenJohansen())], cv=2)
    with pytest.warns(DataQualityWarning, match="no event of the cause"):
        stack.fit(X, make_target(Y["time"], status, causes=[1, 2], censored_value=0))
    status[0] = 2
    stack.fit(X, make_target(Y["time"], status, causes=[1, 2], censored_value=0))


def test_fine_gray_stacks_only_with_its_like():
    X, y = make_competing_survival(150, random_state=0)
    members = [(str(alpha), FineGray(RidgeCox(alpha), cause=2)) for alpha in (1, 1000)]
    assert StackedSurvival(members, cv=2).fit(X, y).predict_survival_function(X).causes == ("2",)
    with pytest.raises(ValueError, match="combines only with FineGray"):
        StackedSurvival([*members, ("forest", FOREST)]).fit(X, y)
    with pytest.raises(ValueError, match=r"member 'theirs'.*CauseSpecific"):
        StackedSurvival([("forest", FOREST), ("theirs", CoxPHSurvivalAnalysis())]).fit(X, y)


def test_rows_of_subjects_need_given_weights():
    y = make_target(Y["time"], Y["event"], entry=Y["time"] // 9, subject=np.arange(len(X)))
    with pytest.raises(ValueError, match="weights='equal'"):
        StackedSurvival(PAIR).fit(X, y)
    stack = StackedSurvival(PAIR, weights="equal").fit(X, y)
    assert_array_equal(stack.estimators_[0].coef_, clone(COX).fit(X, y).coef_)


def test_a_member_that_fails_is_named():
    stack = StackedSurvival([("cox", COX), ("fussy", Fussy(1.0, cv=2))])
    with pytest.warns(ModelFailedWarning, match=r"'fussy' failed in . of 5.*row is missing"):
        stack.fit(X, Y)
    # The two are one model, so any difference would come from unlike folds.
    assert_allclose(stack.weights_, 0.5)
    with pytest.raises(ValueError, match=r"'fussy' failed in 5 of 5.*weights='equal'"):
        stack.set_params(fussy__cv=len(X)).fit(X, Y)
    with pytest.raises(ValueError, match=r"'fussy' could not be fitted\. ArithmeticError: a row"):
        stack.fit(X[1:], Y[1:])


def test_a_frozen_member_is_refused_on_its_own_training_rows():
    members = [("old", FrozenEstimator(clone(COX).fit(X[::2], Y[::2]))), ("null", KaplanMeier())]
    with pytest.raises(DataError, match="'old' is frozen"):
        StackedSurvival(members).fit(X[::2], Y[::2])
    assert StackedSurvival(members).fit(X[1::2], Y[1::2]).weights_[0] > 0.5


def test_members_are_tuned_by_name():
    given = [("cox", RidgeCox(1.0)), ("other", KaplanMeier())]
    grid = {"cox__alpha": [1e6, 1], "other": [RidgeCox(1e5)]}
    search = GridSearchCV(
        InterpolatedSurvival(StackedSurvival(given, weights="equal")),
        {f"estimator__{name}": values for name, values in grid.items()},
        cv=2,
    )
    best = search.fit(X, Y).best_estimator_.estimator_
    assert [member.alpha for member in best.estimators_] == [1, 1e5]
    assert isinstance(given[1][1], KaplanMeier)
    with pytest.raises(ValueError, match="list them"):
        StackedSurvival().set_params(forest__n_estimators=5)


@pytest.mark.parametrize("verbose", [False, True])
def test_progress(verbose, monkeypatch):
    import tqdm

    bars, real = [], tqdm.tqdm

    def spy(**options):
        bars.append(options)
        return real(**options | {"disable": True})

    monkeypatch.setattr(tqdm, "tqdm", spy)
    StackedSurvival(PAIR, cv=3, verbose=verbose).fit(X, Y)
    assert [bar["total"] for bar in bars if not bar.get("disable")] == ([2, 6] if verbose else [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimators": []}, "list of .name, model. pairs"),
        ({"estimators": [COX, FOREST]}, "list of .name, model. pairs"),
        ({"estimators": [("a", COX), ("a", FOREST)]}, "name of its own"),
        ({"estimators": [("cv", COX)]}, "name of its own"),
        ({"estimators": [("cox", COX), ("svm", FastSurvivalSVM())]}, "cannot give survival curves"),
        ({"weights": "best"}, "weights, unless numbers, must be"),
        ({"weights": [1]}, "a number for each"),
        ({"weights": [0, 0]}, "not all of them 0"),
        ({"weights": [2, -1]}, "negative"),
        ({"cv": 1}, "cv, unless"),
        ({"cv": 0.2}, "cv, unless"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        StackedSurvival(**{"estimators": PAIR} | arguments).fit(X, Y)


def test_altered_weights_are_refused():
    stack = StackedSurvival(PAIR, weights="equal").fit(X, Y)
    stack.weights_[:] = 2, -1
    with pytest.raises(ValueError, match="is damaged"):
        pickle.loads(pickle.dumps(stack))
