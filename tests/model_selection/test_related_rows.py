"""Subjects, groups and the copies in a resample stay whole in every fold."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit

from skinterp import InterpolatedSurvival, RidgeCox, make_target
from skinterp._checks import check_outcome
from skinterp.model_selection import SurvivalKFold, cross_val_predict_survival
from skinterp.model_selection._inner_sample import inner_sample
from skinterp.model_selection._refit import fit_rows, take_rows
from skinterp.model_selection._resamples import Resamples
from skinterp.model_selection._split import make_folds
from tests._reference import design

X, Y, _ = design("intervals")


@pytest.mark.parametrize("cv", [4, SurvivalKFold(4, shuffle=True, random_state=0), GroupKFold(4)])
def test_subjects_stay_whole(cv):
    for train, test in make_folds(cv, X, check_outcome(Y), None)[0]:
        assert not set(Y["subject"][train]) & set(Y["subject"][test])


def test_the_events_of_subjects_are_spread():
    assert np.ptp([Y["event"][test].sum() for _, test in SurvivalKFold(4).split(X, Y)]) <= 1


def test_a_subject_is_never_split_silently():
    with pytest.raises(ValueError, match="same subject"):
        cross_val_predict_survival(RidgeCox(1), X, Y, cv=KFold(3, shuffle=True, random_state=0))
    with pytest.raises(ValueError, match="rows in several groups"):
        cross_val_predict_survival(RidgeCox(1), X, Y, groups=np.arange(len(Y)) % 6)


def test_each_cause_is_spread_over_the_folds():
    cause = np.zeros(100, dtype=int)
    cause[1::2], cause[0:50:10] = 1, 2
    y = make_target(np.arange(1, 101), cause, causes=[1, 2])
    counts = [np.bincount(cause[test]).tolist() for _, test in SurvivalKFold(5).split(y, y)]
    assert counts == [[9, 10, 1]] * 5


def test_rows_may_go_untested_only_where_that_is_allowed(cohort):
    outcome = check_outcome(cohort[1])
    fold = make_folds(TimeSeriesSplit(3), cohort[0], outcome, None, every_row=False)[1]
    assert_array_equal(fold, np.arange(120) // 30 - 1)


def test_a_resample_draws_whole_subjects_and_relabels_their_copies():
    outcome = check_outcome(Y)
    _, _, (rows, _) = next(iter(Resamples(X, outcome, None, 2, 0)))
    drawn = check_outcome(take_rows(outcome, rows).to_array())  # refuses overlapping rows
    _, person, n_rows = np.unique(drawn.subject, return_inverse=True, return_counts=True)
    assert len(n_rows) == len(set(Y["subject"])) > len(set(Y["subject"][rows]))
    assert_array_equal(n_rows[person], drawn.subject_rows)


def test_an_inner_search_keeps_copies_together(cohort):
    seen = []

    def scoring(model, X, y):
        seen.append(set(X[:, 0]))
        return 0.0

    search = GridSearchCV(RidgeCox(), {"alpha": [1]}, cv=3, scoring=scoring)
    fit_rows(search, cohort[0], check_outcome(cohort[1]), None, np.tile(np.arange(60), 2))
    assert [len(values) for values in seen] == [20, 20, 20]


def test_equal_rows_of_a_coarse_table_are_different_people():
    outcome = check_outcome(make_target(np.tile([1, 2], 20), np.ones(40, dtype=bool)))

    def folds(X, outcome):
        sample = inner_sample(4, X, outcome, None)
        return [sample.source[test] for _, test in sample.splits]

    coarse = folds(np.zeros((40, 1)), outcome)
    assert [np.bincount(test % 2).tolist() for test in coarse] == [[5, 5]] * 4
    copies = folds(np.arange(40)[:, None] % 8, outcome)
    assert [len(set(test % 8)) for test in copies] == [2] * 4
    grouped = folds(np.zeros((40, 1)), replace(outcome, group=np.arange(40) // 10))
    assert [len(set(test // 10)) for test in grouped] == [1] * 4


def test_out_of_fold_curves_keep_each_folds_tail(cohort):
    X, y = cohort
    model = InterpolatedSurvival(RidgeCox(1), n_anchors=4, extrapolation="exponential")
    curves = cross_val_predict_survival(model, X, y, cv=3)
    for train, test in SurvivalKFold(3).split(X, y):
        own = model.fit(X[train], y[train]).predict_survival_function(X[test])
        assert_allclose(curves[test]([3.3, 150, 400]), own([3.3, 150, 400]))
    assert (curves(400) < curves(150)).all()
