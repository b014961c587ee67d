"""How closely the incomplete columns depend on each other, and what that does to a chain.

The terms are taken as jointly normal, with precision ``P``. In a row whose blanks are ``S``,
drawing one column at a time forgets the last values slowly if ``P[S, S]``, scaled to a unit
diagonal, has a small eigenvalue. For two columns of partial correlation ``r`` the least is
``1 - |r|``, and a sweep keeps ``r^2`` of the past. The approximation plans the chain, and draws
nothing.
"""

import numpy as np
from scipy.linalg import block_diag, eigh

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._blocks import row_blocks
from skinterp.inference._term_design import Design

# The eigenvalue of two columns with a correlation of 0.7, of which a sweep still forgets half.
SLOW = 0.3
_LEAST_INFLATION = 0.15
_MOST_ROWS, _MOST_STEPS, _RIDGE = 5000, 100, 1e-5


class Dependence:
    """The joint normal approximation to a table with blanks.

    Attributes
    ----------
    missing_information : float
        The largest share of it in any combination of the columns.
    inflation : float
        By how much at most a term's variance exceeds that which the other columns leave.
    """

    def __init__(self, design: Design, features: Floats, blanks: Bools, weight: Floats) -> None:
        position = np.concatenate([np.full(len(own), j) for j, own in design.main.items()])
        rows = np.arange(len(weight))
        if len(rows) > _MOST_ROWS:
            rows = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
        values = features[rows][:, np.concatenate(list(design.main.values()))]
        precision, unknown = _normal_fit(values, blanks[rows][:, position], weight[rows])
        own = np.flatnonzero(blanks[:, position].any(axis=0))
        precision, unknown = precision[np.ix_(own, own)], unknown[np.ix_(own, own)]
        self.position = position[own]
        # The terms of one column move together, so each column's block is scaled to the identity.
        parts = [self.position == j for j in np.unique(self.position)]
        root = block_diag(*(np.linalg.cholesky(precision[np.ix_(k, k)]) for k in parts))
        scaling = np.linalg.inv(root)
        self.scaled = scaling @ precision @ scaling.T
        self.missing_information = float(np.linalg.eigvals(precision @ unknown).real.max())
        self.inflation = float(1 / np.linalg.eigvalsh(self.scaled)[0])

    def may_be_tied(self, blanks: Bools) -> Bools:
        """Mark the rows of `blanks` whose least eigenvalue Gershgorin's bound allows to be slow."""
        own, coupling = blanks[:, self.position], np.abs(self.scaled - np.eye(len(self.scaled)))
        return np.asarray((own @ coupling * own).max(axis=1) > 1 - SLOW)

    def tied(self, columns: Ints) -> Ints:
        """Return those of some columns that hold each other in place if all of them are blank."""
        own = np.flatnonzero(np.isin(self.position, columns))
        values, vectors = eigh(self.scaled[np.ix_(own, own)])
        slow = values < SLOW
        inflation = np.bincount(
            self.position[own], np.square(vectors[:, slow]) @ (1 / values[slow])
        )
        return np.flatnonzero(inflation > _LEAST_INFLATION)

    def least_eigenvalue(self, groups: list[Ints]) -> float:
        """Return that of a row in which each of some `groups` of columns is drawn in one step."""
        parts = [np.flatnonzero(np.isin(self.position, each)) for each in groups]
        own = np.concatenate(parts)
        steps = block_diag(*(self.scaled[np.ix_(k, k)] for k in parts))
        return float(eigh(self.scaled[np.ix_(own, own)], steps, eigvals_only=True)[0])


def _normal_fit(values: Floats, blank: Bools, weight: Floats) -> tuple[Floats, Floats]:
    """Fit a normal by EM; return its precision, and the mean covariance of the blanks.

    Given the rest of their row, the blanks ``S`` have the covariance ``inv(P[S, S])``, and the mean
    at which ``(P (x - mean))[S]`` is 0.
    """
    weight, size = weight / weight.sum(), values.shape[1]
    values = (values - values.mean(axis=0)) / values.std(axis=0).clip(1e-12)
    n_blanks, batches = blank.sum(axis=1), []
    for k in np.unique(n_blanks[n_blanks > 0]):
        alike = np.flatnonzero(n_blanks == k)
        for part in row_blocks(len(alike), k * k):
            batches.append((alike[part, None], np.nonzero(blank[alike[part]])[1].reshape(-1, k)))
    precision = np.eye(size)
    for _ in range(_MOST_STEPS):
        pull, unknown = values @ precision, np.zeros(size * size)
        for rows, own in batches:
            covariance = np.linalg.inv(precision[own[:, :, None], own[:, None, :]])
            values[rows, own] -= (covariance @ pull[rows, own][:, :, None])[:, :, 0]
            cells = own[:, :, None] * size + own[:, None, :]
            unknown += np.bincount(
                cells.ravel(), (covariance * weight[rows, None]).ravel(), size**2
            )
        values -= weight @ values
        covariance = (values.T * weight) @ values + unknown.reshape(size, size)
        # The ridge keeps the inverse finite where one column is a function of others.
        last, precision = precision, np.linalg.inv(covariance + _RIDGE * np.eye(size))
        if np.abs(np.log(np.diag(precision) / np.diag(last))).max() < 0.01:
            break
    return precision, unknown.reshape(size, size)
