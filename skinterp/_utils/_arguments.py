"""Checks of arguments, with errors that name the argument and what it held."""

import importlib
import math
from collections.abc import Collection
from numbers import Integral, Real
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

MAX_DENSE_VALUES = 1_000_000_000


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the named options."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")


def check_number(
    name: str,
    value: Any,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    integer: bool = False,
    closed: Literal["both", "left", "right", "neither"] = "both",
) -> None:
    """Refuse anything but a finite number between `low` and `high`."""
    with_low = closed in ("both", "left") and math.isfinite(low)
    with_high = closed in ("both", "right") and math.isfinite(high)
    kind: Any = Integral if integer else Real
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    if is_number and (
        low < value < high or (with_low and value == low) or (with_high and value == high)
    ):
        return
    interval = f"{'[' if with_low else '('}{low}, {high}{']' if with_high else ')'}"
    noun = "an integer" if integer else "a number"
    raise ValueError(f"{name} must be {noun} in {interval}; got {value!r}.")


def as_floats(values: ArrayLike, name: str) -> Floats:
    """Copy numbers to float64; NumPy alone would also turn dates and durations into counts."""
    array = np.asarray(values)
    if array.dtype.kind in "mMcV":
        raise ValueError(f"{name} must hold real numbers; got values of type {array.dtype}.")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers; {error}.") from None


def check_non_negative(values: ArrayLike, name: str) -> Floats:
    """Return a number or a sequence as a 1-D array of finite values that are 0 or more."""
    array = np.atleast_1d(as_floats(values, name))
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional; got shape {array.shape}.")
    faults = {"missing (NaN)": np.isnan(array), "infinite": np.isinf(array), "negative": array < 0}
    for fault, found in faults.items():
        if found.any():
            raise ValueError(
                f"{name} must be finite and 0 or more; it holds {found.sum()} {fault} value(s), "
                f"the first at position {found.argmax()}."
            )
    return array


def check_times(times: ArrayLike, name: str = "times") -> Floats:
    """Return one time or several as a 1-D array, in the order given."""
    array = check_non_negative(times, name)
    if array.size == 0:
        raise ValueError(f"{name} is empty; it must hold at least one time.")
    return array


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return one weight per row; a single number stands for all of them."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weight = check_non_negative(sample_weight, "sample_weight")
    if len(weight) != n_rows:
        raise ValueError(f"sample_weight has {len(weight)} values, but there are {n_rows} rows.")
    if not weight.any():
        raise ValueError("sample_weight is zero for every row; at least one must be positive.")
    return weight


def are_counts(weight: Floats) -> bool:
    """Tell whether case weights count subjects. If any is fractional, all are sampling weights."""
    return bool((np.rint(weight) == weight).all())


def to_effective_size(weight: Floats) -> Floats:
    """Scale sampling weights to sum to Kish's effective number of rows."""
    return np.asarray(weight * weight.sum() / (weight @ weight))


def count_rows(X: Any) -> int:
    """Return the number of rows of a table of any kind; a sparse one has no length."""
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def check_seed(random_state: Any) -> np.random.RandomState:
    """Return a generator; for None a fresh one, as a draw would advance NumPy's global one."""
    if random_state is None:
        return np.random.RandomState()
    try:
        generator: np.random.RandomState = check_random_state(random_state)
    except ValueError:
        raise ValueError(
            "random_state must be None, an integer in [0, 2**32) or a numpy.random.RandomState; "
            f"got {random_state!r}."
        ) from None
    return generator


def check_dense_size(n_rows: int, n_times: int) -> None:
    """Refuse at once a result that would exhaust memory after a long computation."""
    if n_rows * n_times > MAX_DENSE_VALUES:
        raise ValueError(
            f"{n_rows:,} rows at {n_times:,} times would take {n_rows * n_times * 8 / 1e9:,.1f} GB;"
            f" the limit is {MAX_DENSE_VALUES:,} values. Ask for fewer with times=, or pass fewer "
            "rows at once."
        )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {module}, which is not installed. Run `pip install {module}`, or "
            f'`pip install ".[{extra}]"` in a clone of skinterp.'
        ) from error
