"""A web page that computes one patient's risks."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._checks import refused_numbers
from skinterp._utils._arguments import Floats, check_times
from skinterp._utils._held_out import scoring_held_out
from skinterp._utils._levels import MISSING, RARE
from skinterp._utils._version import __version__
from skinterp._utils._warnings import recording
from skinterp.export._form import MOST_COLUMNS, Form, curves_of, fitted_layers, mismatch
from skinterp.export._model_steps import is_served, model_curve
from skinterp.export._program import Program
from skinterp.export._term_steps import filled_numbers
from skinterp.preprocessing import Column, TablePreparer

_MOST_TIMES, _CURVE_POINTS = 50, 201
_SERVED = "RidgeCox, LassoCox, RandomProjectionCox, ParametricSurvival and NeuralDiscreteSurvival"


def calculator(
    model: Any,
    path: str | os.PathLike[str],
    times: ArrayLike,
    *,
    title: str | None = None,
    time_unit: str | None = None,
    labels: Mapping[str, str] | None = None,
) -> None:
    """Write one HTML file in which a clinician enters a patient, and reads their risks and curve.

    The page needs no network and no library, and holds no patient's row. It refuses the values
    that the model would, and says which blanks were filled in. Before it is written, its
    arithmetic is checked against the model on made-up patients.

    Parameters
    ----------
    model : fitted estimator
        `RidgeCox`, `LassoCox`, `RandomProjectionCox`, `ParametricSurvival` or
        `NeuralDiscreteSurvival` behind `tabular_pipeline`, of at most 200 columns. It may be
        interpolated, stratified, recalibrated, or have causes.
    path : str or path
        Where to write.
    times : float or array-like of shape (n_times,)
        Up to 50 times at which risks are shown; the curve runs to the last.
    title : str, default=None
        The heading of the page.
    time_unit : str, default=None
        What follows each time, such as ``"years"``.
    labels : dict, default=None
        Text to show in place of the names of some columns, such as ``{"age": "Age, in years"}``.

    Examples
    --------
    >>> import os, tempfile
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, export, tabular_pipeline
    >>> model = tabular_pipeline(RidgeCox()).fit(*load_gbsg2())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export.calculator(model, f"{folder}/risk.html", [365, 1825], time_unit="days")
    ...     os.listdir(folder)
    ['risk.html']
    """
    import jinja2

    times = np.unique(check_times(times))
    if len(times) > _MOST_TIMES or times[-1] == 0:
        raise ValueError(
            f"times must list 1 to {_MOST_TIMES} times, one of them above 0; got {len(times)} up "
            f"to {times[-1]:g}."
        )
    labels = {} if labels is None else labels
    _check_texts(title, time_unit, labels)
    form = _read_form(model)
    fields = _fields(form, labels)
    grid = np.union1d(times, np.linspace(0, times[-1], _CURVE_POINTS))
    program = Program(form.patients)
    spec = {
        "fields": fields,
        "stratum": form.stratum,
        "risks": [_risks(form, program, stratum, grid, times) for stratum in form.strata],
        "grid": grid.tolist(),
        "shown": np.searchsorted(grid, times).tolist(),
    }
    _note_fills(form, program, fields)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("skinterp.export", ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = pages.get_template("calculator.html").render(
        spec=spec | {"steps": program.steps},
        title="Risk calculator" if title is None else title,
        unit=time_unit or "",
        times=[f"{time:.10g}" for time in times],
        causes=curves_of(model, form.table(form.strata[0])).causes,
        model=type(form.layers[-1]).__name__,
        version=__version__,
    )
    Path(path).write_text(page, encoding="utf-8")


def _check_texts(title: Any, time_unit: Any, labels: Any) -> None:
    if not isinstance(labels, Mapping):
        raise ValueError(
            "labels must be a dict from column to text, such as {'age': 'Age, in years'}; got "
            f"{type(labels).__name__}."
        )
    for argument, text in [("title", title), ("time_unit", time_unit)]:
        if not isinstance(text, str | None):
            raise ValueError(f"{argument} must be text; got {text!r}.")
    for name, text in labels.items():
        if not (isinstance(text, str) and text.strip()):
            raise ValueError(f"labels[{name!r}] must be text that is not blank; got {text!r}.")


def _read_form(model: Any) -> Form:
    *_, last = fitted_layers(model)
    if not is_served(last):
        raise ValueError(f"A calculator cannot hold {type(last).__name__}. It serves {_SERVED}.")
    form = Form(model, blanks=True)
    if len(form.columns) > MOST_COLUMNS:
        raise ValueError(f"A form has at most {MOST_COLUMNS} columns; got {len(form.columns):,}.")
    return form


def _risks(form: Form, program: Program, stratum: str | None, grid: Floats, times: Floats) -> int:
    """Return the step that gives the risk of each cause along the grid, if it is the model's."""
    form.risks(stratum, times)  # A refusal should name a time that was asked for.
    expected = form.risks(stratum, grid)
    with recording(), scoring_held_out():  # the made-up patients' blanks need not be familiar
        risks = program.join(
            model_curve(form.model, form.table(stratum), program.input).incidences(grid)
        )
    if difference := mismatch(risks.trial, expected, grid):
        layers = ", ".join(type(layer).__name__ for layer in form.layers)
        raise ValueError(
            f"A calculator cannot repeat the risks of this model ({layers}): {difference}."
        )
    return risks.step


