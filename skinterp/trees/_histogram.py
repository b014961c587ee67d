"""scikit-learn's histogram boosting as a classifier of person-periods, kept as plain arrays."""

from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._migration import Migrating
from skinterp.preprocessing import weighted_moments
from skinterp.trees._trees import find_damage, flatten, sum_over_trees

_N_BINS, _FEW_COLUMNS = 32, 300
_UNVALIDATED_TREES, _SMALLEST_LEAF = 15, 40


class HistogramBoosting(Migrating, BaseEstimator):
    """The default classifier of `ClassifierSurvival`.

    It is a ``HistGradientBoostingClassifier`` whose trees are copied out, because a saved file
    cannot safely hold scikit-learn's own.

    Parameters
    ----------
    max_iter : int, default=1000
        Most rounds of trees.
    learning_rate : float, default=0.1
        Share of each tree's step that is taken.
    max_leaf_nodes : int, default=6
        Leaves per tree. Events are rare among person-periods, and the usual 31 memorise them.
    min_leaf_share : float, default=0.015
        Smallest share of the rows in a leaf, which also has at least 40. It keeps splits away
        from the tails of a column, where they would seldom open an interaction.
    patience : int, default=40
        Rounds without a better validation loss after which no more are tried.
    refit : bool, default=True
        Once their number is chosen, grow the trees again on all rows.
    random_state : int, default=None
        Seeds the columns that each split may use.
    """

    def __init__(
        self,
        max_iter: int = 1000,
        *,
        learning_rate: float = 0.1,
        max_leaf_nodes: int = 6,
        min_leaf_share: float = 0.015,
        patience: int = 40,
        refit: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.min_leaf_share = min_leaf_share
        self.patience = patience
        self.refit = refit
        self.random_state = random_state

    def fit(self, X: Floats, y: Ints, sample_weight: Floats, held_out: Bools) -> Self:
        """Choose the number of trees on the rows `held_out`, then fit to all rows."""
        from sklearn.ensemble import HistGradientBoostingClassifier

        model = HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.max_leaf_nodes,
            min_samples_leaf=max(_SMALLEST_LEAF, int(self.min_leaf_share * len(X))),
            l2_regularization=10.0,
            max_features=0.5,
            n_iter_no_change=self.patience,
            random_state=self.random_state,
        )
        self.n_features_in_, used = X.shape[1], _screen(X, y, sample_weight * ~held_out)
        # scikit-learn takes a second per column to find bins under weights.
        edges = [_bin_edges(X[:, j]) for j in used]
        X = np.column_stack([own.searchsorted(X[:, j]) for own, j in zip(edges, used, strict=True)])
        self.n_iter_, kept = _UNVALIDATED_TREES, ~held_out
        validated = held_out.any() and np.array_equal(np.unique(y[kept]), np.unique(y))
        if validated:
            model.set_params(early_stopping=True, max_iter=self.max_iter)
            validation = {"y_val": y[held_out], "sample_weight_val": sample_weight[held_out]}
            model.fit(X[kept], y[kept], sample_weight[kept], X_val=X[held_out], **validation)
            self.n_iter_ = max(1, int(model.validation_score_.argmax()))
        if self.refit or not validated:
            model.set_params(early_stopping=False, max_iter=self.n_iter_).fit(X, y, sample_weight)

        # Two classes have one tree per round, for the second; more have one each.
        self.classes_ = model.classes_
        scored = np.eye(len(self.classes_))[-model.n_trees_per_iteration_ :]
        grown = [
            (t.nodes, c)
            for row in model._predictors[: self.n_iter_]
            for t, c in zip(row, scored, strict=True)
        ]
        self.trees_ = flatten([_as_tree(nodes, used, edges) for nodes, _ in grown])
        self.leaves_ = np.vstack([np.outer(n["value"][n["is_leaf"] > 0], c) for n, c in grown])
        self.intercept_ = model._baseline_prediction.ravel() @ scored
        return self

    def predict_proba(self, X: Floats) -> Floats:
        """Return the chance of each of ``classes_``."""
        chances: Floats = softmax(self.intercept_ + sum_over_trees(self.trees_, self.leaves_, X), 1)
        return chances

    def _check_state(self) -> None:
        if "trees_" not in vars(self):
            return
        if damage := find_damage(self.trees_, self.n_features_in_, len(self.leaves_)):
            raise ValueError(
                f"This ClassifierSurvival is damaged: {damage}. Restore the file from a copy, or "
                "fit the model again."
            )


def _screen(X: Floats, y: Ints, weight: Floats) -> Ints:
    """Return all columns or, of a wide table, those most correlated with any class."""
    n_kept = max(_FEW_COLUMNS, len(X) // 10)
    if X.shape[1] <= n_kept or not weight.any():
        return np.arange(X.shape[1])
    is_class = y[:, None] == np.unique(y)
    residuals = (is_class - np.average(is_class, axis=0, weights=weight)) * weight[:, None]
    strength = np.abs(residuals.T @ X).max(axis=0) / weighted_moments(X, weight)[1]
    return np.sort(np.argsort(-strength, kind="stable")[:n_kept])


def _bin_edges(column: Floats) -> Floats:
    """Return thresholds between the distinct values of a column, or between its quantiles."""
    values = np.unique(column)
    if len(values) > _N_BINS:
        values = np.unique(np.quantile(column, np.linspace(0, 1, _N_BINS + 1), method="lower"))
    return values[:-1] / 2 + values[1:] / 2


def _as_tree(nodes: Any, used: Ints, edges: list[Floats]) -> SimpleNamespace:
    """Return a tree that was grown on bins as one on the columns, in the form of a ``tree_``."""
    splits = zip(nodes["is_leaf"], nodes["feature_idx"], nodes["num_threshold"], strict=True)
    left, right = np.where(nodes["is_leaf"], -1, np.array([nodes["left"], nodes["right"]], np.intp))
    return SimpleNamespace(
        node_count=len(nodes),
        children_left=left,
        children_right=right,
        feature=used[nodes["feature_idx"]],
        threshold=np.array([0.0 if leaf else edges[j][int(cut)] for leaf, j, cut in splits]),
    )
