"""The effects that a table reports, each a combination of coefficients."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from skinterp._outcome._record import spell_code
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._levels import MISSING, RARE
from skinterp._utils._spelling import plain_spelling
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataQualityWarning
from skinterp.inference._estimates import CoxFit
from skinterp.inference._precision import Precision
from skinterp.preprocessing import Term


class Effect(NamedTuple):
    """A row of the table: ``contrast @ coef[features]``, several numbers for a spline."""

    name: str
    column: str
    features: Ints
    contrast: Floats
    is_spline: bool = False


def list_effects(terms: list[Term], fit: CoxFit, reference: Any = None) -> list[Effect]:
    """List the effects in the order of the user's columns, each per unit or against a level."""
    by_column: dict[int, list[int]] = {}
    for j, term in enumerate(terms):
        by_column.setdefault(term.position, []).append(j)
    chosen = _read_reference(reference, terms)
    effects = []
    for _, members in sorted(by_column.items()):
        own, features = [terms[j] for j in members], np.array(members)
        column, slopes = own[0].column, np.array([1 / term.scale for term in own])
        if any(term.kind == "spline" for term in own):
            effects.append(Effect(column, column, features, np.eye(len(own)), is_spline=True))
        elif own[0].kind == "number":
            effects.append(Effect(column, column, features, slopes[None]))
        else:
            effects += _level_effects(own, features, slopes, fit, chosen.get(column))
    return effects


def _level_effects(
    own: list[Term], features: Ints, slopes: Floats, fit: CoxFit, chosen: str | None
) -> list[Effect]:
    column, base = own[0].column, own[0].reference
    levels = [str(term.level) for term in own]
    coded = {level: slopes * (np.array(levels) == level) for level in levels}
    if base is None:  # each level has an indicator; take the most frequent, as the preparer does
        held = fit.features[:, features] * np.sign(slopes)
        base = levels[int(np.argmax((held > held.min(axis=0)).sum(axis=0)))]
    coded.setdefault(base, np.zeros(len(own)))
    if chosen is not None:
        alike = [level for level in coded if plain_spelling(level) == plain_spelling(chosen)]
        if chosen not in coded and len(alike) != 1:
            raise ValueError(
                f"reference gives {chosen!r} for {column!r}, whose levels in the model are "
                f"{sorted(coded)}."
            )
        base = chosen if chosen in coded else alike[0]
    return [
        Effect(f"{column}: {level} vs {base}", column, features, (coded[level] - coded[base])[None])
        for level in sorted(coded, key=_natural_order)
        if level != base
    ]


def _natural_order(level: str) -> tuple[bool, float, str]:
    """Put 2 before 10, and "(missing)" and "(rare)" last."""
    return level in (MISSING, RARE), float(level) if level.isdecimal() else np.inf, level


def _read_reference(reference: Any, terms: list[Term]) -> dict[str, str]:
    if reference is None:
        return {}
    if not isinstance(reference, Mapping):
        raise ValueError(f"reference must be a dict such as {{column: level}}; got {reference!r}.")
    categorical = list(dict.fromkeys(term.column for term in terms if term.kind == "level"))
    if unknown := [column for column in reference if str(column) not in categorical]:
        raise ValueError(
            f"reference names {unknown}, but the model's categorical columns are {categorical}. "
            "A column of numeric codes is one if you fit it with the type 'category'."
        )
    return {str(column): spell_code(level) for column, level in reference.items()}


def known_effects(effects: list[Effect], precision: Precision) -> list[bool]:
    """Tell which effects have one finite estimate, and warn of the others."""
    known = [precision.is_known(effect.features, effect.contrast) for effect in effects]
    if names := [effect.name for effect, ok in zip(effects, known, strict=True) if not ok]:
        warn(
            f"No estimate exists for {names}, which are left as NaN. Such a term is collinear "
            "(constant, or a combination of other columns or of the strata) or separated (a "
            "level without events, or a column that orders the events perfectly), or the fit "
            "stopped early. Drop the column, or merge the level with another.",
            DataQualityWarning,
        )
    return known
