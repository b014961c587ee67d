import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from skinterp import KaplanMeier, make_target
from skinterp.neural import SurvivalLoss
from tests.neural import _oracles as oracles

each_loss = pytest.mark.parametrize("loss", ["logistic_hazard", "mtlr", "deephit", "pc_hazard"])
ANCHORS = np.array([0.3, 0.8, 2.0])
RNG = np.random.default_rng(0)
TIME, CODE = RNG.exponential(size=10), np.arange(10) % 3


def draw(criterion, n_rows=10):
    rng = np.random.default_rng(1)
    return torch.tensor(rng.normal(size=(n_rows, criterion.n_outputs)), requires_grad=True)


@each_loss
@pytest.mark.parametrize("entry", [None, TIME * RNG.random(10) * (CODE != 1)], ids=["", "entry"])
@pytest.mark.parametrize("causes", [None, [1, 2]], ids=["", "causes"])
def test_gradcheck(loss, entry, causes):
    y = make_target(TIME, CODE if causes else CODE > 0, entry=entry, causes=causes)
    criterion = SurvivalLoss(ANCHORS, loss, causes=causes or (), ranking_weight=0.5)
    for target in (y, criterion.encode(y, 1 + TIME)):
        assert torch.autograd.gradcheck(lambda z, t=target: 3 * criterion(z, t), draw(criterion))


@each_loss
def test_it_is_the_weighted_mean_of_the_definition(loss):
    criterion, weight = SurvivalLoss(ANCHORS, loss, ranking_weight=0), 1 + (CODE == 0) * 2
    y, outputs = make_target(TIME, CODE > 0), draw(criterion)
    for target, shares in [(y, np.ones(10)), (criterion.encode(y, weight), weight)]:
        data = outputs.detach().numpy(), TIME, CODE > 0, shares / shares.sum(), ANCHORS
        assert criterion(outputs, target).item() == pytest.approx(oracles.literal_loss(loss, *data))


@each_loss
def test_a_plain_loop_without_covariates_finds_kaplan_meier(loss):
    X, y = oracles.cohort(500)
    y["time"] = np.floor(3 * y["time"])
    criterion = SurvivalLoss([0, 1, 3, 5], loss, ranking_weight=0)
    target, outputs = criterion.encode(y), torch.zeros(1, 4, requires_grad=True)
    optimiser = torch.optim.Adam([outputs], lr=0.1)
    for _ in range(150):
        optimiser.zero_grad()
        criterion(outputs.expand(500, 4), target).backward()
        optimiser.step()
    expected = KaplanMeier().fit(X, y).predict_survival_function(X[:1], times=[0, 1, 3, 5])
    assert_allclose(criterion.curves(outputs).values, expected, atol=0.005)
    with pytest.raises(ValueError, match="past the end"):
        criterion.curves(outputs)(6)


def test_a_batch_without_events_zero_weights_and_half_precision():
    criterion, y = SurvivalLoss(ANCHORS), make_target(TIME, CODE > 0)
    outputs = draw(criterion)
    assert criterion(outputs[::3], y[::3]) > 0
    kept = criterion.encode(y[:5])
    weighted = criterion(outputs, criterion.encode(y, np.arange(10) < 5))
    assert weighted.item() == pytest.approx(criterion(outputs[:5], kept).item())
    assert criterion(outputs.half(), y).item() == pytest.approx(criterion(outputs, y).item(), 1e-3)


def test_causes_share_what_survival_loses():
    criterion = SurvivalLoss(ANCHORS, "deephit", causes=["relapse", "death"])
    curves = criterion.curves(draw(criterion))
    assert_allclose(curves(1) + curves.incidence(1) + curves.incidence(1, cause="death"), 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c, y: c(torch.zeros(10, 4), y), r"shape \(batch, 3\)"),
        (lambda c, y: c(torch.zeros(10, 3), torch.zeros(10, 2)), "encode"),
        (lambda c, y: c(torch.zeros(9, 3), y), "same 9 rows"),
        (lambda c, y: c.encode(make_target(TIME, CODE, causes=[1, 2])), "causes="),
        (lambda c, y: c.encode(make_target(365 + TIME, CODE > 0)), "unit"),
        (lambda c, y: SurvivalLoss([2, 1]), "increasing"),
        (lambda c, y: SurvivalLoss(10), "increasing"),
        (lambda c, y: SurvivalLoss([1], "cox"), "loss"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(SurvivalLoss(ANCHORS), make_target(TIME, CODE > 0))
