"""Reading the curves of any fitted model, ours or another library's."""

import copy
import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing
from sksurv.functions import StepFunction

from skinterp._nesting._declared import Declared
from skinterp._nesting._protocols import (
    gives_curves,
)
from skinterp._nesting._strata import first_row
from skinterp._nesting._unwrap import unwrap
from skinterp._utils._arguments import Ints
from skinterp._utils._blocks import BLOCK_VALUES
from skinterp._utils._frames import row_labels
from skinterp.curves import (
    Computed,
    Dense,
    Source,
    SubjectCurve,
    SurvivalCurves,
    check_anchor_times,
    check_survival,
)

# Up to here a foreign model is read at once; past it, a copy is kept and read in blocks.
_EAGER_VALUES = 16 * BLOCK_VALUES


def predict_survival_function(estimator: Any, X: Any, *, times: ArrayLike | None = None) -> Any:
    """Predict survival curves through any nesting of Pipelines, searches and frozen models.

    Parameters
    ----------
    estimator : fitted estimator
        A model of skinterp or scikit-survival, alone or wrapped.
    X : array-like of shape (n_samples, n_features)
        Rows to predict, as the outermost estimator takes them.
    times : array-like of shape (n_times,), default=None
        If given, return the values at these times, in the order asked.

    Returns
    -------
    SurvivalCurves or ndarray of shape (n_samples, n_times)
        The curves, or their values if `times` is given.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, predict_survival_function, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> search = GridSearchCV(tabular_pipeline(RidgeCox()), {"model__alpha": [1, 100]}).fit(X, y)
    >>> predict_survival_function(search, X[:3], times=[365, 1825]).shape
    (3, 2)
    """
    model, features = unwrap(estimator, X)
    curves = model_curves(model, features)
    return curves._with_index(row_labels(X)) if times is None else curves(times)


def check_gives_curves(model: Any) -> None:
    """Refuse a model that only ranks subjects."""
    if model is None or isinstance(model, str):
        raise ValueError(
            f"Expected a survival model; got {model!r}. If a search fills the last step of a "
            "Pipeline, put any of its candidates there to begin with."
        )
    name = type(model).__name__
    if type(model).__module__.startswith("lifelines."):
        raise ValueError(
            f"{name} is not a scikit-learn estimator; pass LifelinesSurvival({name}())."
        )
    if not gives_curves(model):
        raise ValueError(
            f"{name} cannot give survival curves: it has no predict_survival_function. Choose a "
            "model that has one, such as a Cox model, a survival forest or a network."
        )


def model_curves(model: Any, X: Any) -> SurvivalCurves:
    """Return the curves of a fitted model that is not wrapped in anything."""
    check_gives_curves(model)
    if isinstance(model, Declared):
        curves: SurvivalCurves = model._curves(X)  # type: ignore[attr-defined]
        return curves
    X = np.asarray(X) if isinstance(X, list | tuple) else X
    if "return_array" not in inspect.signature(model.predict_survival_function).parameters:
        return as_curves(model.predict_survival_function(X))
    rows = np.arange(X.shape[0])
    times = as_curves(model.predict_survival_function(_safe_indexing(X, rows[:1]))).times
    if len(rows) * len(times) <= _EAGER_VALUES:
        return SurvivalCurves(times, model.predict_survival_function(X, return_array=True))
    # Copies, so that the curves stay as they are when the model is refitted or X is edited.
    read = partial(_read_foreign, copy.deepcopy(model), copy.deepcopy(X), len(times))
    return SurvivalCurves._from_source(times, Computed(read, rows, len(times)))


def predicted_cause(model: Any, X: Any) -> str | None:
    """Return the cause that a fitted model's ``predict`` is about; None if it knows of none."""
    return next(iter(model_curves(model, first_row(X)).causes), None)


def as_curves(survival: SurvivalCurves | Sequence[Any]) -> SurvivalCurves:
    """Gather scikit-survival's step functions into one batch, which is 1 before their start."""
    if isinstance(survival, SurvivalCurves):
        return survival
    if len(survival) == 0 or not all(isinstance(f, StepFunction | SubjectCurve) for f in survival):
        raise ValueError(
            "Expected SurvivalCurves or a sequence of step functions, one per subject; got "
            f"{type(survival).__name__}."
        )
    times = check_anchor_times(survival[0].x)
    if not all(np.array_equal(function.x, times) for function in survival):
        raise ValueError("The step functions must share their times, as those of one model do.")
    # scikit-survival keeps a * y + b, and calling it searches once per time in Python.
    values = [f.a * f.y + f.b if isinstance(f, StepFunction) else f.y for f in survival]
    return SurvivalCurves(times, values)


def _read_foreign(model: Any, X: Any, n_times: int, rows: Ints) -> Source:
    values = model.predict_survival_function(_safe_indexing(X, rows), return_array=True)
    return Dense(check_survival(values, n_times))
