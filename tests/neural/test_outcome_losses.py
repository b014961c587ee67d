"""The losses with coarse times, entry, causes, strata and Fine and Gray's risk sets."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skinterp._cox import Derivatives
from skinterp._outcome._product_limit import cumulative_incidence, kaplan_meier, step_values
from skinterp._outcome._record import Outcome
from skinterp.neural._cause_losses import with_causes
from skinterp.neural._labels import interval_labels, map_columns
from skinterp.neural._losses import LOSSES, DeepHit
from skinterp.neural._splits import split_units
from skinterp.neural._time_axis import CohortHazard
from tests.neural import _oracles as oracles

each_loss = pytest.mark.parametrize("name", LOSSES)
# Time 0, ends on and between the whole numbers, and follow-up past the last.
ENDS = np.array([0.0, 1.0, 2.5, 6.0])


def whole_numbers(n_rows, *, entry=False, n_causes=1):
    rng = np.random.default_rng(0)
    time = rng.integers(int(entry), 9, n_rows).astype(float)
    cause = rng.integers(1, n_causes + 1, n_rows) * (rng.random(n_rows) < 0.6)
    outcome = Outcome(time, cause > 0, np.floor(time * rng.random(n_rows)) if entry else None)
    if n_causes > 1:
        outcome = replace(outcome, cause=cause, causes=tuple("abc"[:n_causes]))
    return outcome, rng.uniform(0.5, 3, n_rows)


def chances(name, z):
    """Return the chance of each cause in each interval, from outputs (n_causes, n_intervals)."""
    odds = np.exp(np.cumsum(z[:, ::-1], axis=1)[:, ::-1] if name == "mtlr" else z)
    if name in ("mtlr", "deephit"):
        return odds / (1 + odds.sum())
    hazard = odds / (1 + odds.sum(axis=0))
    return hazard * np.append(1, np.cumprod(1 - hazard.sum(axis=0))[:-1])


def literal_loss(name, outputs, labels):
    """Sum minus the log chance of what was seen, given survival to entry."""
    total = 0.0
    for row, z in enumerate(outputs):
        k, part, event, weight, span, entry, cause = map_columns(lambda c, i=row: c[i], labels)
        mass = chances(name, z)
        knots = 1 - np.append(0, np.cumsum(mass.sum(axis=0)))

        def survival(reach, knots=knots):
            if name in ("mtlr", "deephit"):
                return np.interp(reach, np.arange(len(knots)), knots)
            return np.exp(np.interp(reach, np.arange(len(knots)), np.log(knots)))

        chance = mass[cause or 0, k] if event else survival(k + part)
        if event and (name == "pc_hazard" or (name == "logistic_hazard" and entry is not None)):
            within = (survival(k + part - span) - survival(k + part)) / span
            chance *= within / mass[:, k].sum()
        total -= weight * np.log(chance / survival(entry or 0))
    return total


def literal_ranking(outputs, labels, sigma):
    risk = [np.cumsum(chances("deephit", z), axis=1) for z in outputs]
    reach = labels.interval + labels.fraction * (1 - labels.event)
    weight = labels.weight * (1 if labels.entry is None else np.maximum(1 - labels.entry, 0))
    total = 0.0
    for i in np.flatnonzero(labels.event):
        k, cause = labels.interval[i], 0 if labels.cause is None else labels.cause[i]
        shared = np.clip(reach - k, 0, 1)
        gaps = np.array([other[cause, k] - risk[i][cause, k] for other in risk])
        total += weight[i] * (weight * shared) @ np.exp(gaps / sigma)
    return total


@each_loss
@pytest.mark.parametrize(("entry", "n_causes"), [(False, 1), (True, 1), (False, 3), (True, 2)])
def test_loss_and_gradient_match_the_definition(name, entry, n_causes):
    outcome, weight = whole_numbers(16, entry=entry, n_causes=n_causes)
    ends = ENDS[int(entry) :]
    loss = DeepHit(0.7, 0.3) if name == "deephit" else LOSSES[name]()
    labels = interval_labels(CohortHazard(outcome, weight), ends, by_mass=loss.by_mass)

    def literal(outputs):
        ranking = literal_ranking(outputs, labels, 0.3) if name == "deephit" else 0
        return literal_loss(name, outputs, labels) + 0.7 * ranking / n_causes

    outputs, *moves = np.random.default_rng(1).normal(size=(4, 16, n_causes, len(ends)))
    model = with_causes(loss, n_causes)
    value, gradient = oracles.evaluate(model, outputs.reshape(16, -1), labels)
    assert value == pytest.approx(literal(outputs), rel=1e-10)
    for move in moves:
        slope = (literal(outputs + 1e-6 * move) - literal(outputs - 1e-6 * move)) / 2e-6
        assert gradient.ravel() @ move.ravel() == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "entry"),
    [(n, e) for n in LOSSES for e in (False, True) if e or n != "logistic_hazard"],
)
def test_kaplan_meier_is_the_most_likely_curve_without_covariates(name, entry):
    outcome, weight = whole_numbers(200, entry=entry)
    cohort, loss, ends = CohortHazard(outcome, weight), LOSSES[name](), ENDS[int(entry) :]
    outputs = loss.outputs_for(cohort.chances(ends))
    assert_allclose(loss.survival(outputs), step_values(*kaplan_meier(outcome, weight), ends))
    labels = interval_labels(cohort, ends, by_mass=loss.by_mass)
    gradient = oracles.evaluate(loss, np.tile(outputs, (200, 1)), labels)[1]
    assert_allclose(gradient.sum(axis=0), 0, atol=1e-10)


@each_loss
def test_causes_start_at_aalen_johansen_and_directions_shift_one_hazard(name):
    outcome, weight = whole_numbers(200, entry=True, n_causes=3)
    model, ends = with_causes(LOSSES[name](), 3), ENDS[1:]
    hazard = CohortHazard(outcome, weight).chances_by_cause(ends)
    start = model.outputs_for(hazard)
    for cause, found in zip(outcome.causes, model.curves(start)[1], strict=True):
        expected = cumulative_incidence(outcome.focus(cause), weight)
        assert_allclose(found, step_values(*expected, ends, start=0.0))

    def log_odds(outputs):
        survival, incidence = model.curves(outputs)
        return np.log(np.diff(incidence, prepend=0) / survival[..., None, :])

    basis = np.random.default_rng(0).normal(size=(2, 3))
    change = log_odds(start + 1e-7 * model.directions(basis, hazard)[:6]) - log_odds(start)
    assert_allclose(change.reshape(6, 9) / 1e-7, np.kron(np.eye(3), basis), atol=1e-5)


@each_loss
@pytest.mark.parametrize("size", [30.0, 1e4])
def test_extreme_outputs_stay_finite_in_float32(name, size):
    outcome, weight = whole_numbers(40, entry=True, n_causes=2)
    labels = interval_labels(CohortHazard(outcome, weight), ENDS[1:])
    single = map_columns(lambda c: c.astype(np.float32) if c.dtype.kind == "f" else c, labels)
    model = with_causes(DeepHit(1.0, 0.02) if name == "deephit" else LOSSES[name](), 2)
    outputs = size * np.random.default_rng(0).normal(size=(40, 6))
    value, gradient = oracles.evaluate(model, outputs.astype(np.float32), single)
    assert np.isfinite(value)
    assert np.isfinite(gradient).all()
    survival, incidence = model.curves(outputs)
    assert_allclose(survival + incidence.sum(axis=1), 1, atol=1e-12)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize(
    "used", ["entry", "stratum", "competing", "stratum competing", "entry stratum competing"]
)
def test_partial_likelihood_is_that_of_the_cox_solver(ties, used):
    outcome, weight = whole_numbers(60, entry=True, n_causes=2)
    rng, weight = np.random.default_rng(1), weight / weight.mean()
    outcome = replace(outcome.focus("a"), stratum=rng.integers(3, size=60))
    fields = {name: getattr(outcome, name) for name in used.split()}
    log_risk = rng.normal(size=60)
    value, gradient = oracles.cox_loss(
        ties, log_risk, outcome.time, outcome.event, weight, **fields
    )
    outcome = Outcome(outcome.time, outcome.event, **fields)
    expected = Derivatives(np.eye(60), outcome, weight, log_risk, ties)
    assert value == pytest.approx(-expected.log_likelihood, rel=1e-10)
    assert_allclose(gradient, -expected.score(), atol=1e-10)


def test_held_out_units_are_whole_and_their_labels_do_not_matter():
    rng = np.random.default_rng(0)
    unit, event = rng.integers(50, size=300), (rng.random(300) < 0.05).astype(float)
    train, held = split_units(event, unit, 0.2, 5, np.random.default_rng(1))
    for own, out in zip(train, held, strict=True):
        own, out = own[own < 300], out[out < 300]
        assert sorted([*own, *out]) == list(range(300))
        assert not set(unit[own]) & set(unit[out])
        assert len(set(unit[out])) == 10
        assert abs(len(set(unit[out][event[out] > 0])) - len(set(unit[event > 0])) / 5) < 1
    relabelled = split_units(event, rng.permutation(50)[unit], 0.2, 5, np.random.default_rng(1))
    assert (relabelled[1] == held).all()
