"""Random numbers for one completed table, stratified over the tables (Latin hypercube sampling).

Each table sees independent uniforms, as if it were alone. Across ``m`` tables, each of those
falls once in every ``m``-th of its range, so the pooled estimate hardly depends on the seed,
while the variance between the tables stays.

Source: the documentation of ``scipy.stats.qmc.LatinHypercube``.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from skinterp._utils._arguments import Floats


@dataclass(frozen=True, eq=False)
class Noise:
    """The numbers of table `number` among `n_tables`, whose `shared` generators run in step."""

    rng: np.random.Generator
    shared: np.random.Generator
    number: int = 0
    n_tables: int = 1

    def uniform(self, size: int) -> Floats:
        """Draw from (0, 1)."""
        if self.n_tables == 1:
            return self.rng.uniform(1e-12, 1, size)
        ranks = self.shared.permuted(np.tile(np.arange(self.n_tables), (size, 1)), axis=1)
        return np.asarray(
            (ranks[:, self.number] + self.rng.uniform(1e-12, 1, size)) / self.n_tables
        )

    def normal(self, size: int) -> Floats:
        """Draw from the standard normal distribution."""
        return np.asarray(ndtri(self.uniform(size)))
