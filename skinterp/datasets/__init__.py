"""Public cohorts, and simulated ones whose true risk is known."""

from skinterp.datasets._competing import make_competing_survival
from skinterp.datasets._fetch import fetch_metabric, fetch_tcga_brca
from skinterp.datasets._simulate import make_nonlinear_survival

__all__ = [
    "fetch_metabric",
    "fetch_tcga_brca",
    "make_competing_survival",
    "make_nonlinear_survival",
]
