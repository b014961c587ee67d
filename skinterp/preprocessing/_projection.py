"""Random non-linear projections of the features.

``Z = activation(X W + b)``, for standardised ``X`` and random ``W`` and ``b``. Source: Branders,
Frénay and Dupont, "Survival Analysis with Cox Regression and Random Non-linear Projections".
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skinterp._checks import check_frame, validate_features
from skinterp._outcome._cohort import canonical
from skinterp._utils._arguments import (
    MAX_DENSE_VALUES,
    Floats,
    check_choice,
    check_number,
    check_seed,
    check_weights,
)
from skinterp._utils._blocks import BLOCK_VALUES
from skinterp._utils._migration import Migrating
from skinterp.preprocessing._scaling import sparse_moments, weighted_moments

MAX_COMPONENTS = 100_000
# Standardised values are clipped here, so that sums of them never overflow into NaN.
_FARTHEST = 1e100


def _sigmoid(values: Floats) -> None:
    # Through exp, which NumPy computes faster than SciPy does expit.
    np.negative(values, out=values)
    with np.errstate(over="ignore"):
        np.exp(values, out=values)
    values += 1
    np.reciprocal(values, out=values)


_ACTIVATIONS: dict[str, Callable[[Floats], object]] = {
    "sigmoid": _sigmoid,
    "tanh": lambda values: np.tanh(values, out=values),
    "relu": lambda values: np.maximum(values, 0, out=values),
}


def _draw_uniform(rng: np.random.RandomState, n_features: int, n_components: int) -> Floats:
    return rng.uniform(-2, 2, (n_features, n_components))


def _draw_mixed(rng: np.random.RandomState, n_features: int, n_components: int) -> Floats:
    weights = _draw_uniform(rng, n_features, n_components)
    weights /= np.sqrt(n_features)
    sparse = np.arange(1, n_components, 4)
    weights[:, sparse] = 0
    # Inputs take turns, so that none is left out while another is read twice.
    first = np.resize(rng.permutation(n_features), len(sparse))
    weights[first, sparse] = rng.uniform(-3, 3, len(sparse))
    pairs = sparse[rng.uniform(size=len(sparse)) < 0.25]
    weights[rng.randint(n_features, size=len(pairs)), pairs] = rng.uniform(-3, 3, len(pairs))
    return weights


_DRAWS = {"mixed": _draw_mixed, "uniform": _draw_uniform}


class RandomNonlinearProjection(
    Migrating, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Map the features to many random non-linear ones, for a linear model to combine.

    The result is ``activation((X - mean_) / scale_ @ weights_ + bias_)``. Only the mean and
    the scale are learnt; weights and biases are drawn once.

    Parameters
    ----------
    n_components : int, default=1000
        Number of projections, at most 100,000.
    activation : {"sigmoid", "tanh", "relu"}, default="sigmoid"
        The non-linear function.
    projection : {"mixed", "uniform"}, default="mixed"
        ``"uniform"`` is the draw of Branders, Frénay and Dupont: every weight and bias
        uniform on (-2, 2). With many inputs that saturates the activation. In ``"mixed"``,
        three units in four have those weights divided by ``sqrt(n_features)``. The fourth
        reads one or two inputs with weights on (-3, 3), to find effects of single features.
    random_state : int, RandomState or None, default=None
        Seed of the draw.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (n_features,)
        Mean and standard deviation of each column. A constant column has the scale ``inf``
        and no effect.
    weights_ : ndarray of shape (n_features, n_components)
    bias_ : ndarray of shape (n_components,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names that are all strings.

    Examples
    --------
    >>> from skinterp import RandomNonlinearProjection
    >>> projection = RandomNonlinearProjection(20, random_state=0)
    >>> projection.fit_transform([[54, 0.2], [61, 1.4], [70, 0.9]]).shape
    (3, 20)
    """

    def __init__(
        self,
        n_components: int = 1000,
        *,
        activation: str = "sigmoid",
        projection: str = "mixed",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.activation = activation
        self.projection = projection
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the scale of the columns, and draw the weights.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Numeric features.
        y : object, default=None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights of the mean and the scale.

        Returns
        -------
        self
            The fitted transformer.
        """
        self.__dict__.pop("bias_", None)
        self._check_params()
        features = validate_features(self, X, reset=True)
        check_frame(self, features, None)
        return self._fit_rows(canonical(features), check_weights(sample_weight, features.shape[0]))

    def transform(self, X: Any) -> Floats:
        """Project rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Numeric features.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The projections, in float64.
        """
        check_is_fitted(self)
        features = validate_features(self, X, reset=False)
        check_projected_size(features.shape[0], "rows", len(self.bias_))
        return self._project(canonical(features))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "bias_" in vars(self)

    @property
    def _n_features_out(self) -> int:
        return len(self.bias_)

    def _check_params(self) -> None:
        check_number("n_components", self.n_components, low=1, high=MAX_COMPONENTS, integer=True)
        check_choice("activation", self.activation, _ACTIVATIONS)
        check_choice("projection", self.projection, _DRAWS)

    def _fit_rows(self, X: Floats, weight: Floats) -> Self:
        """Fit validated rows."""
        self.n_features_in_ = X.shape[1]
        check_projected_size(X.shape[1], "features", self.n_components)
        moments = sparse_moments if sparse.issparse(X) else weighted_moments
        self.mean_, self.scale_ = moments(X, weight)
        rng = check_seed(self.random_state)
        self._activation = self.activation
        self.weights_ = _DRAWS[self.projection](rng, X.shape[1], self.n_components)
        self.bias_ = rng.uniform(-2, 2, self.n_components)
        return self

    def _chunks(self, X: Floats) -> list[slice]:
        """Split rows into chunks whose projections take a few megabytes."""
        width = len(self.bias_) if sparse.issparse(X) else max(self.weights_.shape)
        step = max(128, BLOCK_VALUES // width)
        return [slice(start, start + step) for start in range(0, X.shape[0], step)]

    def _project(self, X: Floats, dtype: DTypeLike = np.float64) -> Floats:
        """Project validated rows into an array, whatever ``set_output`` says."""
        projected = np.empty((X.shape[0], len(self.bias_)), dtype)
        bias = self.bias_
        if sparse.issparse(X):
            # Centring would fill the rows, so the means go into the bias.
            bias = bias - (self.mean_ / self.scale_) @ self.weights_
        for rows in self._chunks(X):
            block = self._standardise(X[rows]) @ self.weights_
            block += bias
            _ACTIVATIONS[self._activation](block)
            projected[rows] = block
        return projected

    def _standardise(self, X: Any) -> Any:
        with np.errstate(over="ignore"):
            if not sparse.issparse(X):
                return ((X / 2 - self.mean_ / 2) / (self.scale_ / 2)).clip(-_FARTHEST, _FARTHEST)
            values = (X.data / self.scale_[X.indices]).clip(-_FARTHEST, _FARTHEST)
        return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)


def check_projected_size(size: int, noun: str, n_components: int) -> None:
    """Refuse at once a matrix that would exhaust memory."""
    if size * int(n_components) > MAX_DENSE_VALUES:
        raise ValueError(
            f"n_components={n_components:,} with {size:,} {noun} needs a matrix of "
            f"{size * int(n_components) * 8 / 1e9:,.1f} GB; the limit is {MAX_DENSE_VALUES:,} "
            f"values. Lower n_components to {MAX_DENSE_VALUES // size:,} or fewer."
        )
