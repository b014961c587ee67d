"""The covariance of a fit's coefficients, and which of them the data determine.

It is the inverse ``V`` of the information or, where `Sampling` says so, Lin and Wei's sandwich
``V (sum of U U') V``, with ``U`` the score of one independent unit.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from skinterp._cox import Derivatives
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._clusters import cluster_df
from skinterp.inference._sampling import Sampling

# Information per event, in standardised columns, that cannot be told from rounding.
_NO_INFORMATION = 1e-10


class Precision:
    """What the likelihood knows about the coefficients of an unpenalised fit.

    `reweighted` gives the derivatives at the same coefficients under other weights.

    Attributes
    ----------
    inverse : ndarray of shape (n_features, n_features)
        The inverse of the information, in the directions that have any.
    spread : ndarray of shape (n_features,)
        The columns' standard deviations, in whose units `floor` is no information.
    """

    def __init__(
        self,
        features: Floats,
        weight: Floats,
        event_weight: float,
        derivatives: Derivatives,
        sampling: Sampling,
        reweighted: Callable[[Floats], Derivatives],
    ) -> None:
        self._weight, self._derivatives, self._reweighted = weight, derivatives, reweighted
        self.sampling = sampling
        rows = features if weight.all() else features[weight > 0]
        extent = np.ptp(rows, axis=0)
        self._varies, self._extent = extent > 0, np.where(extent > 0, extent, 1.0)
        self.spread: Floats = np.where(extent > 0, rows.std(axis=0), 1.0)
        self.floor = _NO_INFORMATION * event_weight
        self._information = derivatives.information()
        self.inverse, self._unseen = self._invert(self._information)
        self.newton_step: Floats = self.inverse @ derivatives.score()

    @cached_property
    def covariance(self) -> Floats:
        """The covariance of the coefficients, robust if it has to be."""
        if not self.sampling.robust:
            return self.inverse
        totals = self.sampling.totals(self.influence)
        return totals.T @ totals

    @cached_property
    def influence(self) -> Floats:
        """The derivative of the coefficients by each row's weight.

        With few clusters, each one's rows are shifted so that they sum to the jackknife's change.
        """
        influence: Floats = self._derivatives.score_residuals @ self.inverse
        shares, unit = self.sampling.shares, self.sampling.unit
        if shares is None or unit is None:
            return influence
        wanted = self._without_each_cluster[0] * (1 - shares[:, None])
        gap = wanted - self.sampling.sum_by_unit(influence * self._weight[:, None])
        size = np.where(shares > 0, shares * self._weight.sum(), 1.0)
        return influence + (gap / size[:, None])[unit]

    def df(self, features: Ints, contrast: Floats) -> Floats:
        """Return the degrees of freedom of the error of each ``contrast @ coef[features]``."""
        if self.sampling.shares is None:
            return np.full(len(contrast), np.inf)
        direction = contrast @ self.inverse[features]
        parts = ((direction @ self._without_each_cluster[1]) * direction).sum(axis=2)
        return cluster_df(parts.clip(1e-150))

    def is_known(self, features: Ints, contrast: Floats) -> bool:
        """Tell whether each ``contrast @ coef[features]`` has one finite estimate.

        A collinear term lies partly in a direction without information. So does a separated one
        that the solver has followed far enough; short of that, Newton's next step still moves it.
        """
        loading = _unit_rows(contrast / self.spread[features]) @ self._unseen[features]
        step = (self.newton_step * self._extent)[features]
        moved = _unit_rows(contrast / self._extent[features]) @ step
        return bool(np.abs(loading).max(initial=0) < 1e-4 and np.abs(moved).max(initial=0) < 0.01)

    @cached_property
    def _without_each_cluster(self) -> tuple[Floats, Floats]:
        """What the coefficients, in one Newton step, and the information owe to each cluster."""
        assert self.sampling.shares is not None
        changes, losses = [], []
        for cluster in range(len(self.sampling.shares)):
            rest = self._reweighted(self._weight * (self.sampling.unit != cluster))
            information = rest.information()
            changes.append(-self._invert(information)[0] @ rest.score())
            losses.append(self._information - information)
        return np.array(changes), np.array(losses)

    def _invert(self, information: Floats) -> tuple[Floats, Floats]:
        """Return the inverse where there is information, and the directions without any."""
        scale = self._varies / self.spread
        values, directions = np.linalg.eigh(information * np.outer(scale, scale))
        seen = values > self.floor
        root = directions[:, seen] / np.sqrt(values[seen]) / self.spread[:, None]
        return root @ root.T, directions[:, ~seen]


def _unit_rows(rows: Floats) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300))
