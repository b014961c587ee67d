"""Related rows are stated once, in the outcome."""

import numpy as np
import pandas as pd
import pytest

from skinterp import make_target
from skinterp.model_selection import SurvivalKFold

TIME, EVENT = np.arange(1.0, 13), np.tile([1, 0, 1], 4)


def test_the_outcome_records_each_group_and_its_size():
    y = make_target([1, 2, 3], [1, 0, 1], group=["Ann", "Bo", " Ann"])
    assert y["group"].tolist() == ["Ann", "Bo", "Ann"]
    assert y["group_rows"].tolist() == [2, 1, 2]


def test_a_row_without_a_group_and_a_subject_in_two_groups_are_refused():
    with pytest.raises(ValueError, match="group holds 1 missing"):
        make_target([1, 2], [1, 0], group=["a", None])
    with pytest.raises(ValueError, match="another group"):
        make_target([1, 2], [0, 1], entry=[0, 1], subject=[7, 7], group=["a", "b"])


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(("own", "passed"), [(4, None), (4, 2), (2, 4)])
def test_folds_keep_the_coarser_of_group_and_groups_whole(own, passed, form):
    rows = np.arange(12)
    y = form(make_target(TIME, EVENT, group=[f"family {row // own}" for row in rows]))
    for train, test in SurvivalKFold(3).split(y, y, passed and rows // passed):
        assert not set(train // 4) & set(test // 4)


def test_groups_that_cross_those_of_the_outcome_are_refused():
    y = make_target(TIME, EVENT, group=np.arange(12) // 4)
    with pytest.raises(ValueError, match=r"3 group\(s\) of y have rows in several"):
        list(SurvivalKFold(2).split(y, y, np.arange(12) % 2))
