"""How the objects of other libraries are recognised: by scikit-learn's public protocols.

They share no base class that could be asked. Our own estimators are `Declared` instead.
"""

from typing import Any

from sklearn.frozen import FrozenEstimator


def is_estimator(candidate: Any) -> bool:
    """Tell an instance of an estimator from its class, and from other arguments."""
    return _offers(candidate, "get_params")


def is_splitter(candidate: Any) -> bool:
    """Tell a splitter from a number of folds or a list of splits."""
    return _offers(candidate, "split", "get_n_splits")


def is_search(estimator: Any) -> bool:
    """Recognise a search by its arguments; a frozen estimator answers for whatever it holds."""
    return not isinstance(estimator, FrozenEstimator) and _offers(
        estimator, "estimator", "refit", "cv"
    )


def predicts(estimator: Any) -> bool:
    """Tell a model from a transformer or a splitter."""
    return _offers(estimator, "predict")


def gives_curves(model: Any) -> bool:
    """Tell a model with curves from one that only ranks."""
    return _offers(model, "predict_survival_function")


def _offers(candidate: Any, *names: str) -> bool:
    return not isinstance(candidate, type) and all(hasattr(candidate, name) for name in names)
