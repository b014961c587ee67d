"""Errors from few clusters: the delete-a-cluster jackknife, with limits from Student's t.

A sandwich error from ``G`` clusters is too small, and is itself uncertain. With ``d_g`` the
change of an estimate when cluster ``g`` is left out, the variance is ``(G - 1) / G * sum(d_g^2)``.
It has one degree of freedom less than the effective number of clusters, ``1 / sum(share_g^2)``.
Equal clusters give the usual factor ``G / (G - 1)`` and ``G - 1`` degrees.
"""

import numpy as np

from skinterp._utils._arguments import Floats

# From this many clusters on, the plain sandwich and the normal distribution serve, as in R.
FEW_CLUSTERS = 25


def jackknife_factors(shares: Floats) -> Floats:
    """Return what multiplies each cluster's influence on a mean, given its share of the weight."""
    n_clusters = np.count_nonzero(shares)
    factors: Floats = np.sqrt((n_clusters - 1) / n_clusters) / (1 - shares)
    return factors


def cluster_df(shares: Floats) -> Floats:
    """Return the degrees of freedom, given the clusters' parts of the information on axis 0."""
    df: Floats = np.maximum(shares.sum(axis=0) ** 2 / (shares**2).sum(axis=0) - 1, 1.0)
    return df
