"""Rows with their strata, on the way from `StratifiedSurvival` to a Cox-type model deeper inside.

Pipelines and searches hand on only X and y, so in a fit the strata travel in y. A prediction has
no y. There the wrappers in between pass on `StratifiedRows` as they would any X.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing

from skinterp._nesting._children import descendants
from skinterp._nesting._declared import Declared, survival_tags
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints


@dataclass(frozen=True, eq=False)
class StratifiedRows:
    """Any X, with the code of each row's stratum and, for messages, the name of each code."""

    X: Any
    stratum: Ints
    names: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.stratum)

    def take(self, rows: Any) -> "StratifiedRows":
        """Return some of the rows."""
        return replace(self, X=_safe_indexing(self.X, rows), stratum=self.stratum[rows])


def carry_strata(model: Any, X: Any, outcome: Outcome) -> tuple[Any, Outcome]:
    """Move any strata from the outcome to the rows, unless the model's own likelihood uses them."""
    tags = survival_tags(model)
    if outcome.stratum is None or tags.cox_type or "stratum" not in tags.fields:
        return X, outcome
    return StratifiedRows(X, outcome.stratum), replace(outcome, stratum=None)


def first_row(X: Any, weight: Floats | None = None) -> Any:
    """Return the first row that has weight, whose curve shows a model's anchors and causes."""
    return _take(X, np.array([0 if weight is None else np.argmax(weight > 0)]))


def with_stand_ins(X: Any, weight: Floats | None) -> Any:
    """Put a row that the fit saw in place of each without weight, which a model might refuse."""
    if weight is None or weight.all():
        return X
    rows = np.arange(len(weight))
    rows[weight == 0] = np.resize(rows[weight > 0], np.sum(weight == 0))
    return _take(X, rows)


def _take(X: Any, rows: Ints) -> Any:
    return X.take(rows) if isinstance(X, StratifiedRows) else _safe_indexing(X, rows)


def strata_of(model: Any, X: Any) -> Iterator[tuple[str, Ints]]:
    """Yield the name and the rows of each stratum that any layer of a model finds in `X`."""
    for part in descendants(model):
        if isinstance(part, Declared):
            # A wrong argument is for the fit to report, and a step before may have renamed X.
            with suppress(ValueError):
                yield from part._strata(X).items()