def _fields(form: Form, labels: Mapping[str, str]) -> list[dict[str, Any]]:
    """Describe each column to the page, with what the model would refuse of one patient."""
    assert form.preparer is not None
    names = [column.name for column in form.columns]
    if unknown := [name for name in labels if name not in names]:
        raise ValueError(f"labels names {unknown}, but the model's columns are {names}.")
    fields = []
    for j, column in enumerate(form.columns):
        lenient = form.preparer.unfamiliar == "predict" and j != form.stratum
        field = {"name": column.name, "label": labels.get(column.name, column.name)}
        field |= {"kind": column.kind, "optional": column.blank > 0 or lenient}
        field["flagged"] = column.position in form.preparer.flagged_.tolist()
        if column.kind == "number":
            field |= _number(column, form.preparer)
        elif column.kind != "unused":
            field["choices"] = _choices(column)
        fields.append(field)
    return fields


def _number(column: Column, preparer: TablePreparer) -> dict[str, Any]:
    i = preparer.numeric_.tolist().index(column.position)
    (low, high), mean = preparer.range_[:, i].tolist(), preparer.mean_[i]
    far, codes = ([], []) if preparer.as_is_[column.position] else refused_numbers(low, high)
    found = {"low": low, "high": high, "codes": codes}
    found["far"] = np.clip(far, -1e308, 1e308).tolist() if preparer.unfamiliar == "raise" else []
    # Only a column of two values has the largest variance that its range and mean allow.
    if low < high and np.isclose(preparer.std_[i] ** 2, (mean - low) * (high - mean), 1e-9, 0):
        found["choices"] = [[f"{value:.10g}", value] for value in (low, high)]
    return found


def _choices(column: Column) -> list[list[Any]]:
    """List the text of each choice, and the value that stands for it."""
    if column.kind == "tick":
        return [[column.levels[0], 1]]
    choices = [[level, i] for i, level in enumerate(column.levels) if level not in (MISSING, RARE)]
    # Digits are compared as numbers, so that "2" comes before "10".
    choices.sort(key=lambda each: re.sub(r"\d+", lambda run: run[0].zfill(20), str(each[0])))
    if RARE in column.levels or column.is_open:
        choices.append(["(any other)", column.levels.index(RARE) if RARE in column.levels else -1])
    return choices


def _note_fills(form: Form, program: Program, fields: list[dict[str, Any]]) -> None:
    """Tell each number's field the step that holds what a blank is taken as."""
    assert form.preparer is not None
    own = [j for j in range(len(fields)) if j != form.stratum]
    values = program.input if form.stratum is None else program.input[own]
    for position, number in filled_numbers(form.preparer, values).items():
        fields[own[position]]["filled"] = number.step
