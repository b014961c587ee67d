import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from skinterp.neural._losses import LOSSES, DeepHit
from tests.neural import _oracles as oracles

ANCHORS = np.array([1.0, 2.5, 3.0, 6.0])
# Events and censorings at time 0, on anchors, between them, tied, and past the last.
TIME = np.array([0.0, 0.0, 0.4, 1.0, 1.0, 2.0, 2.0, 2.2, 2.7, 3.0, 5.0, 6.0, 6.0, 7.0, 8.0])
EVENT = np.array([1, 0, 0, 1, 0, 1, 1, 0, 1, 0, 0, 1, 0, 1, 0], dtype=bool)
OUTPUTS = np.random.default_rng(0).normal(size=(len(TIME), len(ANCHORS)))
WEIGHT = np.random.default_rng(1).uniform(0.2, 3, len(TIME))
DATA = (TIME, EVENT, WEIGHT, ANCHORS)
each_loss = pytest.mark.parametrize("name", LOSSES)
each_tie_rule = pytest.mark.parametrize("ties", ["breslow", "efron"])


@each_loss
def test_loss_and_gradient_match_the_definition(name):
    def literal(outputs):
        return oracles.literal_loss(name, outputs, *DATA)

    value, gradient = oracles.discrete_loss(LOSSES[name](), OUTPUTS, *DATA)
    assert value == pytest.approx(literal(OUTPUTS), rel=1e-12)
    assert_allclose(gradient, oracles.numerical_gradient(literal, OUTPUTS), atol=1e-7)


def test_ranking_term_matches_a_loop_over_pairs():
    def literal(outputs):
        ranking = oracles.literal_ranking(outputs, *DATA, sigma=0.3)
        return oracles.literal_loss("deephit", outputs, *DATA) + 0.7 * ranking

    value, gradient = oracles.discrete_loss(DeepHit(0.7, 0.3), OUTPUTS, *DATA)
    assert value == pytest.approx(literal(OUTPUTS), rel=1e-12)
    assert_allclose(gradient, oracles.numerical_gradient(literal, OUTPUTS), atol=1e-6)


@each_loss
def test_curve_is_the_likelihood_of_being_censored_at_each_anchor(name):
    censored = [list(oracles.intervals(t, False, ANCHORS)) for t in ANCHORS]
    expected = [[oracles.likelihood(name, z, parts) for parts in censored] for z in OUTPUTS]
    assert_allclose(LOSSES[name]().survival(OUTPUTS), expected, rtol=1e-10)


@each_loss
def test_outputs_for_inverts_the_curve(name):
    loss, hazard = LOSSES[name](), np.array([0.1, 1e-9, 0.5, 0.9])
    assert_allclose(loss.survival(loss.outputs_for(hazard)), np.cumprod(1 - hazard), rtol=1e-10)


@each_loss
def test_directions_shift_the_logit_of_the_hazard(name):
    loss, hazard = LOSSES[name](), np.array([0.1, 0.02, 0.5, 0.3])
    basis, step = OUTPUTS[:2], 1e-6
    moved = loss.survival(loss.outputs_for(hazard) + step * loss.directions(basis, hazard))
    kept = moved / np.column_stack([np.ones(2), moved[:, :-1]])
    change = np.log((1 - kept) / kept) - np.log(hazard / (1 - hazard))
    assert_allclose(change / step, basis, atol=1e-5)


@pytest.mark.parametrize("loss", [*(make() for make in LOSSES.values()), DeepHit(1.0, 0.02)])
@pytest.mark.parametrize("size", [30.0, 1e4])
def test_extreme_outputs_stay_finite_in_float32(loss, size):
    labels = oracles.exact_labels(TIME, EVENT, WEIGHT, ANCHORS)
    single = type(labels)(labels.interval, *(part.astype(np.float32) for part in labels[1:4]))
    value, gradient = oracles.evaluate(loss, (size * OUTPUTS).astype(np.float32), single)
    survival = loss.survival(size * OUTPUTS)
    assert np.isfinite(value)
    assert np.isfinite(gradient).all()
    assert (survival >= 0).all()
    assert (np.diff(survival, prepend=1.0) <= 0).all()


def pycox_loss(name, outputs, interval, event, fraction):
    losses = pytest.importorskip("pycox.models.loss")
    if name == "pc_hazard":
        return losses.nll_pc_hazard_loss(outputs, interval, event, fraction)
    if name == "logistic_hazard":
        return losses.nll_logistic_hazard(outputs, interval, event)
    if name == "mtlr":
        return losses.nll_mtlr(outputs, interval, event, epsilon=0)
    from pycox.models.data import pair_rank_mat

    pairs = torch.tensor(pair_rank_mat(interval.numpy(), event.numpy()))
    torch.set_default_dtype(torch.float64)
    try:
        ranking = losses.rank_loss_deephit_single(outputs, interval, event, pairs, 0.1)
    finally:
        torch.set_default_dtype(torch.float32)
    return losses.nll_pmf(outputs, interval, event, epsilon=0) + ranking


