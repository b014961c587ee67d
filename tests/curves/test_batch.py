"""SurvivalCurves as a container, over every kind of source."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skinterp import CumulativeHazards, SurvivalCurves
from skinterp.curves._sources import Average, Computed, Dense, ProportionalHazards

TIMES = np.array([1.0, 2.0, 4.0])
VALUES = np.array([[0.9, 0.6, 0.2], [0.8, 0.7, 0.6], [0.5, 0.4, 0.1]])


@pytest.fixture
def curves():
    return SurvivalCurves(TIMES, VALUES, method="linear")


def test_times_come_back_as_asked(curves):
    assert_array_equal(curves([4, 1, 4]), VALUES[:, [2, 0, 2]])
    assert curves(1.5).shape == (3, 1)
    assert curves.to_frame([4, 1]).to_dict("list") == {4: [0.2, 0.6, 0.1], 1: [0.9, 0.8, 0.5]}


def test_indexing_and_iteration(curves):
    assert_array_equal(curves[1:].values, VALUES[1:])
    assert_array_equal(curves[[2, 0]].values, VALUES[[2, 0]])
    assert_array_equal(curves[np.array([True, False, True])].values, VALUES[::2])
    assert curves[[]](TIMES).shape == (0, 3)
    assert_array_equal([row.y for row in curves], VALUES)
    assert_array_equal(curves[-1].x, TIMES)
    assert curves[0](1.5) == pytest.approx(0.75)
    assert curves[0]([1.5]).shape == (1,)
    with pytest.raises(IndexError):
        curves[3]
    with pytest.raises(IndexError, match="by subject alone"):
        curves[0, 1]


def test_conditions_follow_their_rows(curves):
    given = curves.conditional([0, 1, 2])
    expected = [0.2, 0.6 / 0.8, 0.1 / 0.4]
    assert_allclose([row(4) for row in given], expected)
    assert_allclose(given[::-1](4)[:, 0], expected[::-1])
    assert_allclose(given.median(), [2.5, np.inf, 2 + 4 / 3])


def test_cumulative_hazards_mirror_the_curves(curves):
    hazards = CumulativeHazards(curves)
    assert_allclose(hazards.values, -np.log(VALUES))
    assert_allclose([row.y for row in hazards], -np.log(VALUES))
    assert_allclose(hazards[1:][0]([0, 2]), [0, -np.log(0.7)])


@pytest.mark.parametrize("tail", ["hold", "exponential", "to_zero"])
@pytest.mark.parametrize("method", ["linear", "pwe", "spline"])
def test_hazard_is_the_slope_of_the_cumulative_hazard(curves, method, tail):
    curves = curves.with_method(method, extrapolation=tail)
    at = np.array([0.3, 1.7, 3.1, 5.0])
    slope = (curves.cumulative_hazard(at + 1e-6) - curves.cumulative_hazard(at - 1e-6)) / 2e-6
    assert_allclose(curves.hazard(at), slope, atol=1e-8)


def test_curves_share_no_memory_with_the_caller():
    times, values = TIMES.copy(), VALUES.copy()
    curves = SurvivalCurves(times, values)
    times[:], values[:], curves.values[:], curves.times[:] = 0, 0, 0, 0
    assert_array_equal(curves(TIMES), VALUES)


def test_single_precision_rounding_is_forgiven():
    curves = SurvivalCurves([1, 2, 3], [[1 + 1e-7, 0.5, 0.5 + 1e-7]])
    assert_array_equal(curves.values, [[1, 0.5, 0.5]])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda _: SurvivalCurves([2, 1], [[1, 1]]), "strictly increasing"),
        (lambda _: SurvivalCurves([0], [[1]]), "positive time"),
        (lambda _: SurvivalCurves([1, 2], [[0.1, 0.4]]), "1 - values"),
        (lambda _: SurvivalCurves([1, 2], [[90, 40]]), r"in \[0, 1\]"),
        (lambda _: SurvivalCurves([1, 2], [[1, np.nan]]), "nan"),
        (lambda _: SurvivalCurves([1, 2], [[1], [1]]), "transposing"),
        (lambda _: SurvivalCurves([1], [[0]]).conditional(1), "survived_to"),
        (lambda c: c.with_method("cubic"), "method must be one of"),
        (lambda c: c.with_method("pwe", extrapolation="clip"), "extrapolation must be"),
        (lambda c: c([-1]), "negative"),
        (lambda c: c([np.nan]), "NaN"),
        (lambda c: c(np.array([5], dtype="m8[D]")), "real numbers"),
        (lambda c: c.at([1, 2]), "2 values, but there are 3"),
        (lambda c: c.quantile(50), "between 0 and 1"),
        (lambda c: c.spread([1]), "ensemble"),
        (lambda c: c.with_method("step_fwd").hazard([1]), "with_method"),
    ],
)
def test_misuse_is_named(curves, misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(curves)


LONG = np.linspace(0.01, 3, 3000)


def two_members(log_risk):
    return Average([ProportionalHazards(np.log(LONG), log_risk + shift) for shift in (0, 1)])


@pytest.mark.parametrize("n_rows", [5, 800])
def test_a_lazy_ensemble_answers_like_its_matrix(n_rows):
    log_risk = np.linspace(-2, 1, n_rows)
    members = [np.exp(-np.outer(np.exp(log_risk + shift), LONG)) for shift in (0, 1)]
    source = Computed(two_members, log_risk, len(LONG), n_members=2)
    lazy = pickle.loads(pickle.dumps(SurvivalCurves._from_source(LONG, source, method="spline")))
    dense = SurvivalCurves(LONG, np.mean(members, axis=0), method="spline")
    own = np.linspace(0, 2, n_rows)
    for question in (
        lambda c: c([2.5, 0.123]),
        lambda c: c[::-3].median(),
        lambda c: c.conditional(own).at(own + 0.5),
        lambda c: c.restricted_mean([0.1, 0.2]),
        lambda c: c._resample(np.array([1.0, 2.0])).with_method("pwe").median(),
    ):
        assert_allclose(question(lazy), question(dense), rtol=1e-10)
    spread = np.abs(members[0] - members[1])[:, [9, 999]] / 2
    assert_allclose(lazy.spread(LONG[[9, 999]]), spread, atol=1e-14)
    assert_allclose(lazy._resample(LONG[[9, 999]]).spread(LONG[[9, 999]]), spread, atol=1e-14)


def test_equal_curves_get_exactly_equal_means():
    values = np.tile(np.exp(-LONG), (41, 1))
    means = SurvivalCurves._from_source(LONG, Dense(values), method="pwe").restricted_mean(3)
    assert len(set(means)) == 1


def test_a_result_too_large_is_refused_before_any_work():
    many = np.arange(1.0, 100_001)
    curves = SurvivalCurves._from_source(many, ProportionalHazards(np.log(many), 0 * many))
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"80\.0 GB.*times="):
        _ = curves.values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
