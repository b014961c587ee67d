import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_validate

from skinterp import RidgeCox, make_target
from skinterp.model_selection import SurvivalKFold
from tests._cohorts import simulate


def folds_of(splitter, X, y, groups=None):
    fold = np.full(len(y), -1)
    for label, (train, test) in enumerate(splitter.split(X, y, groups)):
        assert_array_equal(np.sort(np.append(train, test)), np.arange(len(y)))
        assert np.all(fold[test] == -1)
        fold[test] = label
    assert fold.min() == 0
    return fold


@pytest.mark.parametrize("n", [7, 53, 120])
@pytest.mark.parametrize("options", [{}, {"shuffle": True, "random_state": 0}])
def test_folds_are_alike_in_size_and_in_events_up_to_any_time(n, options):
    X, y = simulate(n)
    fold = folds_of(SurvivalKFold(5, **options), X, y)
    assert np.ptp(np.bincount(fold)) <= 1
    for time in y["time"]:
        assert np.ptp(np.bincount(fold, y["event"] & (y["time"] <= time))) <= 1


def test_the_seed_decides_the_shuffle_and_global_state_is_untouched(cohort):
    before = np.random.get_state()[1:3]  # noqa: NPY002
    first, again, other, unseeded = (
        folds_of(SurvivalKFold(shuffle=True, random_state=seed), *cohort)
        for seed in (0, 0, 1, None)
    )
    assert_array_equal(first, again)
    assert np.mean(first != other) > 0.5
    assert np.mean(first != unseeded) > 0.5
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


def test_groups_stay_whole_and_rare_events_are_spread():
    groups = np.repeat([f"site {i}" for i in range(20)], 3)
    y = make_target(np.arange(1, 61), np.isin(np.arange(60), [0, 3, 6, 9, 12]))
    fold = folds_of(SurvivalKFold(5, shuffle=True, random_state=0), y, y, groups)
    assert np.all(np.ptp(fold.reshape(20, 3), axis=1) == 0)
    assert np.bincount(fold, y["event"]).tolist() == [1] * 5
    assert np.bincount(fold).tolist() == [12] * 5


def test_groups_are_routed(cohort):
    groups = np.arange(120) // 40
    with sklearn.config_context(enable_metadata_routing=True):
        done = cross_validate(
            RidgeCox(1),
            *cohort,
            cv=SurvivalKFold(3),
            params={"groups": groups},
            return_indices=True,
        )
    assert [len(set(groups[test])) for test in done["indices"]["test"]] == [1, 1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: SurvivalKFold(1), "n_splits must be"),
        (lambda X, y: SurvivalKFold(random_state=0), "shuffle=True"),
        (lambda X, y: SurvivalKFold(shuffle="no"), "shuffle must be"),
        (lambda X, y: next(SurvivalKFold().split(X[:3], y[:3])), "more than the 3 rows"),
        (lambda X, y: next(SurvivalKFold().split(X, y, X[:, 0] > 0)), "more than the 2 groups"),
        (lambda X, y: next(SurvivalKFold().split(X[:9], y)), "X has 9 rows"),
        (lambda X, y: next(SurvivalKFold().split(X, y, [1, 2])), "groups has 2 values"),
        (lambda X, y: next(SurvivalKFold().split(X, y, [None, "a"] * 60)), "60 missing"),
        (lambda X, y: next(SurvivalKFold().split(X)), "requires y"),
    ],
)
def test_bad_input_is_refused(cohort, call, message):
    with pytest.raises(ValueError, match=message):
        call(*cohort)
