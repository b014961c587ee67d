import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skinterp import SurvivalCurves
from skinterp.curves._sources import Average, Computed, Dense, Shared
from tests.curves._examples import METHODS, TAILS, corners_of, integrate, random_curves

INCIDENCE = {"relapse": [[0.1, 0.4], [0.0, 0.1]], "death": [[0.1, 0.2], [0.5, 0.5]]}


@pytest.fixture
def curves():
    return SurvivalCurves.from_incidence([2, 4], INCIDENCE, method="linear")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("tail", TAILS)
def test_incidences_rise_and_sum_with_survival_to_one(method, tail):
    for seed in range(4):
        whole = random_curves(seed, method, tail)
        end = whole.times[-1] * (1 if tail in ("nan", "raise") else 12)
        since = np.random.default_rng(seed).choice([*whole.times, *whole.times * 0.7, end / 2], 8)
        alive = whole.at(since) > 0
        corners = np.append(corners_of(whole), since)
        times = np.union1d(np.linspace(0, end, 60), corners[corners <= end])
        for batch in (whole, whole[alive].conditional(since[alive])):
            each = np.array([batch.incidence(times, cause) for cause in "abc"])
            assert ((each >= 0) & (each <= 1)).all()
            assert (np.diff(each) >= 0).all()
            assert_allclose(each.sum(axis=0) + batch(times), 1, rtol=0, atol=1e-12)
            for horizon in (whole.times[-1] * 0.6, end):
                lost = [batch.time_lost(horizon, cause) for cause in "abc"]
                assert_allclose(sum(lost) + batch.restricted_mean(horizon), horizon, rtol=1e-9)
                literal = integrate(lambda t, b=batch: b.incidence(t, "b"), corners, horizon)
                # A cliff's exponential tail is too steep for the literal sum to do better.
                assert_allclose(lost[1], literal, atol=horizon * (1e-8 if horizon < end else 2e-3))


@pytest.mark.parametrize("method", METHODS[:5])
def test_the_anchors_are_kept_and_split_each_drop(method):
    curves = SurvivalCurves.from_incidence([2, 4], INCIDENCE, method=method)
    for cause, values in INCIDENCE.items():
        assert_allclose(curves.incidence([2, 4], cause), values, atol=1e-15)
    drop = curves([2]) - curves([3])
    assert_allclose(curves.incidence([3]), [[0.1], [0.0]] + drop * [[0.75], [1.0]], atol=1e-15)


def test_by_hand(curves):
    assert curves.causes == ("relapse", "death")
    assert_allclose(curves.time_lost([2, 4]), [[0.1, 0.6], [0, 0.1]])
    assert_allclose(curves.conditional(2).incidence([1, 4]), [[0, 0.375], [0, 0.2]])
    assert_allclose(curves._incidence_at(np.array([3.0, 1.0]), "death"), [0.15, 0.25])
    assert curves[1].incidence(1, "death") == pytest.approx(0.25)
    assert curves[1].time_lost(2, "death") == pytest.approx(0.5)
    assert curves[0].causes == curves[[1]].causes == curves.with_method("pwe").causes


def test_tails_continue_the_last_interval_or_the_whole_curve(curves):
    assert_allclose(
        curves.with_method("pwe", extrapolation="exponential")[:1].incidence([6]), 0.4 + 0.2 * 0.75
    )
    assert_allclose(curves.with_method("pwe", extrapolation="to_zero")[:1].incidence([40]), 2 / 3)
    assert np.isnan(curves.with_method("pwe", extrapolation="nan").incidence([5])).all()


def test_events_at_time_zero_count_until_they_are_conditioned_away():
    curves = SurvivalCurves.from_incidence([0, 2], {1: [0.2, 0.2], 2: [0.0, 0.4]})
    assert_allclose(curves.incidence([0, 2], cause=1), [[0.2, 0.2]])
    assert_allclose(curves.time_lost(2, cause=1), 0.4)
    assert_allclose(curves.conditional(0).incidence([2], cause=1), 0)
    assert_allclose(curves.conditional(0).incidence([2], cause="2"), 0.5)


@pytest.mark.parametrize("method", METHODS[:5])
def test_one_cause_is_one_kind_of_event(method):
    one = SurvivalCurves.from_incidence([2, 4], {"death": [[0.25, 0.5]]}, method=method)
    plain = SurvivalCurves([2, 4], [[0.75, 0.5]], method=method)
    assert (one.causes, plain.causes) == (("death",), ())
    assert_array_equal(one.incidence([1, 3], "death"), 1 - plain([1, 3]))
    assert_array_equal(plain.time_lost(3), 3 - one.restricted_mean(3))
    assert_array_equal(one._share_lost(), plain._share_lost())


