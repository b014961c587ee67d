"""Cox curves with an anchor per row: the short sums against the plain ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skinterp import SurvivalCurves
from skinterp.curves._clock import Clock
from skinterp.curves._combine import combine_causes, join_rows, mix
from skinterp.curves._competing_cox import CompetingCox
from skinterp.curves._sources import Average, ProportionalHazards, Shared
from tests.curves._examples import METHODS

N_ROWS, N_ANCHORS = 1100, 2003
ERROR = 1e-7  # of the series, in a probability
SOME = slice(None, None, 37)  # so few rows that they take the plain sums


def cox(seed, n_rows=N_ROWS, n_anchors=N_ANCHORS, rows=slice(None), spread=1.5):
    """Continuous times from 0, flat stretches, and a few large jumps as ties give."""
    times = np.append(0, np.random.default_rng(0).exponential(1, n_anchors - 1).cumsum())
    rng = np.random.default_rng(seed)
    jumps = (rng.random(n_anchors) < 0.4) / np.arange(n_anchors, 0, -1)
    jumps[[0, 500, 501]] += 0.05 * (seed != 2)
    with np.errstate(divide="ignore"):
        log_baseline = np.log(jumps.cumsum())
    source = ProportionalHazards(log_baseline + 7, spread * rng.normal(size=n_rows)[rows] - 7)
    return SurvivalCurves._from_source(times, source)


def shaped(curves, method, tail):
    times = curves.times[np.random.default_rng(0).random(len(curves.times)) < 0.7]
    clock = Clock(times, np.linspace(0.99, 0.1, len(times)))
    return curves._with_clock(clock).with_method(method, extrapolation=tail)


@pytest.mark.parametrize("method", METHODS)
def test_areas_match_the_plain_sums(method):
    curves = shaped(cox(1), method, "exponential")
    end = curves.times[-1]
    for horizon in (0.4 * end, 1.2 * end):
        expected = curves[SOME].restricted_mean(horizon)
        assert_allclose(curves.restricted_mean(horizon)[SOME], expected, rtol=0, atol=1e-9)
    if method != "spline":
        since = np.random.default_rng(0).uniform(0, 0.8 * end, N_ROWS)
        expected = curves[SOME].conditional(since[SOME]).restricted_mean(0.7 * end)
        found = curves.conditional(since).restricted_mean(0.7 * end)[SOME]
        assert_allclose(found, expected, rtol=0, atol=ERROR * end)


def test_the_risk_score_keeps_the_order_and_ties_of_the_risks():
    source = cox(1)._batch.source
    log_risk = np.sort(np.append(np.linspace(-45, 12, 5000), np.arange(500) // 2 * 1e-15 - 7))
    curves = SurvivalCurves._from_source(
        cox(1).times, ProportionalHazards(source.log_baseline, log_risk)
    )
    steps = np.diff(curves._share_lost())
    assert (steps >= 0).all()
    assert_array_equal(steps[np.diff(log_risk) == 0], 0)
    assert (steps[(np.diff(log_risk) > 1e-3) & (np.abs(log_risk[1:] + 10) < 8)] > 0).all()


@pytest.mark.parametrize(
    ("method", "tail", "n_causes"),
    [
        ("step_fwd", "hold", 10),
        ("linear", "hold", 3),
        ("pwe", "to_zero", 2),
        ("kaplan_meier", "exponential", 2),
    ],
)
def test_cause_specific_incidences_match_the_plain_sums(method, tail, n_causes):
    def build(rows):
        members = {str(k): cox(k, rows=rows, spread=1.0) for k in range(1, n_causes + 1)}
        return shaped(combine_causes(members), method, tail)

    many, few = build(slice(None)), build(SOME)
    assert many._batch.source.sums.applies
    assert not few._batch.source.sums.applies
    times = many.times[-1] * np.array([0.9, 0, 0.2501, 0.25, 1.3])
    since = np.random.default_rng(0).uniform(0, times[0], N_ROWS)
    for fast, plain in ((many, few), (many.conditional(since), few.conditional(since[SOME]))):
        assert_allclose(fast.incidence(times, 2)[SOME], plain.incidence(times, 2), 0, ERROR)
        assert_allclose(
            fast.time_lost(times[::4])[SOME], plain.time_lost(times[::4]), 0, ERROR * 700
        )
        assert_allclose(fast.restricted_mean(700)[SOME], plain.restricted_mean(700), 0, ERROR * 700)


def test_incidences_on_a_fine_grid_match_the_plain_sums():
    many, few = (
        combine_causes({str(k): cox(k, rows=rows) for k in (1, 2)}) for rows in (slice(None), SOME)
    )
    edges = np.linspace(0, N_ANCHORS, 13).astype(int)
    times = np.random.default_rng(0).permutation(many.times[[*edges[:-1], 500, 500, -1]])
    assert_allclose(many.incidence(times, 2)[SOME], few.incidence(times, 2), 0, ERROR)


def test_no_question_reads_every_anchor_of_every_row(monkeypatch):
    n, read = 6000, []

    def counting(method):
        def counted(self, columns):
            read.append(self.n_rows * columns.shape[-1])
            return method(self, columns)

        return counted

    for source in (ProportionalHazards, CompetingCox, Shared):
        monkeypatch.setattr(source, "read", counting(source.read))
    one, other = cox(1, n, n, spread=0.5), cox(3, n, n, spread=0.5)
    both = combine_causes({"a": one, "b": other})
    sources = [one._batch.source, other._batch.source]
    null = SurvivalCurves._from_source(one.times, Shared(one[:1].values[0], n))
    since, end = np.linspace(0, one.times[-2], n), one.times[-1]
    for curves in (
        one.with_method("linear"),
        SurvivalCurves._from_source(one.times, Average(sources)),
        mix([one, null], [1, 1]),
        join_rows([both, both], np.arange(2 * n))[:n],
        both._resample(np.array([end / 2, end])),
        combine_causes({"a": null, "b": null}),
    ):
        read.clear()
        curves._share_lost()
        curves.conditional(since).time_lost(end)
        curves._held().conditional(since)._incidence_at(since + 9)
        assert sum(read) < n * n / 8, curves
