"""A regression model written out in the user's units, as the appendix of a paper has it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from skinterp._nesting import survival_tags
from skinterp._utils._arguments import Floats, check_times
from skinterp._utils._levels import MISSING, RARE
from skinterp.export._expansion import CONSTANT, Expansion, Sum, add, spell, spell_level, spell_name
from skinterp.export._form import Form, curves_of, fitted_layers, mismatch
from skinterp.export._parametric_steps import least_tilt
from skinterp.meta._recalibrated import RecalibratedSurvival
from skinterp.parametric import LINKS, ParametricSurvival
from skinterp.preprocessing import Term

# For each scale: the risk, the name of the baseline, and the link as a function of -log S.
_SCALES: dict[str, tuple[str, str, Any]] = {
    "hazard": ("1 - exp(-exp(log_hazard(t) + {}))", "log_hazard", np.log),
    "odds": ("1 / (1 + exp(-(log_odds(t) + {})))", "log_odds", lambda h: h + np.log(-np.expm1(-h))),
    "normal": ("Phi(probit(t) + {})", "probit", lambda h: -special.ndtri_exp(-h)),
}


@dataclass(frozen=True, eq=False, repr=False)
class ModelFormula:
    """A model's risks as arithmetic. Print it for the appendix of a paper.

    Parameters
    ----------
    terms : pandas.DataFrame
        By ``term``, such as ``age``, ``max(age - 47, 0)^3`` or ``[sex = F]``, the ``coefficient``
        that multiplies it in the score; the term ``1`` is the constant. With time-varying effects,
        ``time_coefficient`` is that in the score's slope in log time.
    baseline : pandas.DataFrame
        By ``time``, or by ``stratum`` and ``time``: the ``survival`` at a score of 0, or on the
        other scales of a parametric model its ``log_odds`` or ``probit`` of the event. Where a
        survival is too near 0 or 1 to print, it is ``log_hazard``, the log cumulative hazard.
    text : str
        All of it in words, which is what prints.
    """

    terms: pd.DataFrame
    baseline: pd.DataFrame
    text: str

    def __repr__(self) -> str:
        return self.text


def formula(model: Any, times: ArrayLike) -> ModelFormula:
    """Write out a Cox or parametric model, so that a reader can compute a risk by hand.

    Every term is in the units of the user's columns, with splines and interactions multiplied out.
    It holds for a patient without blanks. Before it is returned, it is checked against the model
    on made-up patients, with the coefficients as they are printed.

    Parameters
    ----------
    model : fitted estimator
        `RidgeCox`, `LassoCox` or `ParametricSurvival`, bare or behind `tabular_pipeline`. It may be
        recalibrated, and a Cox model also stratified or within `FineGray`.
    times : float or array-like of shape (n_times,)
        The times at which the baseline is given.

    Returns
    -------
    ModelFormula
        With the frames ``terms`` and ``baseline``.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, export, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox(0)).fit(X[["pnodes", "horTh"]], y)
    >>> export.formula(model, 1825).terms["coefficient"].round(3).to_dict()
    {'1': -0.161, 'pnodes': 0.058, '[horTh = yes]': -0.357}
    """
    times = np.unique(check_times(times))
    *_, last = fitted_layers(model)
    if not survival_tags(last).coefficients:
        raise ValueError(
            f"{type(last).__name__} has no formula that a reader could work by hand; RidgeCox, "
            "LassoCox and ParametricSurvival do. export.calculator serves some other models."
        )
    if times[0] == 0:
        raise ValueError("times must all be above 0.")
    form = Form(model, blanks=False)
    causes = curves_of(model, form.table(form.strata[0])).causes
    if len(causes) > 1:
        raise ValueError(
            f"The risk of one of the causes {list(causes)} is an integral over all their hazards, "
            "which has no short formula. Use export.calculator, or fit FineGray for one cause."
        )
    expansion, factors = (
        Expansion(form),
        [each._slopes[0] for each in form.layers if isinstance(each, RecalibratedSurvival)],
    )
    scale = last.scale_ if isinstance(last, ParametricSurvival) and not factors else "hazard"
    score, slope = _scores(form, expansion, float(np.prod(factors)))
    equation, name, link = _SCALES[scale]
    shift, predictor = expansion.trial(score)[:, None] + 0 * times, "score"
    if slope:
        least, reference = (float(f"{v:.8g}") for v in (least_tilt(last), last.reference_time_))
        shift += np.outer(np.maximum(expansion.trial(slope), least), np.log(times / reference))
        predictor += f" + max(slope, {least}) * log(t / {reference})"

    def baseline_of(stratum: str | None) -> pd.Series:
        """Take the baseline from a patient whose survival has kept its digits; try it on all."""
        expected = form.risks(stratum, times)
        hazard = curves_of(model, form.table(stratum)).cumulative_hazard(times)
        with np.errstate(divide="ignore"):
            chosen = np.abs(np.log(hazard)).clip(10).argmin(axis=0), np.arange(len(times))
            baseline = link(hazard[chosen]) - shift[chosen]
        if (is_lost := baseline == np.inf).any():
            raise ValueError(
                f"By time {times[is_lost][0]:g} the survival of patients like the average one "
                "rounds to 0, so the baseline cannot be written. Check the unit of time."
            )
        found = -np.expm1(-LINKS[scale].cumulative_hazard(baseline + shift))
        if difference := mismatch(found, expected, times):
            raise ValueError(
                f"The model's risks are away from the form of {type(last).__name__}'s: "
                f"{difference}. Interpolation, a tail or recalibration can do that. Use "
                "export.calculator, or write out the model inside, estimator_."
            )
        return pd.Series(baseline, pd.Index(times, name="time"), name=name)

    each = {stratum: baseline_of(stratum) for stratum in form.strata}
    baseline = (each[None] if None in each else pd.concat(each, names=["stratum"])).to_frame()
    # A survival is what readers know, but too near 0 or 1 it would lose its digits in print.
    if scale == "hazard" and baseline[name].replace(-np.inf, 0).between(-8, 3).all():
        equation = "1 - survival(t) ^ exp({})"
        baseline = pd.DataFrame({"survival": np.exp(-np.exp(baseline[name]))})
    terms = pd.DataFrame({"coefficient": score} | ({"time_coefficient": slope} if slope else {}))
    shown = baseline
    if form.stratum is not None:
        shown = baseline.rename_axis([spell_name(form.columns[form.stratum].name), "time"])
    parts = [
        f"The risk{f' of {causes[0]}' if causes else ''} by time t, from {type(last).__name__}:",
        f"risk(t) = {equation.format(predictor)}",
        _definition("score", score),
        *([_definition("slope", slope)] if slope else []),
        shown.reset_index().to_string(index=False, float_format="{:.8g}".format),
        _notes(form, list(terms.index), scale),
    ]
    return ModelFormula(terms.fillna(0.0).rename_axis("term"), baseline, "\n\n".join(parts))


def _scores(form: Form, expansion: Expansion, factor: float) -> tuple[Sum, Sum]:
    """Return the linear predictor, and its slope in log time."""
    model, own = form.layers[-1], [c for j, c in enumerate(form.columns) if j != form.stratum]
    terms = [Term(column.name, j, "number") for j, column in enumerate(own)]
    terms = terms if form.preparer is None else form.preparer.terms()
    sums, time_coef = list(map(expansion.of, terms)), np.zeros(len(terms))
    if isinstance(model, ParametricSurvival):
        time_coef = model.time_coef_
        for k, limits in zip(model._varying, model._range.T, strict=True):
            sums[k] = expansion.clipped(terms[k], *limits)

    def combined(coef: Floats) -> Sum:
        centre: Sum = {CONSTANT: -1}
        return expansion.rounded(add([(centre, model.mean_ @ coef), *zip(sums, coef, strict=True)]))

    return combined(factor * model.coef_), combined(time_coef)


def _definition(name: str, total: Sum) -> str:
    return f"{name} = " + spell(total, "\n" + " " * (len(name) + 1))


def _notes(form: Form, expressions: list[str], scale: str) -> str:
    notes = ["Phi is the standard normal distribution function."] * (scale == "normal")
    if any("[" in each for each in expressions):
        notes.append("A condition in square brackets is 1 if it holds, and 0 if not.")
    for column in form.columns:
        name = spell_name(column.name)
        if column.kind == "category" and any(f"[{name} = " in each for each in expressions):
            named = ", ".join(spell_level(x) for x in column.levels if x not in (MISSING, RARE))
            rule = f"is {RARE} unless it is" if RARE in column.levels else "must be"
            notes.append(f"{name} {rule} one of: {named}.")
    return "\n".join([*notes, "The formula is for a patient whose values are all known."])
