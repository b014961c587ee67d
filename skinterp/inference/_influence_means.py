"""Standardised means of a regression, with errors from influence functions, table by table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._warnings import recording
from skinterp.exceptions import DataError
from skinterp.inference._assigned import AssignedColumn, Question
from skinterp.inference._cox_means import CauseHazard, mean_with_influence
from skinterp.inference._estimates import Estimates
from skinterp.inference._families import Parametric
from skinterp.inference._inner_models import find_models
from skinterp.inference._means import Moments
from skinterp.inference._parametric_means import parametric_mean
from skinterp.inference._table_fit import Fit


def means_by_influence(
    model: Any, outcome: Outcome, found: dict[str | None, Estimates], question: Question
) -> Iterator[Moments]:
    """Yield the moments of each completed table."""
    assigned, first = question.assigned, next(iter(found.values()))
    given: list[tuple[dict[str | None, Any], Ints]] = []
    for index in range(len(assigned.values)):
        table = assigned.table(index)
        inner = {each.cause: each for each in find_models(model, table, outcome)}
        stratum = inner[first.cause].outcome.stratum
        stratum = np.zeros(len(outcome), dtype=np.intp) if stratum is None else stratum
        # The model's own curves refuse a cause or a time of which it knows nothing.
        counted = np.flatnonzero(question.weight)
        with recording():
            rows = counted[np.unique(stratum[counted], return_index=True)[1]]
            question.of_rows(model, _safe_indexing(table, rows))
        given.append((inner, stratum))
    if question.cause not in found and None not in found:
        raise DataError(f"The cause {question.cause!r} has no event, so it has no model.")
    causes = sorted(found, key=lambda cause: cause != question.cause)
    start = -np.inf if question.conditional is None else question.conditional

    df = np.empty((len(given), 1))

    def of_value(fits: tuple[Fit, ...], hazards: list[CauseHazard], index: int) -> Any:
        (inner, stratum), fit = given[index], fits[0]
        if not first.is_imputed:
            features = [inner[c].model._validate_rows(inner[c].X) for c in causes]
        elif assigned.name in [fit.design.columns[j].name for j in fit.design.main]:
            table = fit.design.with_values(fit.table, {assigned.name: assigned.values[index]})
            features = [fit.design.features(table)] * len(fits)
        else:
            features = [fit.features] * len(fits)
        df[index] = _degrees_of_freedom(fit, features[0], stratum[fit.rows], assigned)
        averaged = question.averaged[fit.rows]
        if isinstance(fit.family, Parametric):
            by_cause = dict(zip(causes, fits, strict=True))
            mean, influence = parametric_mean(by_cause, features[0], averaged, question.read)
            return mean, fit.sampling.totals(influence)
        mean, influence = mean_with_influence(
            hazards,
            features,
            stratum[fit.rows],
            fit.weight,
            averaged,
            question.times,
            lost=question.lost,
        )
        if not first.is_imputed and (question.lost or len(fits) > 1):  # where blocks may round
            mean = question.mean(question.of_rows(model, assigned.table(index)))
        return mean, fit.sampling.totals(influence)

    for fits in zip(*(found[cause].fits for cause in causes), strict=True):
        hazards = [
            CauseHazard(fit, start) for fit in fits if not isinstance(fit.family, Parametric)
        ]
        each = (of_value(fits, hazards, index) for index in range(len(given)))
        moments = Moments.from_totals(each, np.inf)
        yield moments._replace(df=df.copy(), contrast_df=np.minimum(df, df[0]))


def _degrees_of_freedom(
    fit: Fit, features: Floats, stratum: Ints, assigned: AssignedColumn
) -> float:
    """Return those of a value's error; refuse a value whose effect the fit has not determined."""
    changed = np.flatnonzero((features != fit.features).any(axis=0))
    own = 0 if fit.outcome.stratum is None else fit.outcome.stratum
    if not len(changed) and (stratum == own).all():
        raise ValueError(f"The model does not depend on {assigned.name!r}, so nothing differs.")
    shift = fit.weight @ (features[:, changed] - fit.features[:, changed])
    if not fit.precision.is_known(changed, shift[None]).all():
        raise DataError(
            f"The model has no estimate for {assigned.name!r}: it is a sum of other columns "
            "or of the strata, or one of its levels has no event. Drop the other column, or merge "
            "the level with another."
        )
    return min(fit.sampling.df, float(fit.precision.df(changed, shift[None])[0]))
