"""The weights of an ensemble as NumPy arrays, and its outputs without torch."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skinterp._utils._arguments import Floats
from skinterp._utils._blocks import row_blocks
from skinterp.preprocessing import weighted_moments

# A million standard deviations saturate any curve, and keep every product finite.
_FURTHEST = 1e6
# Training amplifies rounding, so its inputs go on a grid much coarser than the error that a
# shift of a column leaves behind.
_GRID = 2.0**-18
_FEW_CARRIERS = 5


class Weights(NamedTuple):
    """Arrays whose first axis is the member.

    Attributes
    ----------
    coefs : list of ndarray of shape (n_members, n_inputs, n_units)
    intercepts : list of ndarray of shape (n_members, 1, n_units)
    linear : ndarray of shape (n_members, n_features, n_outputs) or None
        The path that bypasses the hidden layers.
    """

    coefs: list[Floats]
    intercepts: list[Floats]
    linear: Floats | None

    def outputs(self, X: Floats) -> Floats:
        """Return the outputs for standardised rows, of shape (n_members, n_rows, n_outputs)."""
        n_members, _, n_outputs = self.coefs[-1].shape
        outputs = np.empty((n_members, len(X), n_outputs))
        widest = max(coef.shape[2] for coef in self.coefs)
        for rows in row_blocks(len(X), n_members * widest):
            outputs[:, rows] = self._forward(X[None, rows])
        return outputs

    def _forward(self, X: Floats) -> Floats:
        hidden = X
        for coef, intercept in zip(self.coefs[:-1], self.intercepts[:-1], strict=True):
            hidden = np.maximum(row_by_row(hidden, coef) + intercept, 0.0)
        outputs = row_by_row(hidden, self.coefs[-1]) + self.intercepts[-1]
        return outputs if self.linear is None else outputs + row_by_row(X, self.linear)


def row_by_row(rows: Floats, matrix: Floats) -> Floats:
    """Multiply each row on its own, so that its rounding does not depend on its neighbours."""
    return (rows[..., None, :] @ matrix[..., None, :, :])[..., 0, :]


def draw_weights(
    sizes: Sequence[int],
    n_members: int,
    rng: np.random.Generator,
    *,
    linear_path: bool,
    null_start: bool,
) -> Weights:
    """Draw layers as ``torch.nn.Linear`` does; `null_start` makes every output start at 0."""
    coefs, intercepts = [], []
    for n_inputs, n_units in pairwise(sizes):
        bound = 1 / np.sqrt(n_inputs)
        coefs.append(rng.uniform(-bound, bound, (n_members, n_inputs, n_units)))
        intercepts.append(rng.uniform(-bound, bound, (n_members, 1, n_units)))
    if null_start:
        coefs[-1][:] = intercepts[-1][:] = 0.0
    # Without hidden layers the network is the linear path.
    bypass = linear_path and len(sizes) > 2
    linear = np.zeros((n_members, sizes[0], sizes[-1])) if bypass else None
    return Weights(coefs, intercepts, linear)


def column_scaling(X: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return each column's mean, and its standard deviation or, for a rare indicator, more.

    Standardised, the indicator of a few subjects is a large input with a light penalty, through
    which a network soon memorises them. Left at 0 and 1, that of a few dozen is not learnt before
    training stops. So its height is at most ``sqrt(carriers / 5)``, or 1.
    """
    mean, scale = weighted_moments(X, weight)
    low, high = X.min(axis=0), X.max(axis=0)
    # A few rows rule out most columns.
    two_valued, n_high = ((low == X[:64]) | (high == X[:64])).all(axis=0), np.zeros(len(low))
    some = X[:, two_valued]
    at_high = high[two_valued] == some
    n_high[two_valued] = np.einsum("i,ij->j", weight, at_high)
    two_valued[two_valued] = (at_high | (low[two_valued] == some)).all(axis=0)
    carriers = np.minimum(n_high, weight.sum() - n_high)
    with np.errstate(over="ignore"):
        floor = (high - low) / np.sqrt(np.maximum(carriers / _FEW_CARRIERS, 1))
    return mean, np.where(two_valued & np.isfinite(floor), np.maximum(scale, floor), scale)


def standardise(X: Floats, mean: Floats, scale: Floats) -> Floats:
    """Return a new array of finite values."""
    # Halves cannot overflow in the subtraction; an overflowing quotient is clipped.
    with np.errstate(over="ignore"):
        scores = X / 2
        scores -= mean / 2
        scores /= scale
        scores *= 2
    return scores.clip(-_FURTHEST, _FURTHEST, out=scores)


def training_inputs(X: Floats, mean: Floats, scale: Floats) -> NDArray[np.float32]:
    """Standardise and round, without a second copy of `X` in float64."""
    inputs = np.empty(X.shape, dtype=np.float32)
    for rows in row_blocks(*X.shape):
        scores = standardise(X[rows], mean, scale)
        scores *= 1 / _GRID
        np.multiply(np.rint(scores, out=scores), _GRID, out=inputs[rows])
    return inputs
