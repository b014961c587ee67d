"""What curves, arrays and models say of the scored cause, on the scored clock."""

from typing import Any

import numpy as np

from skinterp._checks import read_probabilities, read_risks, refuse_reversed, refuse_rising_survival
from skinterp._nesting import predicts
from skinterp._outcome._record import Outcome
from skinterp._outcome._times import TIED_TIMES, snap
from skinterp._utils._arguments import Floats, check_dense_size
from skinterp._utils._blocks import row_blocks
from skinterp._utils._held_out import is_held_out
from skinterp._utils._warnings import warn
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import DataError, EvaluationWindowWarning
from skinterp.metrics._curve_ends import readable_until
from skinterp.metrics._follow_up import FollowUp
from skinterp.metrics._metric_inputs import holds_curves, read_curves


def read_survival(survival: Any, rows: FollowUp, times: Floats) -> Floats:
    """Return one minus the risk by each time, from curves or an array; may be the caller's."""
    if holds_curves(survival):
        return survival_of(read_curves(survival, len(rows), "survival"), rows, times)
    refuse_strata(rows.outcome)
    values = read_probabilities(survival, len(rows), len(times), "survival")
    refuse_rising_survival(values, times)
    refuse_reversed(1 - values[:, times.argmax()], *rows.status(times.max()), "survival", "risks")
    return values


def refuse_strata(outcome: Outcome) -> None:
    """Refuse to judge the absolute risks of a model that does not hold the strata's baselines."""
    if outcome.stratum is not None:
        raise ValueError(
            "y holds strata, which only scores of ranking can use: the model inside "
            "StratifiedSurvival has no curves of its own. Score it by concordance or AUC, or put "
            "the search around StratifiedSurvival."
        )


def survival_of(curves: SurvivalCurves, rows: FollowUp, times: Floats) -> Floats:
    """Return one minus the incidence of the scored cause, of shape (n_rows, n_times)."""
    refuse_strata(rows.outcome)
    cause = cause_in(curves, rows.outcome, rows.cause)
    if rows.entry is not None:
        check_conditional(curves, rows.outcome)
    curves = readable_until(curves, rows, float(times.max()))
    if rows.entry is not None:
        values = _since_entry(curves, rows, times, cause)
    elif cause is None:
        values = curves(snap(times, curves.times, TIED_TIMES))
    else:
        values = curves.incidence(snap(times, curves.times, TIED_TIMES), cause)
        np.subtract(1, values, out=values)
    return values


def read_ranking(risk: Any, focused: Outcome, cause: str | None) -> Floats:
    """Return one risk per row; curves give the share of follow-up that they lose to the cause."""
    if not holds_curves(risk):
        return read_risks(risk, len(focused))
    curves = read_curves(risk, len(focused), "risk")
    return curves._share_lost(cause_in(curves, focused, cause))


def predict_risk(model: Any, X: Any) -> Floats:
    """Return the ranking by a model that is not wrapped; higher means an earlier event."""
    prediction = np.asarray(model.predict(X))
    # Some of scikit-survival's models predict a time, and say so by this attribute alone.
    return prediction if getattr(model, "_predict_risk_score", True) else -prediction


def model_ranking(model: Any, X: Any, curves: SurvivalCurves | None, cause: str | None) -> Any:
    """Return the model's `predict` if that speaks of the cause, and else its curves."""
    speaks = curves is None or not curves.causes or curves.causes[0] == cause
    return predict_risk(model, X) if speaks and predicts(model) else curves


def cause_in(curves: SurvivalCurves, focused: Outcome, cause: str | None) -> str | None:
    """Name the cause whose incidence to read; None where it is one minus the curve."""
    names = curves.causes
    if cause is not None and names and cause not in names:
        remedy = "Build y with the causes that the model was fitted on."
        if curves._partial_cause is not None:
            remedy = f"FineGray knows one cause: pass cause={names[0]!r}, or use CauseSpecific."
        raise ValueError(
            f"The cause {cause!r} is scored, but the curves know {list(names)}. {remedy}"
        )
    knows_of_others = len(names) > 1 or curves._partial_cause is not None
    if knows_of_others and cause is None and focused.competing is None:
        raise ValueError(
            f"The curves are of competing causes, {list(names)}, but y has one kind of event. "
            "Build y with make_target(..., causes=). To score that event against the curves' own "
            "values, pass curves(times)."
        )
    if len(names) < 2:
        return None
    return names[0] if cause is None else cause


def check_conditional(curves: SurvivalCurves, focused: Outcome) -> None:
    """Refuse curves that cannot be conditioned on being free of every cause."""
    if curves._partial_cause is not None or (focused.competing is not None and not curves.causes):
        raise ValueError(
            "These curves know one cause alone, as FineGray's do, but this score needs the chance "
            "of being free of every cause. Use CauseSpecific, or score by concordance_index."
        )


def check_entry(survival: Floats) -> None:
    """Refuse rows that enter where their `survival` is 0; a fold scores them with a risk of 1."""
    if not (count := np.sum(survival == 0)):
        return
    fault = (
        f"{count} row(s) of y enter where their survival is 0, so the model gives them no risk "
        "since entry."
    )
    if not is_held_out():
        raise DataError(
            f"{fault} Curves must be on the clock of y; pass those of a model on time since "
            "entry as an array of their values. Otherwise leave these rows out."
        )
    warn(f"{fault} They were scored with a risk of 1.", EvaluationWindowWarning)


def _since_entry(
    curves: SurvivalCurves, rows: FollowUp, times: Floats, cause: str | None
) -> Floats:
    assert rows.entry is not None
    check_dense_size(len(rows), len(times))
    entered = curves.at(rows.entry)
    check_entry(entered[rows.weight > 0])
    values, known = np.zeros((len(rows), len(times))), np.flatnonzero(entered > 0)
    for block in row_blocks(len(known), len(times)):
        part = known[block]
        since, own = curves[part].conditional(rows.entry[part]), rows.entry[part, None] + times
        values[part] = (
            since._survival_at(own) if cause is None else 1 - since._incidence_at(own, cause)
        )
    return values
