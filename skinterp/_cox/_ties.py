"""Efron's rule for tied event times, for any number of them.

Where ``d`` events of total risk ``D`` tie in a risk set of risk ``R``, Breslow's rule takes
``log(R)`` for each. Efron's lets them leave one after another, each taking an equal part of
``D`` along, and so takes the mean of::

    log(R - l / d * D),    l = 0, ..., d - 1.

A weight of a million must not cost a million logarithms. The summand is smooth except near its
end, so the last 16 terms are kept and the others are cut into runs that double in length. Each
run is summed by an 8-point Gauss rule, to about twelve digits. Unlike the closed form in gamma
functions, that cancels nothing, and the same points serve every derivative.

Source: "Efron approximation" in R survival's ``validate`` vignette.
"""

import numpy as np

from skinterp._utils._arguments import Floats, Ints

TIES = ("auto", "breslow", "efron")

_POINTS = 8
# More tied events change the mean by less than rounding, and the last term would be lost in it.
_MOST_TIED = 1e12


def resolve_ties(ties: str, has_counts: bool) -> str:
    """Return the rule to fit by: ``"auto"`` is ``"efron"`` unless the weights are counts.

    The two differ only in ``d``, which is the summed weight of the tied events under ``"auto"``,
    and their number of rows under ``"efron"``, as in R.
    """
    return "efron" if ties == "auto" and not has_counts else ties


def efron_terms(n_tied: Floats) -> tuple[Ints, Floats, Floats]:
    """Return each term's slot, fraction and share, for numbers of events of shape (..., n_slots).

    A slot's mean is ``sum(share * log(R - fraction * D))`` over its terms, of which it has one at
    least. Leading axes share the layout, and give unused terms the share 0.
    """
    n_tied = n_tied.clip(1, _MOST_TIED)
    most = n_tied.reshape(-1, n_tied.shape[-1]).max(axis=0)
    last_run = np.ceil(np.log2(most / _POINTS)).clip(0).astype(np.intp)
    sizes = _POINTS * last_run + np.minimum(most - _before(last_run), _POINTS).astype(np.intp)
    slot = np.repeat(np.arange(len(sizes)), sizes)
    run, point = np.divmod(np.arange(len(slot)) - (np.cumsum(sizes) - sizes)[slot], _POINTS)

    # Terms are counted from the end: `left` events have yet to leave the risk set.
    d, before = n_tied.take(slot, axis=-1), _before(run)
    length = (d - before).clip(0, np.maximum(before, _POINTS))
    left, weight = np.broadcast_to(before + point + 1, d.shape).copy(), 1.0 * (point < length)
    if (long := length > _POINTS).any():
        lengths, which = np.unique(length[long], return_inverse=True)
        nodes, weights = _gauss_rule(lengths)
        point = np.broadcast_to(point, d.shape)[long]
        left[long] += nodes[which, point] - (point + 1)
        weight[long] = weights[which, point]
    return slot, (1 - left / d).clip(0), weight / d


def _before(run: Ints) -> Floats:
    """Return the number of terms in the runs before each: 0, 8, 16, 32 and so on."""
    return _POINTS * np.floor(2.0 ** (run - 1))


def _gauss_rule(lengths: Floats) -> tuple[Floats, Floats]:
    """Return the nodes and weights that stand for a sum over ``1, ..., length``.

    They are the eigenvalues, and squared first components, of the recurrence matrix of the
    polynomials that are orthogonal on those points (Golub and Welsch's method).
    """
    k, m = np.arange(1, _POINTS), lengths[:, None]
    recurrence = np.zeros((len(lengths), _POINTS, _POINTS))
    recurrence[:, k, k - 1] = k / 2 * np.sqrt((m**2 - k**2) / (4 * k**2 - 1))
    nodes, vectors = np.linalg.eigh(recurrence)
    return nodes + (m + 1) / 2, m * vectors[:, 0] ** 2
