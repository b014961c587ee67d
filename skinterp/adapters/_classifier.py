"""Any probabilistic classifier as a discrete-time hazard model."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from skinterp._nesting import fit_weighted, innermost, is_estimator, seeded_clone
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Floats, Ints, check_seed
from skinterp._utils._blocks import row_blocks
from skinterp.adapters._person_periods import PersonPeriods, person_periods, time_columns
from skinterp.curves import Source, SurvivalCurves
from skinterp.exceptions import DataError
from skinterp.neural import DiscreteTimeModel, heavy_row_pieces, split_units, with_all_causes
from skinterp.trees import HistogramBoosting

MAX_PERSON_PERIODS = 10_000_000
MAX_VALUES = 500_000_000
# Counts become repeated rows, since a tree's leaves count rows, up to this many person-periods.
_REPEATED_PERIODS = 500_000
_SMALLEST_CHANCE = 1e-12


class ClassifierSurvival(DiscreteTimeModel):
    """Fit any classifier to one row per subject and interval, as a discrete-time hazard.

    The classifier gets a subject's columns, the interval's position and indicators of the
    interval. It predicts ``h_k(x)``, the chance of an event in interval k for someone who is free
    of it at the start, and ``S_k = prod(1 - h_j for j <= k)``. Competing causes are classes.
    Someone who enters or is censored inside an interval counts for the part that was seen.

    Each interval's odds are then scaled so that the training rows expect as many events as they
    had. That undoes ``class_weight``, and a penalty's pull on the baseline hazard.

    Parameters
    ----------
    classifier : estimator with ``predict_proba``, default=None
        Alone or in a Pipeline; it is cloned. If it takes no ``sample_weight``, rows are kept or
        repeated in proportion to their weights. None is scikit-learn's histogram boosting with
        small trees, as many as predict a fifth of the subjects best from the others. Of more than
        300 columns, it uses those most correlated with the events, one per ten person-periods.
    n_anchors : int, default=10
        Number of anchors. Rows x intervals may be at most 10 million, and that times the columns
        at most 500 million.
    anchors : {"quantile", "uniform"} or array-like, default="quantile"
        Quantiles of the event times, even steps up to the longest time, or the times
        themselves, in which case `n_anchors` is not read.
    random_state : int, RandomState or None, default=None
        Seeds every part of `classifier` that has ``random_state=None``.

    Attributes
    ----------
    classifier_ : estimator
        The fitted classifier. Its class 0 is no event, and class c the c-th cause with events.
    odds_ : ndarray of shape (n_intervals, n_classes)
        The factors on its probabilities.
    anchors_ : ndarray of shape (n_anchors,)
        The positive anchor times.
    unique_times_ : ndarray of shape (n_intervals,)
        The same, after time 0 if there were events at it.
    end_ : float
        Where the curves end: the end of follow-up, or the last anchor if events came after it.
    method_ : str
        How the anchors are joined: ``"linear"``.
    causes_ : tuple of str
        The causes of ``y``; empty for one kind of event.
    n_features_in_ : int
        Number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    See Also
    --------
    InterpolatedSurvival : Tunes the number of anchors, and how the curve runs between them.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import ClassifierSurvival, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(ClassifierSurvival(LogisticRegression())).fit(X, y)
    >>> model.predict_survival_function(X[:3], times=[365, 1825]).shape
    (3, 2)
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        n_anchors: int = 10,
        anchors: str | ArrayLike = "quantile",
        random_state: Any = None,
    ) -> None:
        self.classifier = classifier
        self.n_anchors = n_anchors
        self.anchors = anchors
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Place the anchors, and fit the classifier to the person-periods.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numeric columns, as the classifier takes them.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events, with any causes, entry times and subjects; see `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights. Whole numbers are counts: a weight of 2 is the row given twice. If any
            is fractional they are sampling weights, whose sum does not matter.

        Returns
        -------
        self
            The fitted model.
        """
        self._forget_fit()
        self._check_classifier()
        self._check_anchor_count()
        cohort = self._validate_cohort(X, y, sample_weight).with_unit_weights()
        hazard, ends = self._discretise(cohort)
        times, copies = time_columns(len(ends)), self._copies(cohort, len(ends))
        classifier = HistogramBoosting() if self.classifier is None else self.classifier
        if isinstance(classifier, HistogramBoosting):
            times = times[:, :1]  # Trees need no indicators.
        _check_size(int(copies.sum()), len(ends), cohort.X.shape[1] + times.shape[1])

        rows = np.repeat(np.arange(len(cohort)), copies)
        periods = person_periods(hazard, ends, rows, (cohort.weight / copies)[rows])
        features = _columns(cohort.X, times, rows[periods.row], periods.interval)
        if np.ptp(periods.label) == 0:
            self.classifier_ = DummyClassifier().fit(features, periods.label)
        elif isinstance(classifier, HistogramBoosting):
            rng = np.random.default_rng(check_seed(self.random_state).randint(2**31 - 1))
            held_out = _held_out(cohort, copies, rng)[periods.row]
            model = clone(classifier).set_params(random_state=int(rng.integers(2**31 - 1)))
            self.classifier_ = model.fit(features, periods.label, periods.weight, held_out)
        else:
            self.classifier_ = self._fit_classifier(features, periods)
        n_classes = 1 + max(len(hazard.outcome.causes), 1)
        blocks = row_blocks(*features.shape)
        chances = np.vstack([_chances(self.classifier_, features[b], n_classes) for b in blocks])
        self.odds_ = _matching_odds(chances, periods, len(ends))
        self._time_columns = times
        self.method_, self.unique_times_ = "linear", ends
        return self

    def _check_classifier(self) -> None:
        model = self.classifier
        if model is None:
            return
        # scikit-learn states this ability only by offering the method.
        if not (is_estimator(model) and hasattr(model, "predict_proba")):
            raise ValueError(
                "classifier must be an instance of a classifier with predict_proba, such as "
                f"LogisticRegression(); got {model!r}. CalibratedClassifierCV adds the method."
            )
        if isinstance(model, FrozenEstimator):
            raise ValueError("classifier cannot be frozen: it must learn from the person-periods.")

    def _takes_weights(self) -> bool:
        model = self.classifier
        return model is None or has_fit_parameter(innermost(model), "sample_weight")

    def _copies(self, cohort: Cohort, n_intervals: int) -> Ints:
        """Return the number of rows that stand for each distinct row of the cohort."""
        if not cohort.has_counts:
            return cohort.count
        share = min(1, _REPEATED_PERIODS / (cohort.weight.sum() * n_intervals))
        copies = np.ceil(cohort.weight * share) if self._takes_weights() else cohort.weight
        return copies.astype(np.intp)

    def _fit_classifier(self, features: Floats, periods: PersonPeriods) -> Any:
        classifier = seeded_clone(self.classifier, self.random_state)
        if self._takes_weights():
            return fit_weighted(classifier, features, periods.label, periods.weight)
        # Systematic sampling within each class: a weight of a third keeps every third row.
        order = np.argsort(periods.label, kind="stable")
        repeats = np.diff(np.floor(np.cumsum(periods.weight[order]) + 0.5), prepend=0)
        kept = np.sort(order.repeat(repeats.astype(np.intp)))
        return classifier.fit(features[kept], periods.label[kept])

    def _curves(self, X: Any) -> SurvivalCurves:
        rows = self._validate_rows(X).copy()
        state = self.classifier_, self._time_columns, self.odds_, self._observed_causes
        return self._computed_curves(partial(_survival, *state), rows)


def is_within_limits(n_rows: int, n_intervals: int, n_columns: int) -> bool:
    """Tell whether the person-periods of such a table may be held in memory."""
    return n_rows * n_intervals <= min(MAX_PERSON_PERIODS, MAX_VALUES / n_columns)


def _check_size(n_rows: int, n_intervals: int, n_columns: int) -> None:
    if not is_within_limits(n_rows, n_intervals, n_columns):
        n_periods = n_rows * n_intervals
        raise DataError(
            f"{n_rows:,} rows x {n_intervals:,} intervals are {n_periods:,} person-periods of "
            f"{n_columns:,} columns. ClassifierSurvival takes at most {MAX_PERSON_PERIODS:,}, and "
            f"{MAX_VALUES:,} values. Lower n_anchors, or use NeuralDiscreteSurvival, which "
            "repeats no rows."
        )


def _columns(X: Floats, times: Floats, rows: Ints, intervals: Ints) -> Floats:
    columns = np.empty((len(rows), X.shape[1] + times.shape[1]))
    for block in row_blocks(*columns.shape):
        columns[block] = np.hstack([X[rows[block]], times[intervals[block]]])
    return columns


def _held_out(cohort: Cohort, copies: Ints, rng: np.random.Generator) -> Any:
    """Mark a fifth of the copies, as a network's validation split would."""
    pieces = np.minimum(heavy_row_pieces(cohort.weight), copies)
    outcome = cohort.outcome[np.repeat(np.arange(len(cohort)), pieces)]
    _, held = split_units(outcome.event.astype(np.float64), outcome.units(), 0.2, 1, rng)
    row = np.repeat(np.arange(len(cohort)), copies)
    position = np.arange(len(row)) - (np.cumsum(copies) - copies)[row]
    return np.isin((np.cumsum(pieces) - pieces)[row] + position % pieces[row], held)


def _chances(classifier: Any, features: Floats, n_classes: int) -> Floats:
    """Return the chance of every class, also of one whose events all lie past the last anchor."""
    chances = np.zeros((len(features), n_classes))
    chances[:, classifier.classes_] = classifier.predict_proba(features)
    if not np.isfinite(chances).all():
        raise ValueError(f"{type(classifier).__name__} gave probabilities that are not finite.")
    return chances.clip(_SMALLEST_CHANCE, 1)


def _matching_odds(chances: Floats, periods: PersonPeriods, n_intervals: int) -> Floats:
    """Return the factors at which each interval expects what it observed of each class.

    They are the intercepts of a multinomial logistic model, by iterative proportional fitting.
    """

    def totals(values: Floats) -> Floats:
        sums = [np.bincount(periods.interval, periods.weight * v, n_intervals) for v in values.T]
        return np.column_stack(sums)

    observed = totals(np.eye(chances.shape[1])[periods.label])
    odds = (observed > 0).astype(np.float64)
    for _ in range(100):
        expected = totals(_normalised(chances * odds[periods.interval]))
        ratio = np.divide(observed, expected, out=np.ones_like(odds), where=observed > 0)
        odds *= ratio
        if np.abs(ratio - 1).max() < 1e-6:
            break
    odds[~odds.any(axis=1), 0] = 1
    return odds


def _normalised(odds: Floats) -> Floats:
    return odds / odds.sum(axis=-1, keepdims=True)


def _survival(
    classifier: Any, times: Floats, odds: Floats, observed_causes: tuple[bool, ...], X: Floats
) -> Source:
    chances = np.empty((len(X), *odds.shape))
    for block in row_blocks(len(X), len(times) * (X.shape[1] + times.shape[1])):
        rows, intervals = np.indices(chances[block].shape[:2]).reshape(2, -1)
        found = _chances(classifier, _columns(X[block], times, rows, intervals), odds.shape[1])
        chances[block] = _normalised(found.reshape(-1, *odds.shape) * odds)
    survival = np.cumprod(chances[..., 0], axis=1, dtype=np.float64)
    entering = np.pad(survival[:, :-1], ((0, 0), (1, 0)), constant_values=1)
    incidence = np.cumsum(entering[..., None] * chances[..., 1:], axis=1).clip(max=1)
    return with_all_causes(survival, incidence.swapaxes(1, 2), observed_causes)
