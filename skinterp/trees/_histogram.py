"""scikit-learn's histogram boosting as a classifier of person-periods, kept as plain arrays."""

from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._migration import Migrating
from skinterp.trees._trees import find_damage, flatten, sum_over_trees

# Events are rare among person-periods, so the usual 31 leaves of 20 rows would memorise them.
_SETTINGS = {
    "learning_rate": 0.1,
    "max_leaf_nodes": 6,
    "min_samples_leaf": 40,
    "l2_regularization": 10.0,
    "max_features": 0.5,
}
_MOST_TREES, _UNVALIDATED_TREES, _PATIENCE = 1000, 30, 20


class HistogramBoosting(Migrating, BaseEstimator):
    """The default classifier of `ClassifierSurvival`.

    It is a ``HistGradientBoostingClassifier`` whose trees are copied out, because a saved file
    cannot safely hold scikit-learn's own.

    Parameters
    ----------
    random_state : int, default=None
        Seeds the columns that each split may use.
    """

    def __init__(self, *, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: Floats, y: Ints, sample_weight: Floats, held_out: Bools) -> Self:
        """Choose the number of trees on the rows `held_out`, then fit to all rows."""
        from sklearn.ensemble import HistGradientBoostingClassifier

        model = HistGradientBoostingClassifier(**_SETTINGS, random_state=self.random_state)
        self.n_iter_, kept = _UNVALIDATED_TREES, ~held_out
        if held_out.any() and np.array_equal(np.unique(y[kept]), np.unique(y)):
            model.set_params(early_stopping=True, max_iter=_MOST_TREES, n_iter_no_change=_PATIENCE)
            validation = {"y_val": y[held_out], "sample_weight_val": sample_weight[held_out]}
            model.fit(X[kept], y[kept], sample_weight[kept], X_val=X[held_out], **validation)
            self.n_iter_ = max(1, int(model.validation_score_.argmax()))
        model.set_params(early_stopping=False, max_iter=self.n_iter_).fit(X, y, sample_weight)

        # Two classes have one tree per round, for the second; more have one each.
        self.classes_, self.n_features_in_ = model.classes_, X.shape[1]
        scored = np.eye(len(self.classes_))[-model.n_trees_per_iteration_ :]
        grown = [
            (t.nodes, c) for row in model._predictors for t, c in zip(row, scored, strict=True)
        ]
        self.trees_ = flatten([_as_tree(nodes) for nodes, _ in grown])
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


def _as_tree(nodes: Any) -> SimpleNamespace:
    left, right = np.where(nodes["is_leaf"], -1, np.array([nodes["left"], nodes["right"]], np.intp))
    return SimpleNamespace(
        node_count=len(nodes),
        children_left=left,
        children_right=right,
        feature=nodes["feature_idx"].astype(np.intp),
        threshold=nodes["num_threshold"],
    )
