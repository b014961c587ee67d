"""Cause-specific Cox models: ``S = exp(-sum of r_k A_k)``, each drop split as ``r_k dA_k``.

Source: the manual of R riskRegression's ``predict.CauseSpecificCox``, whose survival this is at
``product.limit=FALSE``. Splitting the drop, so that incidences sum to ``1 - S``, is our own.
"""

import numpy as np

from skinterp._utils._arguments import Floats, Ints
from skinterp.curves._cox_shortcuts import CoxSums
from skinterp.curves._sources import ProportionalHazards, Rows, Source, as_shares


class CompetingCox(Source):
    """Causes that each have proportional hazards, on the same anchors.

    `log_baselines` has shape (n_causes, n_anchors), and `log_risks` (n_rows, n_causes).
    """

    def __init__(
        self, log_baselines: Floats, log_risks: Floats, sums: CoxSums | None = None
    ) -> None:
        self.log_baselines = log_baselines
        self.log_risks = log_risks
        self.n_rows, self.n_causes = log_risks.shape
        self.sums = CoxSums(log_baselines, log_risks) if sums is None else sums

    @classmethod
    def of(cls, source: ProportionalHazards) -> "CompetingCox":
        """Regard one kind of event as the only cause."""
        return cls(source.log_baseline[None], source.log_risk[:, None])

    def take(self, rows: Rows) -> Source:
        return CompetingCox(self.log_baselines, self.log_risks[rows], self.sums)

    def read(self, columns: Ints) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(self._log_hazards(columns)).sum(axis=0))

    def cause_drops(self, stop: int) -> Floats:
        columns = np.arange(stop)
        return self.shares(columns) * -np.diff(self.read(columns), prepend=1.0)

    def net_survival(self, cause: int) -> Source:
        return ProportionalHazards(self.log_baselines[cause], self.log_risks[:, cause])

    def shares(self, columns: Ints) -> Floats:
        """Return the causes' shares of the hazard at some anchors, of shape (n_causes, n, m)."""
        now = self.log_baselines[:, columns]
        before = np.where(columns > 0, self.log_baselines[:, columns - 1], -np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_jumps = np.where(now > before, now + np.log(-np.expm1(before - now)), -np.inf)
            log_jumps = self._for_rows(log_jumps)
            largest = log_jumps.max(axis=0)
            # Infinite jumps share equally, as do those of 0.
            return as_shares(np.where(log_jumps == largest, 1.0, np.exp(log_jumps - largest)))

    def _log_hazards(self, columns: Ints) -> Floats:
        return self._for_rows(self.log_baselines[:, columns])

    def _for_rows(self, logs: Floats) -> Floats:
        return (logs[:, None] if logs.ndim == 2 else logs) + self.log_risks.T[:, :, None]
