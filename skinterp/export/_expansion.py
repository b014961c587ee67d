"""A weighted sum of a model's terms, multiplied out into products of the user's own values."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skinterp._utils._arguments import Floats
from skinterp.export._form import Form
from skinterp.preprocessing import Term

CONSTANT = "1"
_LARGEST_ROUNDING = 1e-6  # of a part of the score, within the training range
# What the formula's own words are called; a column of such a name is put in quotes.
_OWN_WORDS = {"t", "time", "risk", "score", "slope", "survival", "log_hazard", "log_odds", "probit"}

# The coefficient of each expression.
Sum = dict[str, float]


class _Expression(NamedTuple):
    trial: Floats  # its value for each made-up patient
    largest: float


class Expansion:
    """Writes terms as sums of such as ``age``, ``max(age - 47, 0)^3`` and ``[sex = F]``."""

    def __init__(self, form: Form) -> None:
        self._form = form
        self._own = [j for j in range(len(form.columns)) if j != form.stratum]
        self._known = {CONSTANT: _Expression(np.ones(len(form.patients)), 1.0)}

    def of(self, term: Term) -> Sum:
        """Return one term, for a patient without blanks."""
        if term.kind == "product":
            first, second = map(self.of, term.factors)
            return add(
                ({self._product(a, b): 1}, first[a] * second[b]) for a in first for b in second
            )
        j = self._own[term.position]
        column, x = self._form.columns[j], self._form.patients[:, j]
        name = spell_name(column.name)
        if term.kind == "blank":
            return {}
        if term.kind == "level":
            level = column.levels.index(str(term.level)) + (column.kind == "tick")
            text = f"[{name} = {spell_level(str(term.level))}]"
            return {self._name(text, 1.0 * (x == level), 1): 1}
        assert column.low is not None
        assert column.high is not None
        # Without a preparer, the size of a column is unknown, so no digit is dropped.
        largest = 1e100 if self._form.preparer is None else max(-column.low, column.high)
        plain = self._name(name, x, largest)
        if term.kind == "number":
            return {CONSTANT: -term.center / term.scale, plain: 1 / term.scale}
        cubes = [
            self._name(
                f"max({name} {'+' if knot < 0 else '-'} {abs(knot):.12g}, 0)^3",
                np.maximum(x - float(f"{knot:.12g}"), 0) ** 3,
                (column.high - column.low) ** 3,
            )
            for knot in term.knots
        ]
        return dict(zip([CONSTANT, plain, *cubes], term.weights, strict=True))

    def clipped(self, term: Term, low: float, high: float) -> Sum:
        """Return a term that is held between two limits."""
        own, scale, center = self.of(term), term.scale, term.center
        if term.kind in ("level", "blank"):
            return own
        inner = self.rounded(add([(own, scale), ({CONSTANT: center}, 1)]))
        low, high = (float(f"{end * scale + center:.10g}") for end in (low, high))
        text = f"min(max({spell(inner, ' ')}, {low:.10g}), {high:.10g})"
        held = self._name(text, self.trial(inner).clip(low, high), max(-low, high))
        return {CONSTANT: -center / scale, held: 1 / scale}

    def rounded(self, total: Sum) -> Sum:
        """Keep the digits that matter, and the expressions that have any."""
        sizes = {each: max(self._known[each].largest, 1e-12) for each in total}
        digits = {each: int(np.ceil(np.log10(sizes[each] / _LARGEST_ROUNDING))) for each in total}
        kept = {each: float(f"{round(total[each], digits[each]):.12g}") for each in total}
        return {each: value for each, value in kept.items() if value}

    def trial(self, total: Sum) -> Floats:
        """Evaluate a sum for the made-up patients."""
        parts = (value * self._known[each].trial for each, value in total.items())
        return sum(parts, np.zeros(len(self._form.patients)))

    def _name(self, text: str, trial: Floats, largest: float) -> str:
        self._known[text] = _Expression(trial, largest)
        return text

    def _product(self, a: str, b: str) -> str:
        if CONSTANT in (a, b):
            return b if a == CONSTANT else a
        first, second = self._known[a], self._known[b]
        return self._name(f"{a} * {b}", first.trial * second.trial, first.largest * second.largest)


def add(weighted: Iterable[tuple[Sum, float]]) -> Sum:
    """Add sums, each times its weight; the constant comes first."""
    total: Sum = defaultdict(float, {CONSTANT: 0.0})
    for part, weight in weighted:
        for expression, value in part.items():
            total[expression] += float(weight * value)
    return dict(total)


def spell_name(name: str) -> str:
    """Write a column's name, in quotes if it could be read as something else."""
    is_plain = name.isidentifier() and name not in _OWN_WORDS
    return name if is_plain else json.dumps(name, ensure_ascii=False)


def spell_level(level: str) -> str:
    """Write a level, in quotes if it could be read as the end of a condition or of a list."""
    return json.dumps(level, ensure_ascii=False) if re.search(r'[][",]', level) else level


def spell(total: Sum, between: str) -> str:
    """Write a sum out, with `between` before each sign but the first."""
    parts = []
    for expression, value in total.items():
        number = f"{abs(value):.12g}"
        factors = [number] * (expression == CONSTANT or number != "1")
        factors += [expression] * (expression != CONSTANT)
        parts.append(f"{'-' if value < 0 else '+'} {' * '.join(factors)}")
    return between.join(parts).removeprefix("+ ") or "0"
