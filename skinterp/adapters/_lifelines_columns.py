"""Arguments of a lifelines fitter that name columns of X, which a Pipeline may have rescaled."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skinterp._checks import check_intervals
from skinterp._outcome._record import Outcome
from skinterp._outcome._times import tie_outcome
from skinterp._utils._arguments import Floats, import_extra

_PASS_ENTRY = "Leave it out of X and of fit_params, and pass make_target(time, event, entry=...)."


def with_entry_column(outcome: Outcome, table: pd.DataFrame, name: str) -> Outcome:
    """Move the column that ``entry_col`` names into the outcome."""
    if outcome.entry is not None:
        raise ValueError(f"y has entry times, and so has the column {name!r}. {_PASS_ENTRY}")
    if name not in table:
        raise ValueError(f"entry_col={name!r} is none of the columns {list(table)}. {_PASS_ENTRY}")
    entry = table[name].to_numpy()
    if entry.min() < 0 or _is_rescaled(entry):
        raise ValueError(
            f"entry_col={name!r} runs from {entry.min():.3g} to {entry.max():.3g}, so it seems to "
            f"have been scaled like a feature and is no longer a time. {_PASS_ENTRY}"
        )
    outcome = tie_outcome(replace(outcome, entry=entry))
    check_intervals(outcome)
    return outcome


def check_formulas(table: pd.DataFrame, fit_params: dict[str, Any]) -> None:
    """Refuse a formula whose meaning depends on the unit of a column that has lost its unit."""
    given = [fit_params.get("formula"), fit_params.get("ancillary")]
    if isinstance(regressors := fit_params.get("regressors"), dict):
        given += regressors.values()
    formulas = [formula for formula in given if isinstance(formula, str)]
    for formula in formulas:
        for name in table:
            if name in formula and _is_rescaled(table[name].to_numpy()):
                _check_unit_free(formula, table, name)


def _check_unit_free(formula: str, table: pd.DataFrame, name: str) -> None:
    model_matrix = import_extra("formulaic", "lifelines").model_matrix
    with np.errstate(all="ignore"):
        as_given, in_other_unit = (
            np.asarray(model_matrix(f"{formula} + 1", rows, na_action="ignore"), dtype=np.float64)
            for rows in (table, table.assign(**{name: 7 * table[name] + 50}))
        )
    both = np.hstack([as_given, in_other_unit])
    if not (np.isfinite(both).all() and _rank(both) == _rank(as_given) == _rank(in_other_unit)):
        raise ValueError(
            f"The formula {formula!r} depends on the unit of column {name!r}, which has been "
            "rescaled, as tabular_pipeline and scalers do. Fit LifelinesSurvival on the original "
            "numbers, or compute the term as a column of X before the Pipeline."
        )


def _rank(matrix: Floats) -> int:
    length = np.linalg.norm(matrix, axis=0)
    return int(np.linalg.matrix_rank(matrix / np.where(length > 0, length, 1), tol=1e-9))


def _is_rescaled(column: Floats) -> bool:
    """Recognise the mark that standardising, or scaling to [0, 1], leaves."""
    fills_unit_range = column.min() == 0 and abs(column.max() - 1) < 1e-9 and (column % 1).any()
    return bool(abs(column.std() - 1) < 1e-9 and (column % 1).any()) or bool(fills_unit_range)
