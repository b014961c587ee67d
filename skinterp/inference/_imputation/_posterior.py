"""Draws of parameters from Laplace's approximation to their posterior: a normal at its mode.

The prior is normal with mean 0, on predictors that span about 1. It hardly moves a parameter
that the data determine, and keeps finite one that they separate.

Source: the draw from ``N(estimate, covariance)`` in R's ``mice.impute.logreg``; the prior is ours.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dposv, dtrtrs

from skinterp._utils._arguments import Floats
from skinterp.inference._imputation._noise import Noise

# From parameters to the negative log likelihood, its gradient and its Hessian.
Objective = Callable[[Floats], tuple[float, Floats, Floats]]
_MOST_STEPS = 50


def draw_parameters(
    objective: Objective, start: Floats, prior_sd: Floats, noise: Noise
) -> tuple[Floats, Floats]:
    """Return the mode and a draw; from the last sweep's mode, one Newton step mostly does."""

    def with_prior(theta: Floats) -> tuple[float, Floats, Floats]:
        loss, gradient, hessian = objective(theta)
        pull = theta / prior_sd**2
        return loss + float(theta @ pull) / 2, gradient + pull, hessian + np.diag(prior_sd**-2)

    mode, (loss, gradient, hessian) = start, with_prior(start)
    for _ in range(_MOST_STEPS):
        factor, step, is_indefinite = dposv(hessian, gradient)
        if is_indefinite:  # Late entry can do that to a parametric model, away from its mode.
            values, vectors = np.linalg.eigh(hessian)
            factor, step, _ = dposv(vectors * np.abs(values) @ vectors.T, gradient)
        if gradient @ step < len(mode) + 2 and np.abs(step / prior_sd).max() < 0.3:
            mode = mode - step
            break
        while not (trial := with_prior(mode - step))[0] <= loss and np.abs(step).max() > 1e-12:
            step = step / 2
        mode, (loss, gradient, hessian) = mode - step, trial
    return mode, mode + dtrtrs(factor, noise.normal(len(mode)))[0]


def spans(values: Floats) -> Floats:
    """Return the range of each column of two values, and two standard deviations of any other."""
    low, high = values.min(axis=0), values.max(axis=0)
    is_binary = ((values == low) | (values == high)).all(axis=0)
    return np.where(high > low, np.where(is_binary, high - low, 2 * values.std(axis=0)), 1.0)
