"""Shapley values of the risk by one time, which the shap package computes and draws."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from skinterp._utils._arguments import Floats, check_seed, import_extra
from skinterp._utils._blocks import BLOCK_VALUES
from skinterp._utils._held_out import scoring_held_out
from skinterp._utils._warnings import ignoring
from skinterp.exceptions import DataQualityWarning
from skinterp.inspection._coded_table import CodedTable, as_rows
from skinterp.inspection._horizon_risk import HorizonRisk

_DEFAULT_BACKGROUND, _MOST_BACKGROUND = 100, 1000
_MOST_EXACT = 10  # columns
_EVALUATIONS = 500
_ROUND_OFF = 1e-15


def explain(
    model: Any,
    X: Any,
    time: float,
    *,
    background: Any = None,
    cause: Any = None,
    random_state: Any = None,
) -> Any:
    """Split each row's predicted risk by `time` among the columns of the raw table.

    A column's Shapley value is what its value adds to the risk, in place of the values that
    `background` has, averaged over the orders in which the columns could be revealed. Up to
    10 columns every order counts; with more, orders are drawn. Either way a row's values and the
    base value add up to its risk, and a column that the model ignores gets 0. Needs shap.

    Parameters
    ----------
    model : fitted estimator
        Any model, Pipeline or search that gives survival curves.
    X : array-like of shape (n_samples, n_features)
        Rows to explain, as `model` takes them: text, categories and blanks are fine.
    time : float
        The horizon.
    background : array-like of shape (n_background, n_features), default=None
        The patients with whom each row is compared, such as the training rows. Of more than
        1,000, that many are drawn. By default up to 100 rows are drawn from `X`.
    cause : str or int, default=None
        With competing causes, the one whose incidence is explained; None is the first.
    random_state : int or RandomState, default=None
        Seeds the draws of rows and of orders.

    Returns
    -------
    shap.Explanation of shape (n_samples, n_features)
        ``values`` are differences in risk, and ``base_values`` the mean risk of the background.
        ``data`` holds `X` as numbers, with text by the position of its level; ``display_data``
        then holds it as it was.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.inspection import explain
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox(10)).fit(X, y)
    >>> explain(model, X[:2], 1825, background=X[:50]).shape  # doctest: +SKIP
    (2, 8)
    """
    shap = import_extra("shap", "explain")
    rng, rows = check_seed(random_state), as_rows(X, "X")
    if background is None and rows.shape[0] == 1:
        raise ValueError(
            "X has one row, and compared with itself every value would be 0. Pass the patients "
            "to compare it with, such as the training rows, as background=."
        )
    others = rows if background is None else as_rows(background, "background")
    most = _DEFAULT_BACKGROUND if background is None else _MOST_BACKGROUND
    drawn = np.sort(rng.permutation(others.shape[0])[:most])
    table = CodedTable(_safe_indexing(others, drawn), rows)
    # The model speaks once of the real rows, and not again of each mixture of them.
    risk = HorizonRisk(model, time, cause=cause)
    risk.predict(rows)
    if background is not None:
        risk.predict(table.decode(table.background))

    def predict(codes: Floats) -> Floats:
        return risk.predict(table.decode(codes))

    masker = shap.maskers.Independent(table.background, max_samples=most)
    n_columns = len(table.names)
    with _global_generator_kept(), ignoring(DataQualityWarning), scoring_held_out():
        if n_columns <= _MOST_EXACT:
            explainer, budget = shap.ExactExplainer(predict, masker), 2**n_columns
        else:
            explainer = shap.PermutationExplainer(predict, masker, seed=rng.randint(2**31))
            budget = max(_EVALUATIONS, 2 * n_columns + 1)
        batch_size = max(1, 16 * BLOCK_VALUES // table.background.size)
        found = explainer(table.rows, max_evals=budget, batch_size=batch_size, silent=True)
    data, display_data = table.for_plots()
    return shap.Explanation(
        np.where(np.abs(found.values) < _ROUND_OFF, 0.0, found.values).reshape(data.shape),
        base_values=np.ravel(found.base_values),
        data=data,
        display_data=display_data,
        feature_names=table.names,
    )


@contextmanager
def _global_generator_kept() -> Iterator[None]:
    """Restore NumPy's global generator, which shap seeds and draws from."""
    state = np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
