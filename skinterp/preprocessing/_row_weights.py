"""What the case weights of a table mean to its preparation."""

from typing import NamedTuple

import numpy as np

from skinterp._utils._arguments import Floats, Ints, are_counts, to_effective_size


class RowWeights(NamedTuple):
    """The positive weights of some rows. Means take `weight`; rules of "enough" take `patients`."""

    weight: Floats
    patients: Floats

    @classmethod
    def of(cls, weight: Floats) -> "RowWeights":
        """Take whole weights as counts; scale others to sum to Kish's effective sample size."""
        if are_counts(weight):
            return cls(weight, weight)
        return cls(to_effective_size(weight / weight.max()), np.ones(len(weight)))

    def sample(self, values: Floats, most: int) -> Ints | slice:
        """Return up to `most` rows that need no weights, as each is taken in proportion to its own.

        They lie evenly through the rows in an order of their values, so the file's cannot matter.
        """
        if len(values) <= most and (self.weight == 1).all():
            return slice(None)
        order = np.argsort(np.nan_to_num(values) @ np.sqrt(np.arange(values.shape[1]) + 2))
        total = np.cumsum(self.weight[order])
        return order[np.searchsorted(total, np.arange(0.5, total[-1], np.ceil(total[-1] / most)))]