@each_loss
def test_loss_and_gradient_match_pycox(name):
    # Only its piecewise-constant model counts part of an interval, so the others agree with
    # ours where times fall on anchors.
    time = np.clip(TIME, 0.1, 6)
    interval = np.searchsorted(ANCHORS, time)
    fraction = 1 - (ANCHORS[interval] - time) / np.diff(ANCHORS, prepend=0)[interval]
    time = time if name == "pc_hazard" else ANCHORS[interval]
    outputs = torch.tensor(OUTPUTS, requires_grad=True)
    theirs = pycox_loss(name, outputs, *map(torch.tensor, (interval, EVENT * 1.0, fraction)))
    theirs.backward()

    loss = DeepHit(1.0, 0.1) if name == "deephit" else LOSSES[name]()
    weight = np.full(len(time), 1 / len(time))
    value, gradient = oracles.discrete_loss(loss, OUTPUTS, time, EVENT, weight, ANCHORS)
    assert value == pytest.approx(theirs.item(), rel=1e-10)
    assert_allclose(gradient, outputs.grad, atol=1e-10)


@each_tie_rule
def test_partial_likelihood_and_gradient_match_the_definition(ties):
    time = np.floor(TIME / 2)

    def literal(log_risk):
        return oracles.literal_partial_likelihood(ties, log_risk, time, EVENT, WEIGHT)

    value, gradient = oracles.cox_loss(ties, OUTPUTS[:, 0], time, EVENT, WEIGHT)
    assert value == pytest.approx(literal(OUTPUTS[:, 0]), rel=1e-12)
    assert_allclose(gradient, oracles.numerical_gradient(literal, OUTPUTS[:, 0]), atol=1e-7)


@pytest.mark.parametrize("spread", [1, 15])
def test_a_count_is_that_many_tied_rows(spread):
    time, log_risk = np.floor(TIME / 2), spread * OUTPUTS[:, 0]
    count = np.random.default_rng(0).integers(1, 40, len(time))
    rows = [np.repeat(column, count) for column in (log_risk, time, EVENT)]
    literal = oracles.literal_partial_likelihood("efron", *rows, np.ones(count.sum()))
    value, gradient = oracles.cox_loss("auto", log_risk, time, EVENT, count * 1.0)
    # Our risk sets are measured in rows of average weight.
    assert value + count @ EVENT * np.log(count.mean()) == pytest.approx(literal, rel=1e-10)

    def loss(point):
        return oracles.cox_loss("auto", point, time, EVENT, count * 1.0)[0]

    assert_allclose(gradient, oracles.numerical_gradient(loss, log_risk, 1e-4), atol=1e-4)


@pytest.mark.parametrize(("ties", "expected"), [("breslow", 4.22282), ("efron", 2.71874)])
@pytest.mark.parametrize("log_risk", [[0.0, 1, 2], [2.0, 0, 1], [1.0, 2, 0]])
def test_three_tied_events_in_any_order(ties, expected, log_risk):
    value, _ = oracles.cox_loss(ties, np.array(log_risk), np.ones(3), np.ones(3, bool), np.ones(3))
    assert value == pytest.approx(expected, abs=1e-5)


@each_tie_rule
def test_partial_likelihood_matches_pycox_without_ties(ties):
    losses = pytest.importorskip("pycox.models.loss")
    time, log_risk = np.arange(len(TIME), dtype=float), OUTPUTS[:, 0]
    per_event = losses.cox_ph_loss(*map(torch.tensor, (log_risk, time, EVENT * 1.0)), eps=0)
    value, _ = oracles.cox_loss(ties, log_risk, time, EVENT, np.ones(len(time)))
    assert value / EVENT.sum() == pytest.approx(per_event.item(), rel=1e-10)


@each_tie_rule
def test_partial_likelihood_ignores_a_filler_row_and_survives_extreme_risks(ties):
    log_risk = OUTPUTS[:, 0]
    plain = oracles.cox_loss(ties, log_risk, TIME, EVENT, WEIGHT)
    filled = [np.append(*pair) for pair in [(log_risk, 3), (TIME, 8), (EVENT, False), (WEIGHT, 0)]]
    value, gradient = oracles.cox_loss(ties, *filled)
    assert value == pytest.approx(plain[0])
    assert_allclose(gradient, np.append(plain[1], 0), atol=1e-12)

    value, gradient = oracles.cox_loss(ties, 1e4 * log_risk, TIME, EVENT, WEIGHT)
    assert np.isfinite(value)
    assert np.isfinite(gradient).all()
