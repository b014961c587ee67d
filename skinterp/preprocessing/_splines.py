"""Natural cubic splines: cubic between knots, and straight beyond the outer ones.

A column's terms are fixed sums of truncated powers, so its spline is two small arrays.

Each is ``a + b x + sum(c_j * max(x - knot_j, 0)**3)``, with ``sum(c_j) = sum(c_j knot_j) = 0``.
Source of that basis: the manual of R Hmisc's ``rcspline.eval``.
"""

import numpy as np

from skinterp._outcome._times import weighted_quantile
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._blocks import row_blocks
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataQualityWarning

_QUANTILES = (0.05, 0.275, 0.5, 0.725, 0.95)
N_KNOTS = len(_QUANTILES)
N_TERMS = N_KNOTS - 2
N_POWERS = N_KNOTS + 2
FEWEST_KNOTS = 3
_CONTINUOUS = 10  # distinct values
_SHRINK = 0.5
_RESOLUTION = 1e-7


def fit_splines(
    numbers: Floats, weight: Floats, asked: dict[int, str], *, named: bool
) -> tuple[Ints, Floats, Floats]:
    """Return those of the `asked` columns that can bend, with their knots and weights.

    Columns that the user has not `named` one by one must be continuous.
    """
    splined, knots, weights = [], [], []
    for i, name in asked.items():
        known = ~np.isnan(numbers[:, i])
        values = numbers[known, i]
        if (n_values := len(np.unique(values))) >= (FEWEST_KNOTS if named else _CONTINUOUS):
            splined.append(i)
            knots.append(choose_knots(values, weight[known]))
            weights.append(fit_terms(values, weight[known], knots[-1]))
        elif named:
            warn(
                f"splines names the column {name!r}, but its {n_values} distinct value(s) are too "
                "few to bend a curve through. It has its linear term only.",
                DataQualityWarning,
            )
    shaped = np.reshape(knots, (-1, N_KNOTS)), np.reshape(weights, (-1, N_POWERS, N_TERMS))
    return np.array(splined, dtype=np.intp), *shaped


def truncated_powers(
    knots: Floats, weights: Floats
) -> tuple[tuple[float, ...], list[tuple[float, ...]]]:
    """Return a column's distinct knots, and each term's weights in the form that `Term` states."""
    distinct, width = np.unique(knots), knots[-1] - knots[0]
    cubes, slope = weights[: len(distinct) - 1] / width**3, weights[-2] / width
    stacked = np.vstack([weights[-1] - slope * knots[0], slope, cubes, -cubes.sum(axis=0)])
    return tuple(distinct.tolist()), list(map(tuple, stacked.T.tolist()))


def choose_knots(values: Floats, weight: Floats) -> Floats:
    """Place knots at quantiles of the values; where fewer differ, the last is repeated."""
    knots = np.unique(weighted_quantile(values, weight, _QUANTILES))
    if len(knots) < FEWEST_KNOTS:  # most rows share one value
        knots = np.unique(np.quantile(np.unique(values), _QUANTILES, method="inverted_cdf"))
    return np.pad(knots, (0, N_KNOTS - len(knots)), mode="edge")


def fit_terms(values: Floats, case_weight: Floats, knots: Floats) -> Floats:
    """Return the weights, of shape (N_POWERS, N_TERMS), that make a column's terms.

    On `values` the terms have mean 0, and are uncorrelated with the column and with each other.
    They run from the smoothest to the roughest, each on a smaller scale than the last, so that
    a ridge penalty pulls the curve towards a straight line and flattens its wiggles first.
    """
    inner = np.unique((knots - knots[0]) / (knots[-1] - knots[0]))[:-1]
    n_terms = len(inner) - 1
    # The sums of truncated cubes that have no curvature at the last knot, and their slope there.
    natural = np.zeros((N_POWERS, n_terms))
    natural[:n_terms] = np.diag(1 / (1 - inner[:-1]))
    natural[n_terms] = -1 / (1 - inner[-1])
    natural[-3] = 3 * (inner[-1] - inner[:-1])
    powers = _powers(values[:, None], knots[None])[:, 0]
    powers *= np.sqrt(case_weight / case_weight.sum())[:, None]
    natural[-2:] = -np.linalg.lstsq(powers[:, -2:], powers @ natural)[0]

    _, size, axes = np.linalg.svd(powers @ natural, full_matrices=False)
    # Knots that crowd together, on the scale of the whole column, give one term between them.
    distinct = size > _RESOLUTION * size[0]
    white = natural @ axes[distinct].T / size[distinct]
    curvature = np.maximum(np.linspace(0, 1, 201)[:, None] - inner, 0) @ white[: len(inner)]
    turned = white @ np.linalg.eigh(curvature.T @ curvature)[1]
    n_terms = turned.shape[1]
    weights = np.zeros((N_POWERS, N_TERMS))
    # An eigenvector's sign is arbitrary: let each term start convex.
    weights[:, :n_terms] = turned * np.copysign(_SHRINK ** np.arange(n_terms), turned[0])
    return weights


def spline_terms(values: Floats, knots: Floats, weights: Floats) -> Floats:
    """Return the terms of several columns side by side, of shape (n_rows, n_columns * N_TERMS)."""
    terms = np.empty((*values.shape, N_TERMS))
    for rows in row_blocks(len(values), values.shape[1] * N_POWERS):
        terms[rows] = np.einsum("ncp,cpt->nct", _powers(values[rows], knots), weights)
    return terms.reshape(len(values), -1)


def _unit_scale(knots: Floats, values: Floats) -> Floats:
    return (values - knots[:, 0]) / (knots[:, -1] - knots[:, 0])


def _powers(values: Floats, knots: Floats) -> Floats:
    """Return the truncated cubes, the excess over the last knot, the value and 1."""
    at = _unit_scale(knots, values)[..., None]
    # Cubes that ran on past the last knot would cancel there, and lose every digit far out.
    past = np.maximum(np.minimum(at, 1) - _unit_scale(knots, knots.T[:-1]).T, 0)
    return np.concatenate([past * past * past, np.maximum(at - 1, 0), at, np.ones_like(at)], axis=2)
