"""Scorers for scikit-learn's searches, which give a number for every fold."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from skinterp._nesting import carry_strata, innermost, unwrap
from skinterp._outcome._record import spell_code
from skinterp._utils._arguments import check_choice, check_times
from skinterp._utils._held_out import scoring_held_out
from skinterp._utils._migration import Migrating
from skinterp.metrics._catalogue import SCORERS
from skinterp.metrics._fold import Fold
from skinterp.metrics._metric_inputs import read_outcome


def make_survival_scorer(
    name: str, *, times: ArrayLike | None = None, cause: Any = None
) -> "SurvivalScorer":
    """Make a scorer for ``scoring=``; higher is better.

    A scorer never loses a fold. Where a fold's follow-up, or the model's curves, do not reach
    all of `times`, it narrows the window; where a fold holds no pair to rank, the ranking
    scores are 0.5 for every model. Both raise an ``EvaluationWindowWarning``.
    Censoring is estimated on the scored rows. With entry times, all but Harrell's concordance
    count time from entry; with (start, stop] rows, only Harrell's is defined.

    Parameters
    ----------
    name : {"concordance", "concordance_ipcw", "neg_integrated_brier", "cumulative_auc"}
        Harrell's or Uno's concordance of ``predict``, minus the integrated Brier score of
        the curves, or their mean cumulative/dynamic AUC (that of ``predict`` for a model
        without curves).
    times : array-like of shape (n_times,), default=None
        Times of the Brier score and the AUC. By default, 100 even steps from the 10th to the
        90th percentile of the scored event times. Uno's concordance takes the largest as
        its ``tau``; Harrell's does not use them.
    cause : str or int, default=None
        With competing causes, the one to score. None is the first, or the one that a
        ``FineGray`` model knows. Other causes than that of ``predict`` are ranked by the time
        that the curves lose to them.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sample_weight=None)``. It can be pickled, and put in a
        dict with others. Under metadata routing it requests ``sample_weight``, unless
        ``scorer.set_score_request(sample_weight=False)`` is called.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.metrics import make_survival_scorer
    >>> X, y = load_gbsg2()
    >>> scorer = make_survival_scorer("neg_integrated_brier", times=range(365, 1826, 73))
    >>> cross_val_score(tabular_pipeline(RidgeCox(10)), X, y, scoring=scorer).shape
    (5,)
    """
    check_choice("name", name, SCORERS)
    grid = None if times is None else np.unique(check_times(times)).tolist()
    return SurvivalScorer(name, grid, None if cause is None else spell_code(cause))


class SurvivalScorer(Migrating):
    """What `make_survival_scorer` returns. It holds plain values, so that it can be saved."""

    def __init__(self, name: str, times: list[float] | None, cause: str | None = None) -> None:
        self.name = name
        self.times = times
        self.cause = cause
        self.weight_request: bool | str | None = True

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> float:
        """Score a fitted estimator on some rows."""
        outcome, weight = read_outcome(y, sample_weight, X)
        X, outcome = carry_strata(innermost(estimator), X, outcome)
        times = None if self.times is None else np.array(self.times)
        with scoring_held_out():
            fold = Fold(*unwrap(estimator, X), outcome, weight, self.cause, times)
            return SCORERS[self.name](fold)

    def set_score_request(self, *, sample_weight: bool | str | None) -> "SurvivalScorer":
        """Say whether, or under which name, metadata routing passes weights to this scorer."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Tell scikit-learn what to route here."""
        request = MetadataRequest(owner=self)
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # Without routing, scikit-learn asks this of each scorer in a dict.
        return True

    def __repr__(self) -> str:
        arguments = [repr(self.name)]
        if self.times is not None:
            times = np.array2string(np.array(self.times), threshold=6, edgeitems=2, separator=", ")
            arguments.append(f"times={times}")
        if self.cause is not None:
            arguments.append(f"cause={self.cause!r}")
        return f"make_survival_scorer({', '.join(arguments)})"
