"""Small pieces that the tables and tests share."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, stdtrit

from skinterp._checks import as_column, check_pairing
from skinterp._utils._arguments import Floats, Ints, check_number
from skinterp._utils._levels import is_declared, learn_levels
from skinterp._utils._spelling import plain_spelling
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataQualityWarning

# What the user's own `make_target` can put in an outcome.
PUBLIC_FIELDS = frozenset({"causes", "entry", "subject"})
_MOST_GROUPS = 1000
# Student's t is the normal here, and SciPy's functions of it take no infinity.
NORMAL_DF = 1e15


def read_grouping(values: Any, y: Any, n_rows: int, name: str) -> tuple[Ints, list[Any]]:
    """Return a code per row and the labels, sorted or in the order of their categories.

    Stray spaces and rare slips of letter case make no label of their own.
    """
    if isinstance(values, str):
        raise ValueError(f"{name} must hold a label per row, such as X[{values!r}]; got a name.")
    check_pairing(y, values, name=name)
    declared = isinstance(values, pd.Categorical | pd.CategoricalIndex) or is_declared(values)
    codes, labels = pd.factorize(values if declared else as_column(values, name), sort=True)
    if len(codes) != n_rows:
        raise ValueError(f"{name} has {len(codes)} values, but y has {n_rows} rows.")
    labels = [", ".join(map(str, each)) if isinstance(each, tuple) else each for each in labels]
    blank = [isinstance(label, str) and not label.strip() for label in labels]
    if (missing := np.append(blank, True).astype(bool)[codes]).any():
        raise ValueError(
            f"{name} holds {missing.sum()} missing value(s), the first at position "
            f"{missing.argmax()}; drop those rows, or label them, for example as 'unknown'."
        )
    if not any(isinstance(label, str) for label in labels):
        return np.asarray(codes, dtype=np.intp), list(labels)
    merged, levels = learn_levels(np.asarray(labels, dtype=object)[codes])
    if declared:
        order = pd.unique(merged[np.argsort(codes, kind="stable")])
        merged, levels = np.argsort(order)[merged], [levels[i] for i in order]
    text = pd.Series(levels)
    if len(alike := text[text.map(plain_spelling).duplicated(keep=False)]):
        warn(
            f"{name} holds labels that differ only in case, {alike.tolist()[:6]}, and each is a "
            "group of its own. If they are one group, spell them alike.",
            DataQualityWarning,
        )
    return merged, levels


def check_few_groups(labels: list[Any], n_rows: int) -> None:
    """Refuse a measurement or an identifier that was given in place of groups."""
    if len(labels) > min(_MOST_GROUPS, max(n_rows // 2, 20)):
        raise ValueError(
            f"by has {len(labels)} distinct values in {n_rows} rows. It must name a few groups; "
            "cut a measurement into bands, for example with pandas.cut."
        )


def check_level(level: float) -> None:
    """Refuse a coverage that is no probability."""
    check_number("level", level, low=0, high=1, closed="neither")


def quantile(level: float, df: Any = np.inf) -> Any:
    """Return the number of standard errors on each side of an interval: Student's, or normal."""
    check_level(level)
    return stdtrit(np.minimum(df, NORMAL_DF), 0.5 + level / 2)


def wald_pvalue(statistic: float, n_terms: int, df: float) -> float:
    """Refer a Wald statistic to chi-square, or to Hotelling's law if its covariance has `df`."""
    if np.isinf(df):
        return float(chdtrc(n_terms, statistic))
    if not 0 < n_terms < df + 1:
        return np.nan
    left = df - n_terms + 1
    return float(fdtrc(n_terms, left, statistic * left / (n_terms * df)))


def sum_over_spans(start: Ints, stop: Ints, values: Floats, size: int) -> Floats:
    """Sum, at each of `size` places, the values whose span ``start:stop`` covers it."""
    change = np.bincount(start, values, size + 1) - np.bincount(stop, values, size + 1)
    return np.cumsum(change[:size], dtype=np.float64)


def chi_square(score: Floats, variance: Floats, floor: float) -> tuple[float, int]:
    """Return ``score' variance^-1 score`` and its degrees, over the variances above `floor`."""
    values, directions = np.linalg.eigh(variance)
    seen = values > floor
    if not seen.any():
        return np.nan, 0
    return float(np.sum((score @ directions[:, seen]) ** 2 / values[seen])), int(seen.sum())
