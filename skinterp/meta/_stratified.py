"""A Cox-type model with a baseline hazard per stratum."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._cox import stratum_baselines
from skinterp._nesting import (
    InnerFit,
    StratifiedRows,
    SurvivalTags,
    innermost,
    model_curves,
    survival_tags,
    unwrap,
    with_stand_ins,
)
from skinterp._outcome._cohort import merge_rows
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints, check_weights
from skinterp._utils._frames import is_frame
from skinterp._utils._held_out import is_held_out
from skinterp.curves import (
    Average,
    ProportionalHazards,
    SurvivalCurves,
    join_rows,
    pooled_hazard,
    thin_risk_sets_by_stratum,
)
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._cox_type import check_cox_type
from skinterp.meta._stratum_column import (
    as_cells,
    check_by,
    find_column,
    learn_strata,
    match_strata,
    stratum_rows,
    take_out,
)
from skinterp.model_selection import fit_rows


class StratifiedSurvival(SurvivalWrapper):
    """A Cox-type model whose baseline hazard differs between strata, such as hospitals.

    The hazard is ``h_s(t) * exp(f(x))`` in stratum ``s``. Rows are compared only with those of
    their own stratum, so the effects ``f`` are shared, and nothing is assumed about how the
    strata differ. The column of strata is not a feature, and gets no hazard ratio.

    Parameters
    ----------
    estimator : estimator, default=None
        `RidgeCox` (the default), `RandomProjectionCox` or `DeepSurv`, also at the end of a
        Pipeline or in a search, which then scores concordance within strata. It gets ``X``
        without the column `by`. A `CauseSpecific`, `FineGray` or `InterpolatedSurvival` around
        that model gives the curves that it would outside this one, and can be searched too.
    by : str or int, default=None
        Name or position of the column of strata. None is one stratum.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model. It has the effects, but no curves of its own.
    strata_ : ndarray of shape (n_strata,)
        The strata, as text.
    unique_times_ : ndarray of shape (n_times,)
        The distinct training times of all strata.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names that are all strings.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, StratifiedSurvival, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> model = StratifiedSurvival(tabular_pipeline(RidgeCox()), by="tgrade").fit(X, y)
    >>> model.strata_.tolist()
    ['I', 'II', 'III']
    >>> model.predict_survival_function(X[:4], times=[365, 1825]).shape
    (4, 2)
    """

    def __init__(self, estimator: Any = None, *, by: str | int | None = None) -> None:
        self.estimator = estimator
        self.by = by

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the effects within strata, then each stratum's baseline hazard.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The column of strata, and whatever `estimator` takes.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events, perhaps with entry times and subjects; see ``make_target``.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights.

        Returns
        -------
        self
            The fitted model.
        """
        self._forget_fit()
        check_by(self.by)
        check_cox_type(self._inner(), "StratifiedSurvival", "stratum")
        X, given = (X.X, X.stratum) if isinstance(X, StratifiedRows) else (X, None)
        X, outcome, weight = self._validate_wrapped(
            X if self.by is None else as_cells(X), y, sample_weight
        )
        case_weight = check_weights(weight, len(outcome))
        self._position, self._codes, stratum, strata = None, None, None, ["all"]
        if self.by is not None:
            self._position = find_column(X, self.by)
            X, cells = take_out(X, self._position)
            stratum, strata = learn_strata(cells, case_weight > 0, self.by)
        elif given is not None:
            self._codes = np.unique(given[case_weight > 0])
            stratum = pd.Index(self._codes).get_indexer(given).clip(0)
            strata = list(map(str, self._codes))
        self.strata_, self._takes_unseen = np.array(strata, dtype=object), True
        outcome = replace(outcome, stratum=stratum)
        self.estimator_ = fit_rows(self._inner(), X, outcome, weight)
        model = innermost(self.estimator_)
        if survival_tags(model).cox_type:
            self._fit_baselines(X, outcome, case_weight)
        else:
            self.unique_times_ = model.unique_times_
        return self

    @property
    def _survival_tags(self) -> SurvivalTags:  # type: ignore[override]
        fields = {"causes", "competing", "entry", "subject"}
        return SurvivalTags(fields, keeps_effects=True, reads_raw_columns=self.by is not None)

    def _inner_fits(self, X: Any, outcome: Outcome) -> Iterator[InnerFit]:
        features, stratum = self._split(X)
        seen = outcome if stratum is None else replace(outcome, stratum=stratum)
        yield InnerFit(self.estimator_, features, seen)

    def _strata(self, X: Any) -> dict[str, Ints]:
        return {} if self.by is None else stratum_rows(X, self.by)

    def _fit_baselines(self, features: Any, outcome: Outcome, weight: Floats) -> None:
        model, rows = unwrap(self.estimator_, with_stand_ins(features, weight))
        # Summed in a fixed order, the baselines do not depend on how the rows were listed.
        cohort = merge_rows(model._log_risks(rows).T, outcome, weight)
        edges, times, baselines = stratum_baselines(cohort, model.ties)
        if outcome.stratum is not None:
            # One more, of all rows together, serves a held-out row whose stratum is unseen.
            together = replace(cohort, outcome=replace(cohort.outcome, stratum=None))
            _, all_times, shared = stratum_baselines(together, model.ties)
            times, baselines = np.append(times, all_times), np.hstack([baselines, shared])
            edges = np.append(edges, len(times))
        self._edges, self._times, self._log_baselines = edges, times, baselines
        self._pooled = pooled_hazard(cohort.outcome, cohort.weight, cohort.X.mean(axis=1))
        self._gap_strata, self._gaps = thin_risk_sets_by_stratum(cohort.outcome, cohort.weight)
        self.unique_times_ = np.unique(self._times)

    def _upgrade(self, state: dict[str, Any]) -> dict[str, Any]:
        # Format 2 moved this wrapper inside any other, whose copy then takes the column out.
        if state.pop("_is_inside_out", False):
            state["_position"] = None
        unrecorded = {
            "_codes": None,
            "_takes_unseen": False,
            "_pooled": None,
            "_gap_strata": np.zeros(0, dtype=np.intp),
        }
        return unrecorded | state if "strata_" in state else state

    def _split(self, X: Any) -> tuple[Any, Ints | None]:
        """Return new rows as ``estimator_`` takes them, and their strata; -1 is an unseen one."""
        rows = self._wrapped_rows(X)
        if isinstance(rows, StratifiedRows):
            return rows.X, pd.Index(self._codes).get_indexer(rows.stratum)
        if self._position is None:
            return rows, None
        rows, by = as_cells(rows), self._position
        if is_frame(rows) and hasattr(self, "feature_names_in_"):
            by = self.feature_names_in_[by]
        elif rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {rows.shape[1]} features, but StratifiedSurvival is expecting "
                f"{self.n_features_in_} features as input, the column of strata among them."
            )
        features, cells = take_out(rows, find_column(rows, by))
        lenient = is_held_out() and self._takes_unseen
        return features, match_strata(cells, self.strata_.tolist(), by, lenient)

    def _curves(self, X: Any) -> SurvivalCurves:
        features, stratum = self._split(X)
        if stratum is None and self._codes is not None:
            raise ValueError(
                "This model was fitted within strata, which these rows lack. Ask the "
                "StratifiedSurvival that has the column of strata for curves."
            )
        names = self.strata_
        if isinstance(X, StratifiedRows) and X.names is not None:
            names = X.names[self._codes]
        model, rows = unwrap(self.estimator_, features)
        if not survival_tags(model).cox_type:
            return model_curves(
                model, rows if stratum is None else StratifiedRows(rows, stratum, names)
            )
        log_risks = model._log_risks(rows)
        if stratum is None or len(self.strata_) == 1:
            return self._curves_in(0, log_risks)
        # An unseen stratum gets the last baseline, which is that of all rows.
        stratum, names = stratum % (len(self._edges) - 1), np.append(names, "unseen")
        order = np.argsort(stratum, kind="stable")
        present, starts = np.unique(stratum[order], return_index=True)
        parts = map(self._curves_in, present, np.split(log_risks[:, order], starts[1:], axis=1))
        return join_rows(
            list(parts),
            order,
            times=self.unique_times_,
            names=names[present].tolist(),
            pooled=self._pooled,
        )

    def _curves_in(self, stratum: int, log_risks: Floats) -> SurvivalCurves:
        own = slice(*self._edges[stratum : stratum + 2])
        times, baselines = self._times[own], self._log_baselines[:, own]
        if times[-1] == 0:  # A curve needs an anchor after time 0.
            times, baselines = np.array([0, self.unique_times_[-1]]), baselines.repeat(2, axis=1)
        members = list(map(ProportionalHazards, baselines, log_risks))
        return SurvivalCurves._from_source(
            times,
            members[0] if len(members) == 1 else Average(members),
            gaps=self._gaps[self._gap_strata == stratum],
        )


def within_strata(estimator: Any, X: Any) -> Any:
    """Return what a wrapper fits: its model, within strata if the rows have any."""
    return StratifiedSurvival(estimator) if isinstance(X, StratifiedRows) else estimator
