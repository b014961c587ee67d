"""The covariance of a fit's coefficients, and which of them the data determine.

It is the inverse ``V`` of the information or, where `Sampling` says so, Lin and Wei's sandwich
``V (sum of U U') V``, with ``U`` the score of one independent unit.

Source: "Robust variance" in the manual of R survival's ``coxph``.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._clusters import cluster_df
from skinterp.inference._sampling import Sampling

# Information per event, in standardised columns, that cannot be told from rounding.
_NO_INFORMATION = 1e-10
_FLAT = 1e-6


class Precision:
    """What the likelihood knows about the coefficients of an unpenalised fit.

    `sizes` holds the range and the standard deviation of what each parameter multiplies, and
    `reweighted` gives the derivatives at the same parameters under other weights.

    Attributes
    ----------
    covariance : ndarray of shape (n_features, n_features)
        Robust if it has to be.
    inverse : ndarray of shape (n_features, n_features)
        The inverse of the information, in the directions that have any.
    spread : ndarray of shape (n_features,)
        The columns' standard deviations, in whose units `floor` is no information.
    """

    def __init__(
        self,
        sizes: Floats,
        weight: Floats,
        event_weight: float,
        derivatives: Any,
        sampling: Sampling,
        reweighted: Callable[[Floats], Any],
        *,
        constrained: bool,
    ) -> None:
        self._weight, self._sampling = weight, sampling
        extent, spread = sizes
        self._varies, self._extent = extent > 0, np.where(extent > 0, extent, 1.0)
        self.spread: Floats = np.where(extent > 0, spread, 1.0)
        self.floor = _NO_INFORMATION * event_weight
        information = derivatives.information()
        self.inverse, self._unseen = self._invert(information)
        score = derivatives.score()
        self.newton_step: Floats = self.inverse @ score
        if constrained:  # On a constraint the score is not 0, so only flat directions can tell.
            self.newton_step -= self._invert(information, _FLAT * event_weight)[0] @ score
        # What the coefficients, in one Newton step, and the information owe to each cluster.
        self._changes: list[Floats] = []
        self._losses: list[Floats] = []
        for cluster in range(0 if sampling.shares is None else len(sampling.shares)):
            rest = reweighted(weight * (sampling.unit != cluster))
            left = rest.information()
            self._changes.append(-self._invert(left)[0] @ (rest.score() - score))
            self._losses.append(information - left)
        self.covariance = self.inverse
        if sampling.robust:
            totals = sampling.totals(self.influence(derivatives))
            self.covariance = totals.T @ totals

    def influence(self, derivatives: Any) -> Floats:
        """Return the derivative of the coefficients by each row's weight.

        With few clusters, each one's rows are shifted so that they sum to the jackknife's change.
        """
        influence: Floats = derivatives.score_residuals @ self.inverse
        shares, unit = self._sampling.shares, self._sampling.unit
        if shares is None or unit is None:
            return influence
        wanted = np.array(self._changes) * (1 - shares[:, None])
        gap = wanted - self._sampling.sum_by_unit(influence * self._weight[:, None])
        size = np.where(shares > 0, shares * self._weight.sum(), 1.0)
        return influence + (gap / size[:, None])[unit]

    def df(self, members: Ints, weights: Floats) -> Floats:
        """Return the degrees of freedom of the error of each ``weights @ coef[members]``."""
        if not self._losses:
            return np.full(len(weights), np.inf)
        direction = weights @ self.inverse[members]
        parts = ((direction @ np.array(self._losses)) * direction).sum(axis=2)
        return cluster_df(parts.clip(1e-150))

    def is_known(self, members: Ints, weights: Floats) -> Bools:
        """Tell whether each ``weights @ coef[members]`` has one finite estimate.

        A collinear term lies partly in a direction without information. So does a separated one
        that the solver has followed far enough; short of that, Newton's next step still moves it.
        """
        loading = _unit_rows(weights / self.spread[members]) @ self._unseen[members]
        step = (self.newton_step * self._extent)[members]
        moved = _unit_rows(weights / self._extent[members]) @ step
        return np.asarray((np.abs(loading).max(axis=1, initial=0) < 1e-4) & (np.abs(moved) < 0.01))

    def _invert(self, information: Floats, floor: float = 0.0) -> tuple[Floats, Floats]:
        """Return the inverse where there is information, and the directions without any."""
        scale = self._varies / self.spread
        values, directions = np.linalg.eigh(information * np.outer(scale, scale))
        seen = values > max(floor, self.floor)
        root = directions[:, seen] / np.sqrt(values[seen]) / self.spread[:, None]
        return root @ root.T, directions[:, ~seen]


def _unit_rows(rows: Floats) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300))
