"""A Cox-type model with a baseline hazard per stratum."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from skinterp._cox import stratum_baselines
from skinterp._nesting import InnerFit, SurvivalTags, final_step, innermost, unwrap
from skinterp._outcome._cohort import merge_rows
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._frames import is_frame
from skinterp.curves import SurvivalCurves, pooled_hazard, thin_risk_sets_by_stratum
from skinterp.curves._combine import join_rows
from skinterp.curves._sources import Average, ProportionalHazards
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._cox_type import check_cox_type
from skinterp.meta._stratum_column import (
    as_cells,
    check_by,
    find_column,
    learn_strata,
    match_strata,
    take_out,
)
from skinterp.model_selection._refit import fit_rows

# Wrappers that mean the same inside and outside, and that need their model's curves or causes.
_GO_OUTSIDE = ("CauseSpecific", "FineGray", "InterpolatedSurvival")
_GRIDS = ("param_grid", "param_distributions")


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
        that model, and a search around those, is fitted as if it stood outside this one.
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
        outside = self._turn_inside_out()
        if outside is None:
            check_cox_type(self._inner(), "StratifiedSurvival")
        X = X if self.by is None else as_cells(X)
        X, outcome, weight = self._validate_wrapped(X, y, sample_weight)
        self._position = None if self.by is None else find_column(X, self.by)
        self._is_inside_out = outside is not None

        counted = np.ones(len(outcome), np.bool_) if weight is None else weight > 0
        features, strata, stratum = X, ["all"], None
        if self._position is not None:
            features, cells = take_out(X, self._position)
            stratum, strata = learn_strata(cells, counted, self.by)
        self.strata_ = np.array(strata, dtype=object)
        if outside is not None:
            self.estimator_ = fit_rows(outside, X, outcome, weight)
            self.unique_times_ = innermost(self.estimator_).unique_times_
            return self

        outcome = replace(outcome, stratum=stratum)
        self.estimator_ = fit_rows(self._inner(), features, outcome, weight)
        self._fit_baselines(features, outcome, counted.astype(float) if weight is None else weight)
        return self

    @property
    def _survival_tags(self) -> SurvivalTags:  # type: ignore[override]
        fields = {"causes", "competing", "entry", "subject"}
        return SurvivalTags(fields, keeps_effects=True, reads_raw_columns=self.by is not None)

    def _inner_fits(self, X: Any, outcome: Outcome) -> Iterator[InnerFit]:
        features, stratum = self._split(X)
        yield InnerFit(self.estimator_, features, replace(outcome, stratum=stratum))

    def _turn_inside_out(self) -> Any:
        """Return ``Wrapper(StratifiedSurvival(model))`` if this holds ``Wrapper(model)``."""
        wrapper, changes = final_step(self._inner()), {}
        if not any(kind.__name__ in _GO_OUTSIDE for kind in type(innermost(wrapper)).__mro__):
            return None
        if isinstance(wrapper, SurvivalWrapper):
            model = wrapper._inner()
        elif grids := [name for name in _GRIDS if name in vars(wrapper)]:
            model, path = wrapper.estimator, f"estimator__{_path_to_last_step(self._inner())}"
            changes = {name: _prefixed(getattr(wrapper, name), path) for name in grids}
        else:
            return None
        inner = StratifiedSurvival(_with_last_step(self._inner(), model), by=self.by)
        return clone(wrapper).set_params(estimator=inner, **changes)

    def _fit_baselines(self, features: Any, outcome: Outcome, weight: Floats) -> None:
        model, rows = unwrap(self.estimator_, features)
        # Summed in a fixed order, the baselines do not depend on how the rows were listed.
        cohort = merge_rows(model._log_risks(rows).T, outcome, weight)
        self._edges, self._times, self._log_baselines = stratum_baselines(cohort, model.ties)
        self._pooled = pooled_hazard(cohort.outcome, cohort.weight, cohort.X.mean(axis=1))
        self._gap_strata, self._gaps = thin_risk_sets_by_stratum(cohort.outcome, cohort.weight)
        self.unique_times_ = np.unique(self._times)

    def _upgrade(self, state: dict[str, Any]) -> dict[str, Any]:
        unrecorded = {"_pooled": None, "_gap_strata": np.zeros(0, dtype=np.intp)}
        return unrecorded | state if "_edges" in state else state

    def _split(self, X: Any) -> tuple[Any, Ints | None]:
        """Return new rows as ``estimator_`` takes them, and their strata if it lacks those."""
        rows = self._wrapped_rows(X)
        if self._position is None or self._is_inside_out:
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
        return features, match_strata(cells, self.strata_.tolist(), by)

    def _curves(self, X: Any) -> SurvivalCurves:
        features, stratum = self._split(X)
        model, rows = unwrap(self.estimator_, features)
        if self._is_inside_out:
            curves: SurvivalCurves = model._curves(rows)
            return curves
        log_risks = model._log_risks(rows)
        if stratum is None or len(self.strata_) == 1:
            return self._curves_in(0, log_risks)
        order = np.argsort(stratum, kind="stable")
        present, starts = np.unique(stratum[order], return_index=True)
        parts = map(self._curves_in, present, np.split(log_risks[:, order], starts[1:], axis=1))
        names = self.strata_[present].tolist()
        return join_rows(
            list(parts), order, times=self.unique_times_, names=names, pooled=self._pooled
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


def _with_last_step(estimator: Any, model: Any) -> Any:
    """Put `model` in the place of the last step of nested Pipelines."""
    if not isinstance(estimator, Pipeline):
        return model
    *steps, (name, last) = estimator.steps
    return clone(estimator).set_params(steps=[*steps, (name, _with_last_step(last, model))])


def _path_to_last_step(estimator: Any) -> str:
    """Return the prefix of the arguments of the last step of nested Pipelines."""
    if not isinstance(estimator, Pipeline):
        return ""
    name, last = estimator.steps[-1]
    return f"{name}__{_path_to_last_step(last)}"


def _prefixed(grid: Any, prefix: str) -> Any:
    if isinstance(grid, Mapping):
        return {prefix + name: values for name, values in grid.items()}
    return [_prefixed(part, prefix) for part in grid]
