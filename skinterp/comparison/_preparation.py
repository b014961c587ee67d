"""What compare and validate read alike: the cohort, the cause, and the warnings on the way."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from skinterp._checks import (
    check_outcome,
    check_pairing,
    named_table,
    refuse_leaks,
    refuse_other_unit,
)
from skinterp._nesting import descendants
from skinterp._outcome._record import Outcome, spell_code
from skinterp._utils._arguments import Floats, check_weights
from skinterp._utils._frames import is_frame
from skinterp._utils._warnings import Raised, warn, without_counts
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import EvaluationWindowWarning
from skinterp.meta._fine_gray import FineGray
from skinterp.metrics import Evaluation, Prediction
from skinterp.model_selection import check_same_length, with_copies, with_groups
from skinterp.preprocessing import columns_as_is, find_columns

# Fewer events than both of these by the horizon point to another unit of time.
_FEWEST_EVENTS, _EARLY_SHARE = 5, 0.05


def read_cohort(
    who: str, X: Any, y: Any, groups: Any, sample_weight: Any, risks: Iterable[Any] = ()
) -> tuple[Outcome, Floats | None, dict[str, Any]]:
    """Return the outcome with `groups` and copies as its groups, any weights, and what to keep."""
    outcome = check_outcome(y)
    if outcome.subject is not None:
        raise ValueError(
            f"y holds (start, stop] rows of subjects, which {who} cannot use: it judges one risk "
            "per subject by a horizon. Keep one row per subject, with the values known at its "
            "start, and build y without subject=. The rows as they are have a concordance: "
            "model.score(X, y), or cross_val_score(model, X, y, cv=SurvivalKFold())."
        )
    for name, labelled in {"y": y, "groups": groups, "sample_weight": sample_weight}.items():
        check_pairing(X, labelled, name)
    weight = None if sample_weight is None else check_weights(sample_weight, len(outcome))
    grouped = with_groups(outcome, groups)
    if X is not None:
        check_same_length(X, outcome)
        grouped = with_copies(X, grouped)
    labels = (one.index for one in (X, y, *risks) if isinstance(one, pd.DataFrame | pd.Series))
    kept = {"y": outcome.to_array(), "sample_weight": weight, "_row_labels": next(labels, None)}
    kept |= {"groups": None if groups is None else np.array(groups), "_unit": grouped.units()}
    return grouped, weight, kept


def check_columns(X: Any, outcome: Outcome, as_is: Any, models: Iterable[Any]) -> set[str]:
    """Refuse columns that give away the outcome; return those that the call or a model exempts."""
    if issparse(X) or not (is_frame(X) or np.ndim(X) == 2):
        return set()
    names = (table := named_table(X)).columns.tolist()
    exempt = {names[j] for j in find_columns(as_is, names, "as_is")}
    known = dict(enumerate(names)) | dict(zip(names, names, strict=True))
    exempt |= {known[one] for model in models for one in columns_as_is(model) if one in known}
    refuse_leaks(table, outcome, exempt)
    return exempt


def choose_cause(outcome: Outcome, cause: Any, models: Iterable[Any]) -> Any:
    """Take None to mean the cause of the Fine-Gray models, if they agree on one."""
    if cause is not None or not outcome.causes:
        return cause
    known = {name for model in models for name in _only_causes(model, outcome)}
    return known.pop() if len(known) == 1 and known <= set(outcome.causes) else None


def warn_if_horizon_is_early(evaluation: Evaluation) -> None:
    """Warn of a horizon before nearly every event, as when it is in years and `y` in days."""
    rows, horizon = evaluation.follow_up[evaluation.weight > 0], evaluation.horizon
    times = rows.time[rows.event]
    n_before = np.sum(times <= horizon)
    if n_before < min(_FEWEST_EVENTS, _EARLY_SHARE * len(times)):
        warn(
            f"horizon={horizon:g} lies before all but {n_before} of the {len(times)} events, so "
            "the scores at it rest on very few. Give it in the unit of the times in y.",
            EvaluationWindowWarning,
        )


def check_time_unit(evaluation: Evaluation, prediction: Prediction, name: str) -> None:
    """Refuse a finished model's curves if they run in another unit; given risks have none."""
    if prediction.survival is not None and (risk := prediction.horizon_risk) is not None:
        rows, observed = evaluation.follow_up, float(evaluation.observed())
        refuse_other_unit(risk, observed, rows, evaluation.weight, evaluation.horizon, name)


def note_warnings(raised: Mapping[str | None, Iterable[Raised]]) -> list[str]:
    """Raise each kind of warning once, naming the models that it came from; return the texts."""
    kinds: dict[Raised, tuple[str, list[str]]] = {}
    for name, own in raised.items():
        for category, text in own:
            names = kinds.setdefault((category, without_counts(text)), (text, []))[1]
            names += [] if name is None or f"'{name}'" in names else [f"'{name}'"]
    texts = []
    for (category, _), (text, names) in kinds.items():
        texts.append(f"{text} (from {', '.join(names)})" if names else text)
        warn(texts[-1], category)
    return texts


def _only_causes(model: Any, outcome: Outcome) -> list[str]:
    if isinstance(model, SurvivalCurves):
        return [] if model._partial_cause is None else [model._partial_cause]
    return [
        outcome.causes[0] if part.cause is None else spell_code(part.cause)
        for part in descendants(model)
        if isinstance(part, FineGray)
    ]
