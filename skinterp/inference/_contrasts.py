"""The rows of a table of hazard ratios, each a contrast of coefficients with a plain name."""

import re
from collections.abc import Container, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._levels import RARE
from skinterp.inference._term_design import Design


class Contrast(NamedTuple):
    """A row of the table: ``weights @ coef[members]``, several numbers if it is `joint`."""

    name: str
    column: str
    members: Ints
    weights: Floats
    joint: bool = False
    bends: Ints | None = None  # the terms that make a joint row of one column non-linear


class _Step(NamedTuple):
    """A change of one column, from `start` to `end`, which counts as `size` units."""

    name: str
    start: float
    end: float
    size: float = 1.0


def list_contrasts(
    design: Design, reference: Any = None, wanted: Bools | None = None
) -> list[Contrast]:
    """List each column per unit or against its reference level, then the interactions.

    A column that interacts has its row where its partners are at their references. If only some
    terms are `wanted`, so are only the rows that depend on one of them.
    """
    chosen = design.read(reference, "reference")
    if idle := [j for j in chosen if not (design.columns[j].levels or design.partners(j))]:
        raise ValueError(
            f"reference names the number {design.columns[idle[0]].name!r}, whose ratio is per "
            f"unit; the model's categorical columns are "
            f"{[column.name for column in design.columns if column.levels]}. A column of numeric "
            "codes is one if you fit it with the type 'category'."
        )
    blanks = {term.position: k for k, term in enumerate(design.terms) if term.kind == "blank"}
    contrasts: list[Contrast] = []
    for j in sorted({*design.main, *blanks}):
        if j in design.main and (wanted is None or wanted[design.involving[j]].any()):
            contrasts += _of_column(design, j, chosen)
        if j in blanks:
            # Older stored models made blanks a level, against the reference like any other.
            term = design.terms[blanks[j]]
            name = f"{term.column}: (missing) vs {term.reference or '(not missing)'}"
            slope = np.full((1, 1), 1 / term.scale)
            contrasts.append(Contrast(name, term.column, np.array([blanks[j]]), slope))
    for pair in design.pairs:
        contrasts += _of_pair(design, *pair, chosen)
    return [c for c in contrasts if wanted is None or c.weights[:, wanted[c.members]].any()]


def describe_partners(
    design: Design, j: int, values: Mapping[int, float], but: Container[int] = ()
) -> str:
    """Say where the columns that interact with column `j` are held, as in ``sex = male``."""
    held = {
        k: values[k] if k in values else design.typical(k)
        for k in design.partners(j)
        if k not in but
    }
    return ", ".join(f"{design.columns[k].name} = {design.spell(k, v)}" for k, v in held.items())


def ordered_levels(design: Design, j: int) -> list[int]:
    """Return the codes of a column's levels, with 2 before 10 and the pool of rare ones last."""
    levels = design.columns[j].levels
    values = [float(name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else np.inf for name in levels]
    keys = [(name == RARE, value, name) for name, value in zip(levels, values, strict=True)]
    return sorted(range(len(levels)), key=keys.__getitem__)


def _of_column(design: Design, j: int, chosen: dict[int, float]) -> Iterator[Contrast]:
    name, members = design.columns[j].name, design.involving[j]
    where = f", at {held}" if (held := describe_partners(design, j, chosen)) else ""
    if len(bends := design.bends(members, j)):
        # As many values as there are knots tell all of a natural spline's terms apart.
        knots = next(t.knots for t in map(design.terms.__getitem__, design.main[j]) if t.knots)
        values = design.at(members, chosen | {j: np.array(knots)})
        yield Contrast(name + where, name, members, values[1:] - values[0], joint=True, bends=bends)
        return
    for step in _steps(design, j, chosen):
        start, end = design.at(members, chosen | {j: np.array([step.start, step.end])})
        yield Contrast(step.name + where, name, members, (end - start)[None] / step.size)


def _of_pair(design: Design, a: int, b: int, chosen: dict[int, float]) -> Iterator[Contrast]:
    members = design.pairs[a, b]
    column = design.terms[members[0]].column
    if len(design.bends(members, a)) or len(design.bends(members, b)):
        yield Contrast(column, column, members, np.eye(len(members)), joint=True)
        return
    for one, other in product(_steps(design, a, chosen), _steps(design, b, chosen)):
        corners = design.at(members, {a: [[one.start], [one.end]], b: [other.start, other.end]})
        weights = np.diff(np.diff(corners, axis=0), axis=1)[0] / (one.size * other.size)
        names = (
            f"({step.name})" if design.columns[j].levels else step.name
            for j, step in ((a, one), (b, other))
        )
        yield Contrast(" x ".join(names), column, members, weights)


def _steps(design: Design, j: int, chosen: dict[int, float]) -> list[_Step]:
    column, own = design.columns[j], [design.terms[k] for k in design.main[j]]
    if not column.levels:
        return [_Step(column.name, own[0].center, own[0].center + own[0].scale, own[0].scale)]
    # The model cannot tell apart the levels that have no term, so they share a name.
    named = {term.level for term in own}
    rest = " or ".join(level for level in column.levels if level not in named)
    labels = [level if level in named else rest for level in column.levels]
    base = int(chosen[j] if j in chosen else design.typical(j))
    codes = {labels[code]: code for code in ordered_levels(design, j)}
    return [
        _Step(f"{column.name}: {label} vs {labels[base]}", base, code)
        for label, code in codes.items()
        if label != labels[base]
    ]
