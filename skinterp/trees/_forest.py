"""A survival forest of extremely randomised trees, grown on martingale residuals.

A row's multiple of the hazard in an interval is ``(O + p * m) / (E + p)``. ``O`` and ``E`` are the
events observed and expected in its leaves, ``m`` is their ratio over all intervals, and ``p`` a
prior count. The trees are scikit-learn's ``ExtraTreeRegressor``; the rest is this package's own.
"""

import math
from numbers import Integral
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn import config_context

from skinterp._cox import fit_by_evidence
from skinterp._multiples import BaselineHazard, HazardMultiplier, log_risks, rank_knots, ranks
from skinterp._nesting import SurvivalTags
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Floats, check_choice, check_number, check_seed
from skinterp.trees._trees import Columns, find_damage, flatten, sum_by_leaf, sum_over_trees

_N_TARGETS = 4
_N_INTERVALS = 8
# Imagined events that pull a row's multiples toward their mean over time, and that toward 1.
_EVENTS_TOWARD_CONSTANT = 4.0
_EVENTS_TOWARD_COHORT = 0.01


class SurvivalForest(HazardMultiplier):
    """A forest that predicts a row's hazard from the training rows that share its leaves.

    The trees are scikit-learn's extremely randomised ones. They are grown on each row's
    observed less expected events (its martingale residual) by the four quartiles of event
    time, with the predictor of a ridge Cox model as one more column. Follow-up is cut into
    eight intervals with equal shares of the events. In each, a row's hazard is the cohort's,
    times the events observed in its leaves over those expected there, both summed over the
    trees, with each leaf scaled to one size. So hazards need not be proportional, and the
    cost is linear in the rows.

    It takes competing causes, entry times and (start, stop] rows.

    Parameters
    ----------
    n_estimators : int, default=100
        Number of trees.
    min_samples_leaf : int or "auto", default="auto"
        Fewest rows in a leaf. ``"auto"`` is the rows of ``6 + sqrt(n) / 4`` of the ``n``
        subjects. Larger leaves give smoother predictions.
    max_features : float, int, "sqrt", "log2" or None, default=0.5
        Share (rounded up) or number of the columns tried at each split; None is all of them.
    n_jobs : int, default=None
        Threads that grow the trees; -1 is all cores. The result does not depend on it.
    random_state : int, RandomState or None, default=None
        Seeds the splits.

    Attributes
    ----------
    unique_times_ : ndarray of shape (n_times,)
        The event times, thinned to at most 256, and the end of follow-up.
    causes_ : tuple of str
        Names of the causes; empty for one kind of event.
    min_samples_leaf_ : int
        The size of leaf that was used.
    trees_ : dict of ndarray
        The nodes of all trees. They are checked whenever the model is loaded.
    leaves_ : ndarray of shape (n_leaves, 2, n_causes, n_intervals)
        The events observed, and those expected, in each leaf, scaled to the mean size of leaf.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names that are all strings.

    See Also
    --------
    StackedSurvival : Averages this forest with unlike models, which is usually more accurate.

    Examples
    --------
    >>> import numpy as np
    >>> from skinterp import SurvivalForest, make_target
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2))
    >>> time = rng.exponential(np.exp(1 - X[:, 0] ** 2))
    >>> y = make_target(np.minimum(time, 3), time < 3)
    >>> model = SurvivalForest(random_state=0).fit(X, y)
    >>> model.predict_survival_function([[-2, 0], [0, 0], [2, 0]], times=1).ravel() > 0.5
    array([False,  True, False])
    """

    _survival_tags = SurvivalTags({"causes", "entry", "subject"}, reaches_zero=True)

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        min_samples_leaf: int | str = "auto",
        max_features: float | str | None = 0.5,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_arguments(self) -> None:
        check_number("n_estimators", self.n_estimators, low=1, integer=True)
        if not (isinstance(self.min_samples_leaf, str) and self.min_samples_leaf == "auto"):
            name = "min_samples_leaf, unless 'auto',"
            check_number(name, self.min_samples_leaf, low=1, integer=True)
        if isinstance(self.max_features, str):
            check_choice("max_features, unless a number,", self.max_features, ("sqrt", "log2"))
        elif isinstance(self.max_features, Integral):
            name = "max_features, as a number of columns,"
            check_number(name, self.max_features, low=1, high=self.n_features_in_, integer=True)
        elif self.max_features is not None:
            name = "max_features, as a share of the columns,"
            check_number(name, self.max_features, low=0, high=1, closed="right")

    def _learn(self, X: Floats, cohort: Cohort, weight: Floats) -> Floats:
        from sklearn.tree import ExtraTreeRegressor

        seeds = check_seed(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        self.coef_ = fit_by_evidence(X, cohort.outcome, weight)
        self.knots_ = rank_knots(self._with_predictors(X), weight)
        self.min_samples_leaf_ = self._leaf_size(cohort, weight)
        # The trees see distinct rows, each of which may stand for many in a coarse table.
        size = max(1, round(self.min_samples_leaf_ * len(X) / weight.sum()))

        baseline = BaselineHazard(cohort.outcome, weight)
        edges = baseline.edges(_N_INTERVALS)
        tallies = np.stack(baseline.tally(edges), axis=1) * weight[:, None, None, None]
        columns = self._columns(X)
        rows = columns, np.asfortranarray(columns), _residuals(baseline), weight, tallies
        options = {"min_samples_leaf": size, "max_features": self._n_tried(columns.shape[1])}
        grown = Parallel(self.n_jobs, prefer="threads")(
            delayed(_grow)(ExtraTreeRegressor(**options, random_state=s), *rows) for s in seeds
        )
        self.trees_ = flatten([tree for tree, _ in grown])
        self.leaves_ = np.concatenate([sums for _, sums in grown])
        # A tree stops where a random split would leave too few rows, so a few leaves are huge.
        # At their own size they would drown the others.
        sizes = np.concatenate([t.weighted_n_node_samples[t.children_left < 0] for t, _ in grown])
        self.leaves_ *= (sizes.mean() / sizes)[:, None, None, None]
        times, self.steps_ = baseline.steps(edges)
        return times

    def _leaf_size(self, cohort: Cohort, weight: Floats) -> int:
        if not isinstance(self.min_samples_leaf, str):
            return int(self.min_samples_leaf)
        unit = cohort.outcome.subject
        rows_each = 1.0 if unit is None else len(unit) / len(np.unique(unit))
        return int(np.rint(rows_each * (6 + np.sqrt(np.rint(weight.sum()) / rows_each) / 4)))

    def _n_tried(self, n_columns: int) -> Any:
        """Round a share up: with one column to try, a split would not look at the outcome."""
        asked: Any = self.max_features
        is_share = not isinstance(asked, str | Integral | None)
        return math.ceil(asked * n_columns) if is_share else asked

    def _with_predictors(self, X: Floats) -> Floats:
        return np.hstack([X, log_risks(X, self.coef_)])

    def _columns(self, X: Floats) -> Columns:
        """Return what the trees split on: the rank of each column, then of each Cox predictor.

        Thresholds are drawn evenly over a column's range, so the tail of a skewed laboratory
        value would take nearly all of them.
        """
        return ranks(self._with_predictors(X), self.knots_).astype(np.float32)

    def _multiples(self, X: Floats) -> Floats:
        sums = sum_over_trees(self.trees_, self.leaves_, self._columns(X))
        sums /= len(self.trees_["roots"])
        totals = sums.sum(axis=3, keepdims=True) + _EVENTS_TOWARD_COHORT
        prior = _EVENTS_TOWARD_CONSTANT / sums.shape[3]
        multiples: Floats = (sums[:, 0] + prior * totals[:, 0] / totals[:, 1]) / (
            sums[:, 1] + prior
        )
        return multiples

    def _find_damage(self, n_intervals: int = 1) -> str | None:
        if not (np.isfinite(self.leaves_) & (self.leaves_ >= 0)).all():
            return "a leaf holds a count of events that is negative or not finite"
        damage = find_damage(self.trees_, sum(self.coef_.shape), len(self.leaves_))
        return damage or super()._find_damage(self.leaves_.shape[3])


def _residuals(baseline: BaselineHazard) -> Floats:
    """Return each row's observed less expected events of each cause, by each of its quartiles."""
    targets = []
    for cause, events in enumerate(baseline.events.sum(axis=1)):
        if events > 0:
            observed, expected = baseline.tally(baseline.edges(_N_TARGETS, cause))
            # Their variance is the rate of events. Scaled by it, a rare cause still has a say.
            scale = np.sqrt(events / baseline.weight.sum())
            targets.append(np.cumsum(observed[:, cause] - expected[:, cause], axis=1) / scale)
    return np.hstack(targets)


def _grow(
    model: Any, by_row: Columns, by_column: Columns, targets: Floats, weight: Floats, values: Floats
) -> tuple[Any, Floats]:
    # A thread does not inherit its caller's settings.
    with config_context(skip_parameter_validation=True, assume_finite=True):
        tree = model.fit(by_column, targets, weight, check_input=False).tree_
    return tree, sum_by_leaf(tree, tree.apply(by_row), values)
