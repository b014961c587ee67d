"""The parts of the trainer, against torch's own where it has them."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from skinterp.neural._adam import Adam
from skinterp.neural._batches import Table
from skinterp.neural._head import Head
from skinterp.neural._labels import Labels
from skinterp.neural._losses import LOSSES, DeepHit
from skinterp.neural._network import BufferLayout, Dropout, Networks, flatten
from skinterp.neural._splits import assign_batches, split_members
from skinterp.neural._weights import draw_weights
from skinterp.neural._wide import PooledHead

CPU = torch.device("cpu")


def make_networks(sizes=(4, 6, 5, 3), linear_path=True):
    rng = np.random.default_rng(0)
    weights = draw_weights(sizes, 3, rng, linear_path=linear_path, null_start=False)
    if weights.linear is not None:
        weights.linear[:] = rng.normal(size=weights.linear.shape)
    layout = BufferLayout(weights)
    return weights, Networks(layout, flatten([torch.tensor(a) for a in layout.arrays(weights)]))


class RecordedDropout(Dropout):
    def __init__(self):
        super().__init__(0.3, 1000, np.random.default_rng(0), CPU)
        self.masks = []

    def mask(self, hidden):
        self.masks.append(super().mask(hidden))
        return self.masks[-1]


@pytest.mark.parametrize("sizes", [(4, 3), (4, 6, 3), (4, 6, 5, 3)])
@pytest.mark.parametrize("linear_path", [True, False])
def test_backward_pass_matches_autograd(sizes, linear_path):
    _, networks = make_networks(sizes, linear_path)
    rng, dropout = np.random.default_rng(1), RecordedDropout()
    inputs, slope = (torch.tensor(rng.normal(size=(3, 7, width))) for width in (4, 3))
    outputs = networks.forward(inputs, dropout)
    networks.backward(slope)

    flat = networks.flat.clone().requires_grad_()
    coefs, intercepts, linear = networks.layout.weights(networks.layout.views(flat))
    hidden = inputs
    for coef, intercept, mask in zip(coefs[:-1], intercepts[:-1], dropout.masks, strict=True):
        hidden = torch.relu(hidden @ coef + intercept) * mask
    expected = hidden @ coefs[-1] + intercepts[-1] + (0 if linear is None else inputs @ linear)
    expected.backward(slope)
    assert_allclose(outputs, expected.detach(), atol=1e-12)
    assert_allclose(networks.gradient, flat.grad, atol=1e-12)


def test_numpy_outputs_match_the_trained_network():
    weights, networks = make_networks()
    X = np.random.default_rng(1).normal(size=(7, 4))
    assert_allclose(
        weights.outputs(X), networks.forward(torch.tensor(X).expand(3, 7, 4)), atol=1e-12
    )


def test_adam_matches_torch_also_after_a_member_leaves():
    _, networks = make_networks()
    layout, rng = networks.layout, np.random.default_rng(1)
    ours = Adam(networks, learning_rate=0.01, penalty=0.3)
    arrays = [array.clone() for array in networks.arrays]
    groups = [
        {"params": arrays[: layout.n_matrices], "weight_decay": 0.3},
        {"params": arrays[layout.n_matrices :]},
    ]
    theirs, members = torch.optim.Adam(groups, lr=0.01), torch.arange(3)
    for step in range(80):
        if step == 30:
            members = torch.tensor([0, 2])
            ours.keep(members)
        for array, slope in zip(arrays, ours.networks.slopes, strict=True):
            array.grad = torch.tensor(rng.normal(size=array.shape))
            slope.copy_(array.grad[members])
        ours.step()
        theirs.step()
    assert_allclose(ours.networks.flat, flatten([array[members] for array in arrays]), atol=1e-12)


def test_dropout_masks_have_the_rate_and_are_fresh():
    dropout = Dropout(0.25, 200, np.random.default_rng(0), CPU)
    masks = np.array([dropout.mask(torch.empty(2, 10, 10)).numpy().ravel() for _ in range(2000)])
    assert_allclose(np.unique(masks), [0, 4 / 3])
    assert_allclose((masks == 0).mean(axis=0), 0.25, atol=0.04)
    assert np.abs(np.corrcoef(masks.T) - np.eye(200)).max() < 0.12


@pytest.mark.parametrize("with_basis", [True, False])
@pytest.mark.parametrize("n_rows", [8, 20_000], ids=["whole", "in blocks"])
@pytest.mark.parametrize("loss", [DeepHit(0.5, 0.3), LOSSES["logistic_hazard"]()])
def test_head_is_the_chain_rule(with_basis, n_rows, loss):
    rng = np.random.default_rng(0)

    def draw(*shape):
        return torch.tensor(rng.random(shape), dtype=torch.float32)

    offset, basis = draw(5), draw(2, 5) if with_basis else torch.eye(5)
    time, fraction, event, weight = draw(4, 3, n_rows, 1)
    labels = Labels((5 * time.sort(1).values).long(), fraction, event.round(), weight * 8 / n_rows)
    outputs = draw(3, n_rows, len(basis))
    head = Head(loss, offset.numpy(), basis.numpy() if with_basis else None, CPU)
    value, gradient = head.loss_gradient(outputs, labels)
    expected, slope = loss.loss_gradient(offset + outputs @ basis, labels)
    assert_allclose(value, expected, rtol=1e-5)
    assert_allclose(gradient, slope @ basis.T, atol=1e-4 / n_rows)


def test_members_hold_out_stratified_folds_in_turn():
    event = (np.random.default_rng(0).random(500) < 0.1).astype(float)
    train, held = split_members(event, 0.2, 10, np.random.default_rng(1))
    assert_array_equal(np.sort(np.hstack([train, held])), np.tile(np.arange(500), (10, 1)))
    assert np.abs(event[held].sum(axis=1) - event.sum() / 5).max() < 1
    assert_array_equal(np.bincount(held.ravel()), 2)
    assert len({tuple(rows) for rows in held}) == 10
    assert_allclose(np.median(held, axis=1), 250, atol=25)


@pytest.mark.parametrize("n_rows", [2, 3, 7, 11])
@pytest.mark.parametrize("fraction", [0.01, 0.3, 0.5, 0.99])
def test_any_fraction_leaves_rows_on_both_sides(n_rows, fraction):
    train, held = split_members(np.ones(n_rows), fraction, 7, np.random.default_rng(0))
    assert min(train.shape[1], held.shape[1]) >= 1
    assert train.shape[1] + held.shape[1] == n_rows


@pytest.mark.parametrize("batch_size", [1, 4, 10, 11, 50])
def test_an_epoch_serves_each_row_once_with_its_own_labels(batch_size):
    index = np.arange(14)
    labels = Labels(index, index / 16, index % 2, index + 1.0)
    table = Table(index[:, None].astype(np.float32), labels, CPU)
    rows = np.stack([index[:11], index[3:]])
    batches = list(table.load(assign_batches(rows, batch_size, 14, np.random.default_rng(0))))
    assert max(inputs.shape[1] for inputs, _ in batches) <= batch_size
    for member, own in enumerate(rows):
        served = np.vstack(
            [torch.cat([x[member], *(c[member] for c in y[:4])], 1) for x, y in batches]
        )
        served = served[served[:, 4] > 0]
        weight = (own + 1) / (own + 1).sum() * len(batches)
        expected = np.column_stack([own, own, own / 16, own % 2, weight])
        assert_allclose(served[np.argsort(served[:, 0])], expected, rtol=1e-6)


@pytest.mark.parametrize("loss", [LOSSES["mtlr"](), DeepHit(), DeepHit(0.5, 0.2)])
@pytest.mark.parametrize(
    ("n_terms", "hidden", "linear_path"),
    [(None, (6, 5), True), (None, (6,), False), (None, (), False), (2, (6, 5), True)],
)
def test_pooled_head_equals_the_plain_one(loss, n_terms, hidden, linear_path):
    rng = np.random.default_rng(0)
    _, networks = make_networks((4, *hidden, n_terms or 301), linear_path)
    networks = Networks(networks.layout, networks.flat.float() / 2)

    def draw(*shape):
        return torch.tensor(rng.random(shape), dtype=torch.float32)

    offset = loss.outputs_for(rng.uniform(0.001, 0.01, 301))
    basis = n_terms and loss.directions(rng.normal(size=(2, 301)), np.full(301, 0.005))
    inputs, fraction, weight = draw(3, 20, 4), draw(3, 20, 1), draw(3, 20, 1)
    for ends in ([0, 1, 5, 127, 128, 129, 200, 256, 299, 300], [0, 3, 100]):
        interval = torch.tensor(np.sort(rng.choice(ends, (3, 20, 1)), axis=1))
        event = draw(3, 20, 1).round()
        labels = Labels(interval, fraction, event, weight, span=fraction * event / 2)
        found = []
        for head in (Head(loss, offset, basis, CPU), PooledHead(loss, offset, basis, CPU)):
            networks.gradient.fill_(np.nan)
            value = head.evaluate(networks, inputs, labels, RecordedDropout(), learn=True)
            held_out = head.evaluate(networks, inputs, labels, None, learn=False)
            found.append(torch.cat([value, held_out, networks.gradient]))
        assert_allclose(*found, rtol=2e-4, atol=2e-4, equal_nan=False)