def test_partial_curves_know_one_cause():
    partial = SurvivalCurves([2, 4], [[0.8, 0.5]])._as_partial("relapse")
    partial = partial[[0]].with_method("linear")._resample(np.array([3.0]))
    assert_allclose(partial.incidence([3], "relapse"), 0.35)
    with pytest.raises(ValueError, match=r"know only 'relapse'.*CauseSpecific"):
        partial.incidence([3], "death")
    with pytest.raises(ValueError, match="CauseSpecific"):
        partial.conditional(1)


def two_members(rows):
    incidence = np.array(list(INCIDENCE.values()))[:, rows]
    return Average([Dense(1 - f.sum(axis=0), f) for f in (incidence, incidence / 2)])


def test_a_lazy_ensemble_averages_incidences(curves, monkeypatch):
    monkeypatch.setattr("skinterp.curves._sources._VALUES_PER_LOAD", 8)
    source = Computed(two_members, np.array([0, 1, 0]), 2, n_members=2, n_causes=2)
    lazy = SurvivalCurves._from_source(curves.times, source, method="linear", causes=curves.causes)
    lazy, expected = pickle.loads(pickle.dumps(lazy)), curves[[0, 1, 0]].incidence([1, 3], "death")
    assert_allclose(lazy.incidence([1, 3], "death"), 0.75 * expected)
    assert_allclose(lazy._resample(np.array([1.0, 3])).incidence([1, 3], "death"), 0.75 * expected)
    assert_allclose(lazy._spread([1, 3], 1), 0.25 * expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("tail", ["exponential", "to_zero"])
def test_one_curve_for_all_answers_like_its_copies(method, tail):
    curves = random_curves(5, method, tail)
    copies = curves[[curves.values[:, -1].argmax()] * 6]
    incidence = np.array([copies.incidence(copies.times, cause)[0] for cause in "abc"])
    shared = SurvivalCurves._from_source(
        copies.times, Shared(copies.values[0], 6, incidence), causes=copies.causes
    )
    shared = shared._with_clock(copies._batch.clock).with_method(method, extrapolation=tail)
    times = np.linspace(0, 1.5 * copies.times[-1], 6)
    since = np.where(copies.at(times) > 0, times, 0)
    for ask in (
        lambda c: c.incidence(times, "b"),
        lambda c: c.time_lost(times, "c"),
        lambda c: c.conditional(since).incidence(times[::-1], "b"),
        lambda c: c.conditional(since).time_lost(times),
    ):
        assert_allclose(ask(shared), ask(copies), atol=1e-9)


def test_row_labels_follow_the_rows(curves):
    labelled = curves._with_index(pd.Index(["ann", "bo"], name="patient"))
    frame = labelled[[1, 0, 1]].conditional(1).with_method("pwe").to_frame([3])
    assert (list(frame.index), frame.index.name) == (["bo", "ann", "bo"], "patient")
    assert list(curves.to_frame().index) == [0, 1]


def test_a_time_that_misses_an_anchor_by_round_off_is_that_anchor():
    day = 1 / 365.25
    anchor = (2020.5 + day) - 2020.5
    assert abs(anchor / day - 1) > 1e-12
    for own, asked in ((anchor, day), (day, anchor)):
        for method in ("step_fwd", "step_bwd"):
            assert SurvivalCurves([own, 1], [0.5, 0.2], method=method)([asked]) == 0.5
        assert SurvivalCurves([own], [0.5], extrapolation="raise")([asked]) == 0.5


@pytest.mark.parametrize(
    ("incidence", "message"),
    [
        ([[0.1, 0.2]], "must be a dict"),
        ({"a": [0.2, 0.1]}, "never fall"),
        ({"a": [0.2, 0.7], "b": [0.1, 0.4]}, "sum to 1.1"),
        ({"a": [[0.1, 0.2]] * 2, "b": [0.1, 0.2]}, "same rows"),
        ({"a": [0.1, np.nan]}, r"incidence\['a'\] must be probabilities"),
        ({1: [0.1, 0.2], "1": [0.1, 0.2]}, "must differ"),
    ],
)
def test_bad_incidences_are_named(incidence, message):
    with pytest.raises(ValueError, match=message):
        SurvivalCurves.from_incidence([1, 2], incidence)


def test_a_cause_is_a_name_and_never_a_position(curves):
    with pytest.raises(ValueError, match=r"cause=0 is no cause.*'relapse', 'death'"):
        curves.incidence([1], cause=0)
    with pytest.raises(ValueError, match="one kind of event"):
        SurvivalCurves([1], [0.5]).time_lost(1, cause="death")
