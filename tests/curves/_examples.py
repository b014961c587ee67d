"""Awkward curves, and the literal answers to questions about them."""

import numpy as np

from skinterp import SurvivalCurves

METHODS = ["step_fwd", "step_bwd", "linear", "pwe", "spline", "kaplan_meier"]
TAILS = ["hold", "exponential", "to_zero", "nan", "raise"]


def random_clock(rng, times):
    """Steps on and between anchors, with a flat stretch, and perhaps down to 0."""
    steps = np.union1d(rng.uniform(0, 1.2 * times[-1], 9), rng.choice(times, 2))
    kept = np.where(rng.random(len(steps)) < 0.3, 1, rng.uniform(0.5, 1, len(steps)))
    kept[rng.integers(5, 30) :] = 0
    return SurvivalCurves(steps, np.cumprod(kept))


def random_curves(seed, method="step_fwd", tail="hold", causes="abc", n_rows=8):
    """Uneven times, and rows with flat stretches, cliffs, zeros and absent causes."""
    rng = np.random.default_rng(seed)
    times = np.cumsum(10 ** rng.uniform(-1, 0.5, rng.integers(1, 7)))
    times = np.append(0, times) if rng.random() < 0.4 else times
    shape = (n_rows, len(times))
    kinds = rng.choice(4, shape, p=[0.6, 0.25, 0.1, 0.05])
    survival = np.cumprod(np.choose(kinds, [rng.random(shape), 1, 1e-5, 0]), axis=1)
    shares = rng.random((len(causes), *shape)) * (rng.random((len(causes), *shape)) < 0.7)
    shares[0] += shares.sum(axis=0) == 0
    incidence = np.cumsum(shares / shares.sum(axis=0) * -np.diff(survival, prepend=1), axis=2)
    return SurvivalCurves.from_incidence(
        times,
        dict(zip(causes, incidence, strict=True)),
        method=method,
        extrapolation=tail,
        clock=random_clock(rng, times),
    )


def integrate(function, corners, end):
    """Gauss-Legendre between the corners of a function that is smooth between them."""
    corners = np.asarray(corners)
    edges = np.unique([0, *corners[corners < end], end])
    edges = np.unique(np.linspace(edges[:-1], edges[1:], 5))
    nodes, weights = np.polynomial.legendre.leggauss(12)
    half = np.diff(edges)[:, None] / 2
    return function((edges[:-1, None] + half * (nodes + 1)).ravel()) @ (half * weights).ravel()


def corners_of(*batches):
    corners = [curves.times for curves in batches] + [[10 * c.times[-1]] for c in batches]
    return np.concatenate(corners + [c._batch.clock.times for c in batches if c._batch.clock])
