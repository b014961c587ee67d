"""The columns that a fitted model asks for, and made-up patients on whom to try an export."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skinterp._nesting import inside, is_shell, predict_survival_function
from skinterp._utils._arguments import Floats
from skinterp._utils._held_out import scoring_held_out
from skinterp._utils._levels import MISSING
from skinterp._utils._warnings import recording
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import DataError
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._cause_specific import CauseSpecific
from skinterp.meta._stacked import StackedSurvival
from skinterp.meta._stratified import StratifiedSurvival
from skinterp.preprocessing import Column, TablePreparer

MOST_COLUMNS = 200
_TOLERANCE = 2e-5  # between the risks of an export and the model's
_N_PATIENTS = 24


def fitted_layers(model: Any) -> Iterator[Any]:
    """Yield what a prediction passes through, outside in; of causes, the first with a model."""
    if not isinstance(model, FrozenEstimator):
        check_is_fitted(model)
    yield model
    if isinstance(model, Pipeline):
        yield from (step for _, step in model.steps[:-1] if step not in (None, "passthrough"))
    if is_shell(model):
        yield from fitted_layers(inside(model))
    elif isinstance(model, CauseSpecific):
        yield from fitted_layers(next(m for m in model.estimators_.values() if m is not None))
    elif isinstance(model, SurvivalWrapper) and not isinstance(model, StackedSurvival):
        yield from fitted_layers(model.estimator_)


class Form:
    """The columns of X, in order, with the column of `strata` as a category.

    Attributes
    ----------
    patients : ndarray of shape (n_patients, n_columns)
        Values as `TablePreparer.read` gives them. The first patient is average and has no blank.
    """

    def __init__(self, model: Any, *, blanks: bool) -> None:
        self.model, self.layers = model, list(fitted_layers(model))
        last = self.layers[-1]
        steps = [each for each in self.layers[:-1] if not _holds_a_model(each)]
        if other := [each for each in steps if not isinstance(each, TablePreparer)] or steps[1:]:
            raise ValueError(
                f"A model behind {type(other[0]).__name__} cannot be exported: only the steps of "
                "tabular_pipeline can be written out. Fit tabular_pipeline(model), with splines= "
                "and interactions= for other forms."
            )
        self.preparer: TablePreparer | None = steps[0] if steps else None
        names = vars(self.preparer or last).get("feature_names_in_")
        if self.preparer is not None:
            self.columns = self.preparer.columns()
        elif blanks:
            raise ValueError(
                f"This {type(last).__name__} knows nothing of the values that its columns may "
                "take. Fit it behind tabular_pipeline(...), from which the form is made."
            )
        else:
            # Whatever the units, the patients' scores should differ by about 1.
            sizes = np.abs(last.coef_) * np.sqrt(np.count_nonzero(last.coef_)) / 2
            near = zip(last.mean_, 1 / np.where(sizes > 0, sizes, 1), strict=True)
            self.columns = [
                Column(
                    f"x{j}" if names is None else names[j], j, "number", (), False, m - d, m + d, m
                )
                for j, (m, d) in enumerate(near)
            ]
        self.stratum: int | None = None
        self._is_named, self.strata = names is not None, [None]
        for layer in self.layers:
            if isinstance(layer, StratifiedSurvival) and layer._position is not None:
                self._add_strata(layer)
        self.patients = self._make_up(blanks)

    def table(self, stratum: str | None) -> Any:
        """Return the patients as a user would give them, all in one stratum."""
        cells = self.patients.astype(object)
        for j, column in enumerate(self.columns):
            if column.kind in ("category", "tick"):
                levels = [None] * (column.kind == "tick") + list(column.levels)
                cells[:, j] = [None if np.isnan(i) else levels[int(i)] for i in self.patients[:, j]]
        if self.stratum is not None:
            cells[:, self.stratum] = stratum
        names = [column.name for column in self.columns]
        return pd.DataFrame(cells, columns=names).infer_objects() if self._is_named else cells

    def risks(self, stratum: str | None, times: Floats) -> Floats:
        """Return the model's own risks, of shape (n_patients, n_causes * n_times)."""
        curves = curves_of(self.model, self.table(stratum))
        risks = [curves.incidence(times, cause) for cause in curves.causes or [None]]
        if (unknown := np.isnan(risks).any(axis=(0, 1))).any():
            raise DataError(
                f"The model's risk by time {times[unknown][0]:g} is NaN, as it is past the end of "
                "curves with extrapolation='nan'. Ask for earlier times, or choose another tail."
            )
        return np.hstack(risks)

    def _add_strata(self, layer: StratifiedSurvival) -> None:
        assert layer._position is not None
        self.stratum, self.strata = layer._position, layer.strata_.tolist()
        name = layer.feature_names_in_[self.stratum] if self._is_named else f"x{self.stratum}"
        self.columns.insert(self.stratum, Column(name, -1, "category", tuple(self.strata)))
        if not self._is_named:
            self.columns = [c._replace(name=f"x{j}") for j, c in enumerate(self.columns)]

    def _make_up(self, blanks: bool) -> Floats:
        random = np.random.default_rng(0)
        values = np.zeros((_N_PATIENTS, len(self.columns)))
        for own, column in zip(values.T, self.columns, strict=True):
            if column.kind == "number":
                ends = random.choice([column.low, column.high], _N_PATIENTS)
                own[:] = column.mean + random.random(_N_PATIENTS) ** 3 * (ends - column.mean)
                own[0] = column.mean
            elif column.kind != "unused":
                known = [i for i, level in enumerate(column.levels) if level != MISSING]
                own[:] = random.choice([0, 1] if column.kind == "tick" else known, _N_PATIENTS)
            if blanks and column.kind in ("number", "category"):
                own[1:][random.random(_N_PATIENTS - 1) < 0.15] = np.nan
        return values


def curves_of(model: Any, X: Any) -> SurvivalCurves:
    """Return the curves of made-up patients, whose blanks need not be familiar."""
    with recording(), scoring_held_out():
        curves: SurvivalCurves = predict_survival_function(model, X)
    return curves


def mismatch(found: Floats, expected: Floats, times: Floats) -> str:
    """Say how some risks, shaped as `Form.risks` gives them, miss the model's, if they do."""
    gaps = np.abs(found - expected).reshape(-1, len(times)).max(axis=0)
    if not (wrong := ~(gaps <= _TOLERANCE)).any():
        return ""
    return (
        f"for made-up patients it is off by up to {gaps.max():.1g}, first at time "
        f"{times[wrong][0]:g}"
    )


def _holds_a_model(layer: Any) -> bool:
    return is_shell(layer) or isinstance(layer, SurvivalWrapper)
