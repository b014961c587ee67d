"""Every real cohort that a benchmark uses, as a raw frame and an outcome."""

from functools import cache, partial

import numpy as np
import pandas as pd
from sksurv import datasets as bundled

from skinterp import datasets, make_target

Cohort = tuple[pd.DataFrame, np.ndarray]
# As the pages print them.
NAMES = {
    "flchain_circulatory": "flchain",
    "tcga_brca": "TCGA-BRCA",
    "whas461_undated": "WHAS461, undated",
    **{
        name: name.upper()
        for name in ("gse7390", "dbcd", "whas500", "whas461", "gbsg2", "metabric")
    },
    **{
        name: name for name in ("flchain", "veterans", "rott2", "pbc", "colon", "nwtco", "support2")
    },
}


def _survset(name: str) -> Cohort:
    from SurvSet.data import SurvLoader

    table = SurvLoader().load_dataset(name)["df"]
    return table.drop(columns=["pid", "event", "time"]), make_target(table["time"], table["event"])


def _flchain(cause: str | None = None) -> Cohort:
    """Death from any cause, or from one with the others censored; `chapter` names the cause."""
    X, y = bundled.load_flchain()
    event = y["death"] if cause is None else y["death"] & (X["chapter"] == cause).to_numpy()
    return X.drop(columns="chapter"), make_target(y["futime"], event)


def _whas461_undated() -> Cohort:
    """Leave out the date of entry, which fixes when a survivor is censored."""
    X, y = _survset("whas500")
    return X.drop(columns=["fac_year", "num_week"]), y


_LOADERS = {
    "gbsg2": bundled.load_gbsg2,
    "whas500": bundled.load_whas500,
    "whas461": partial(_survset, "whas500"),  # the version in the interpolation paper
    "whas461_undated": _whas461_undated,
    "veterans": bundled.load_veterans_lung_cancer,
    "gse7390": bundled.load_breast_cancer,
    "flchain": _flchain,
    "flchain_circulatory": partial(_flchain, "Circulatory"),
    "metabric": datasets.fetch_metabric,
    "tcga_brca": datasets.fetch_tcga_brca,
    "dbcd": partial(_survset, "DBCD"),
    **{name: partial(_survset, name) for name in ("rott2", "pbc", "colon", "nwtco", "support2")},
}


@cache
def load_cohort(name: str) -> Cohort:
    """Return the features and an outcome with the fields ``event`` and ``time``."""
    X, y = _LOADERS[name]()
    event, time = y.dtype.names
    return X, make_target(y[time], y[event])
