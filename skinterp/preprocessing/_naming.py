"""Arguments of a model that name the user's columns, although the model sees only their terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from skinterp._nesting import descendants
from skinterp._utils._arguments import Bools
from skinterp.preprocessing._tabular import TablePreparer
from skinterp.preprocessing._terms import find_columns


class NamesColumns:
    """Mixin of a model with such an argument; list it before ``BaseEstimator``."""

    n_features_in_: int

    def _named_terms(self, asked: Any, argument: str) -> Bools:
        """Mark the model's columns that come from those asked for; a product needs both."""
        own = vars(self)
        names, sources = own.get("_stated_terms") or (
            list(own.get("feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])),
            np.arange(self.n_features_in_)[:, None],
        )
        positions = find_columns(asked, names, argument)
        if not positions:
            return np.zeros(self.n_features_in_, dtype=np.bool_)
        if len(sources) != self.n_features_in_:
            raise ValueError(
                f"{argument} names columns of the table, but a step between tabular_pipeline and "
                "the model has changed them. Put the model straight into tabular_pipeline."
            )
        return np.asarray(np.isin(sources, positions).all(axis=1))

    def __sklearn_clone__(self) -> Self:
        # Wrappers and searches fit clones, perhaps in another process.
        copy: Self = super().__sklearn_clone__()  # type: ignore[misc]
        if "_stated_terms" in vars(self):
            vars(copy)["_stated_terms"] = vars(self)["_stated_terms"]
        return copy


@contextmanager
def stating_terms(estimator: Any, preparer: TablePreparer, *, is_last: bool) -> Iterator[None]:
    """While `estimator` is fitted to a preparer's terms, let its models know their columns.

    Unless the preparer `is_last` before it, no term is known to be the same when it arrives.
    """
    models = [m for m in descendants(estimator, thaw=False) if isinstance(m, NamesColumns)]
    if models:
        sources = [[f.position for f in term.factors or (term, term)] for term in preparer.terms()]
        stated = preparer.column_names(), np.array(sources if is_last else [])
        for model in models:
            vars(model)["_stated_terms"] = stated
    try:
        yield
    finally:
        for model in descendants(estimator, fitted=True, thaw=False) if models else ():
            vars(model).pop("_stated_terms", None)
