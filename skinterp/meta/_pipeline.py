"""A model behind the preparation of a raw table."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from skinterp._checks import check_outcome, is_outcome, refuse_incomplete, taken_as_is
from skinterp._nesting import (
    descendants,
    inside,
    is_search,
    is_shell,
    survival_tags,
    target_for,
    weight_argument,
)
from skinterp._utils._frames import frame_columns, is_frame, row_labels
from skinterp._utils._held_out import scoring_held_out
from skinterp._utils._migration import Migrating
from skinterp.curves import CumulativeHazards, SurvivalCurves
from skinterp.preprocessing import TablePreparer, stating_terms


def tabular_pipeline(
    estimator: Any,
    *,
    splines: bool | Sequence[str | int] = False,
    interactions: Sequence[tuple[str | int, str | int]] = (),
    unfamiliar: str = "raise",
    as_is: Sequence[str | int] = (),
) -> "TabularPipeline":
    """Put a model behind the preparation that a raw clinical table needs.

    Numbers and booleans are standardised, and a blank takes its expected value given the row's
    other columns. Text and categorical columns become 0/1 indicators against their most frequent
    level; in a list of more than 30 levels, those in fewer than 5 rows are pooled. A column with
    enough blanks also gets an indicator of them, and a tick box is one. Stray spaces and
    the letter case of words make no new level. Empty and constant columns are left out.

    ``fit`` raises a `skinterp.exceptions.DataError` for dates, identifiers, numbers stored as
    text, codes such as 999, and a column that gives the outcome away.

    Parameters
    ----------
    estimator : estimator
        The model. Its arguments are tuned as ``model__<name>``, and those below as
        ``prepare__<name>``.
    splines : bool or list of str or int, default=False
        Let the effect of a number bend: True for each column with at least 10 distinct values,
        or the names or positions of some. Each gets up to three more terms beside its linear
        one, which make a natural cubic spline with knots at the quantiles 0.05, 0.275, 0.5,
        0.725 and 0.95.
    interactions : list of pairs of str or int, default=()
        Let the effect of one column depend on another. Each term of the one is multiplied by each
        of the other's, except that the non-linear terms of two splines do not meet.
    unfamiliar : {"raise", "predict"}, default="raise"
        A value is unfamiliar if it is an unseen level, a blank where training had none, or far
        outside the training range. A few such rows are predicted, with a warning. "raise" refuses
        a column that is unfamiliar in more than 3 rows and 5% of a call, or in half of it;
        "predict" does not. Codes such as 999 are refused either way, and ``score`` refuses nothing.
    as_is : list of str or int, default=()
        Columns whose suspicious values are real, and which are not checked.

    Returns
    -------
    Pipeline
        With the steps ``"prepare"`` and ``"model"``. It takes pandas, polars and pyarrow tables and
        arrays, of shape (n_samples, n_features). It has the model's curve methods, takes
        ``sample_weight``, and keeps the model's kind of ``score`` when a search swaps the model.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox()).fit(X, y)
    >>> model["prepare"].get_feature_names_out()[-4:].tolist()
    ['horTh_yes', 'menostat_Pre', 'tgrade_I', 'tgrade_III']
    >>> curved = tabular_pipeline(RidgeCox(), splines=["age"]).fit(X, y)
    >>> curved["prepare"].get_feature_names_out()[-3:].tolist()
    ['age_spline1', 'age_spline2', 'age_spline3']
    >>> crossed = tabular_pipeline(RidgeCox(), interactions=[("horTh", "age")]).fit(X, y)
    >>> crossed["prepare"].get_feature_names_out()[-1]
    'horTh_yes x age'
    """
    if any(survival_tags(part).reads_raw_columns for part in descendants(estimator)):
        raise ValueError(
            "StratifiedSurvival reads a column of the raw table, so it goes outside: "
            "StratifiedSurvival(tabular_pipeline(model), by=...)."
        )
    prepare = TablePreparer(
        splines=splines, interactions=interactions, unfamiliar=unfamiliar, as_is=as_is
    )
    steps = [("prepare", prepare), ("model", estimator)]
    return TabularPipeline(steps, scoring=_own_scoring(estimator))


def _model_has(method: str) -> Any:
    return available_if(lambda pipeline: hasattr(pipeline.steps[-1][1], method))


class TabularPipeline(Migrating, Pipeline):
    """What `tabular_pipeline` returns: a Pipeline that knows of curves, weights and groups.

    Parameters
    ----------
    steps, transform_input, memory, verbose
        As in `sklearn.pipeline.Pipeline`.
    scoring : str, default=None
        What `score` returns, as named to ``make_survival_scorer``. It stays when a search swaps
        the model, so that every candidate is on one scale. None is the model's own score.
    """

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        scoring: str | None = None,
        transform_input: list[str] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.scoring = scoring

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return part.set_params(scoring=self.scoring) if isinstance(index, slice) else part

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Fit the steps in turn; `sample_weight` goes to the preparer and the model."""
        if not get_config()["enable_metadata_routing"]:
            params = self._with_weights(params, sample_weight)
        elif sample_weight is not None:
            params["sample_weight"] = sample_weight
        if (target := self._target(y)) is not y:
            refuse_incomplete(check_outcome(y))
        try:
            with ExitStack() as self._for_the_model:
                super().fit(X, target, **params)
        finally:
            del self._for_the_model
        return self

    @_model_has("score")
    def score(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, **params: Any
    ) -> float:
        """Score some rows by `scoring`; higher is better."""
        # Imported here, so that a process that only predicts starts sooner.
        from skinterp.metrics import make_survival_scorer

        with scoring_held_out():
            if self.scoring is None:
                return float(super().score(X, self._target(y), sample_weight, **params))
            return make_survival_scorer(self.scoring)(self, X, y, sample_weight, **params)

    @_model_has("predict_survival_function")
    def predict_survival_function(self, X: Any, **options: Any) -> Any:
        """Return the model's survival curves, labelled as the rows of `X` are."""
        rows = self._prepared(X)
        found = self[-1].predict_survival_function(rows, **options)
        return found._with_index(row_labels(X)) if isinstance(found, SurvivalCurves) else found

    @_model_has("predict_cumulative_hazard_function")
    def predict_cumulative_hazard_function(self, X: Any, **options: Any) -> Any:
        """Return the model's cumulative hazards, labelled as the rows of `X` are."""
        rows = self._prepared(X)
        found = self[-1].predict_cumulative_hazard_function(rows, **options)
        if isinstance(found, CumulativeHazards):
            return CumulativeHazards(found._curves._with_index(row_labels(X)))
        return found

    @_model_has("predict_interval")
    def predict_interval(self, X: Any, *arguments: Any, **options: Any) -> Any:
        """Return the limits that a `BootstrappedSurvival` gives for the rows of `X`."""
        rows = self._prepared(X)
        return self[-1].predict_interval(rows, *arguments, **options)

    def _fit(self, *arguments: Any, **options: Any) -> Any:
        """Fit all steps but the model, and tell that what the preparer has settled."""
        prepared = super()._fit(*arguments, **options)
        if (stack := vars(self).get("_for_the_model")) is not None and len(self.steps) > 1:
            steps = [step for _, step in self.steps[:-1] if step not in (None, "passthrough")]
            if preparers := [step for step in steps if isinstance(step, TablePreparer)]:
                is_last = preparers[-1] is steps[-1]
                stack.enter_context(stating_terms(self[-1], preparers[-1], is_last=is_last))
            if is_frame(prepared) and isinstance(self[0], TablePreparer):
                stack.enter_context(taken_as_is(frame_columns(prepared)))
        return prepared

    def _with_weights(self, params: dict[str, Any], weight: ArrayLike | None) -> dict[str, Any]:
        """Address weights to their steps, also those that came as ``model__sample_weight``."""
        name, model = self.steps[-1]
        if weight is not None:
            params = params | {f"{name}__{weight_argument(model)}": weight}
        return {
            f"{step}__sample_weight": given
            for key, given in params.items()
            if key.startswith(f"{name}__") and key.endswith("__sample_weight")
            for step, preparer in self.steps[:-1]
            if isinstance(preparer, TablePreparer)
        } | params

    def _target(self, y: Any) -> Any:
        return target_for(self.steps[-1][1], y) if is_outcome(y) else y

    def _prepared(self, X: Any) -> Any:
        for _, step in self.steps[:-1]:
            X = X if step in (None, "passthrough") else step.transform(X)
        return X


def _own_scoring(estimator: Any) -> str | None:
    """Name the score that an estimator gives, unless it is a search's or another kind's."""
    from skinterp.meta._interpolated import InterpolatedSurvival

    while is_shell(estimator):
        keeps_score = isinstance(estimator, Pipeline | FrozenEstimator) or (
            is_search(estimator) and estimator.scoring is None
        )
        if not keeps_score:
            return None
        estimator = inside(estimator)
    if isinstance(estimator, RegressorMixin | ClassifierMixin):
        return None
    return "neg_integrated_brier" if isinstance(estimator, InterpolatedSurvival) else "concordance"
