import numpy as np
import pytest

from skinterp.model_selection import sample_size

STUDY = {"r2": 0.051, "event_rate": 0.065, "horizon": 2, "follow_up": 2.07}


def test_the_sizes_are_those_of_pmsampsize():
    assert sample_size(30, **STUDY)[:2] == (5143, 692)
    assert sample_size(25, **STUDY).criteria[["shrinkage", "optimism"]].tolist() == [4286, 866]
    assert sample_size(12, r2=0.2, event_rate=0.11, horizon=5, follow_up=3.4).n == 478


def test_a_small_model_needs_just_enough_rows_to_know_the_mean_risk():
    found = sample_size(1, r2=0.3, event_rate=0.2, horizon=3, follow_up=2)
    assert found.criteria.idxmax() == "mean_risk"
    n = np.array([found.n - 1, found.n])
    margin = np.exp(-3 * (0.2 - 1.96 * np.sqrt(0.2 / (2 * n)))) - np.exp(-3 * 0.2)
    assert margin[0] > 0.05 >= margin[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"r2": 0.6}, "Nagelkerke"),
        ({"r2": 5.1}, "r2 must be"),
        ({"event_rate": 6.5}, "one unit of time"),
        ({"horizon": 730}, "one unit of time"),
        ({"follow_up": 0}, "follow_up must be"),
    ],
)
def test_impossible_studies_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        sample_size(30, **STUDY | change)
