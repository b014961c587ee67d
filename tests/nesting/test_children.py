import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import InterpolatedSurvival, RandomProjectionCox, RidgeCox, make_target
from skinterp._checks import check_outcome
from skinterp._nesting import children, final_models, fit_outcome, is_frozen, seeded_clone


class Unknown(BaseEstimator):
    """A wrapper that no list in the package names."""

    def __init__(self, parts):
        self.parts = parts


def test_children_are_found_in_any_argument_and_in_fitted_state(cohort):
    first, second, splitter = RidgeCox(1), RidgeCox(2), KFold()
    assert children(Unknown({"a": [("x", first)], "b": (second, splitter, 3)})) == [
        first,
        second,
        splitter,
    ]
    model = InterpolatedSurvival(first).fit(*cohort)
    assert children(model) == [first]
    assert children(model, fitted=True) == [first, model.estimator_]


def test_seeds_reach_candidates_and_splitters_but_change_no_seed_and_no_original(cohort):
    frozen = FrozenEstimator(RandomProjectionCox(5, alpha=1).fit(*cohort))
    grid = {"estimator": [RandomProjectionCox(), RandomProjectionCox(random_state=1), frozen]}
    search = GridSearchCV(InterpolatedSurvival(), grid, cv=KFold(shuffle=True))
    whole = seeded_clone(Unknown([search, KFold(), ShuffleSplit()]), 7)
    seeded, plain, shuffling = whole.parts
    assert [model.random_state for model in seeded.param_grid["estimator"]] == [7, 1, None]
    assert (seeded.cv.random_state, plain.random_state, shuffling.random_state) == (7, None, 7)
    assert (search.cv.random_state, grid["estimator"][0].random_state) == (None, None)


def test_a_frozen_model_is_found_in_a_grid_but_a_frozen_scaler_is_none(cohort):
    frozen = FrozenEstimator(RidgeCox(1).fit(*cohort))
    assert is_frozen(GridSearchCV(InterpolatedSurvival(), {"estimator": [RidgeCox(), frozen]}))
    scaler = FrozenEstimator(StandardScaler().fit(cohort[0]))
    assert not is_frozen(make_pipeline(scaler, RidgeCox()))


def test_a_candidate_of_another_library_refuses_what_it_would_ignore(cohort):
    X, y = cohort
    ours, theirs = RidgeCox(1), CoxPHSurvivalAnalysis()
    search = GridSearchCV(make_pipeline(StandardScaler(), ours), {"ridgecox": [theirs]})
    assert list(final_models(search)) == [ours, theirs]
    late = check_outcome(make_target(y["time"] + 1, y["event"], entry=np.ones(len(y))))
    with pytest.raises(ValueError, match="entry times, which CoxPHSurvivalAnalysis cannot use"):
        fit_outcome(search, X, late, None)
