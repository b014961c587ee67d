"""Candidates for several blanks of a row at once (a blocked Gibbs step).

If haemoglobin and haematocrit are both blank, either draw given the other hardly moves. So they
come from ``p(first | rest) * p(second | first, rest)``: each column's model leaves out the columns
that the row has yet to draw. The present values are among the candidates, as for one column.
"""

import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv, dtrtrs

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp.inference._imputation._column_models import (
    N_CANDIDATES,
    RIDGE,
    Multinomial,
    Normal,
    choose_model,
)
from skinterp.inference._imputation._incomplete_columns import BlankColumn
from skinterp.inference._imputation._noise import Noise
from skinterp.inference._term_design import Design

# A multinomial model is fitted to the rows, where linear ones share one matrix of cross-products.
_MULTINOMIAL_COST = 20


@dataclass(frozen=True, eq=False)
class _Regression:
    """A column's model on the predictors `used`, for the block's rows at the positions `slots`."""

    slots: Ints
    used: Ints
    model: Normal | Multinomial


class Block:
    """Columns whose blanks have the same owners, and the rows in which several are drawn at once.

    `drawn` marks those cells of the table. `rows`, `owner`, `lead` and `joint` are as in
    `BlankColumn`, and `members` are the terms that a draw changes.
    """

    def __init__(
        self,
        design: Design,
        columns: list[BlankColumn],
        drawn: Bools,
        unit: Ints | None,
        table: Floats,
        features: Floats,
    ) -> None:
        self.design, self.columns, self.joint = design, _in_order(columns), columns[0].joint
        positions = [each.position for each in self.columns]
        self.rows = np.flatnonzero(drawn[:, positions].any(axis=1))
        owners = self.rows if unit is None else unit[self.rows]
        self.owner = np.unique(owners, return_inverse=True)[1]
        lead = np.arange(len(table))
        for column in columns:
            lead[column.rows] = column.lead
        self.lead = lead[self.rows]
        self.members = np.unique(np.concatenate([design.involving[j] for j in positions]))
        self.drawn = drawn[self.rows][:, positions]
        self.regressions = [self._plan(k, table, features) for k in range(len(columns))]

    def fork(self) -> "Block":
        """Return a copy whose models keep their own modes."""
        block = copy.copy(self)
        block.regressions = [
            [replace(each, model=copy.copy(each.model)) for each in own] for own in self.regressions
        ]
        return block

    def propose(
        self, table: Floats, features: Floats, noise: Noise, first: bool
    ) -> dict[int, Floats]:
        """Return equally likely candidates of each column, of shape (len(rows), k)."""
        found: dict[int, Floats] = {}
        for column, regressions in zip(self.columns, self.regressions, strict=True):
            j = column.position
            weight = column.weight * ~self.design.blanks[:, j] if first else column.weight
            predictors = column.predictors(features)
            base = predictors[self.lead]
            changes = self._changes(column, found, table, features)
            given = predictors, table[:, j], weight, base, changes, self.owner, noise
            found[j] = table[self.rows, j, None].repeat(N_CANDIDATES, axis=1)
            for kind, propose in (Normal, _numbers), (Multinomial, _levels):
                own = [each for each in regressions if isinstance(each.model, kind)]
                for slots, values in propose(own, *given) if own else []:
                    # The rough start knows nothing of the dependence, so none of it is kept.
                    found[j][slots, int(not first) :] = values[:, int(not first) :]
        # In ascending order, rows that share their random numbers choose alike.
        leading = np.stack(list(found.values()))[self.drawn.argmax(axis=1), range(len(self.rows))]
        order = np.argsort(leading, axis=1, kind="stable")
        return {j: np.take_along_axis(values, order, axis=1) for j, values in found.items()}

    def _plan(self, k: int, table: Floats, features: Floats) -> list[_Regression]:
        """Return a model of the `k`-th column for each set of later ones that a row draws too."""
        column, slots = self.columns[k], np.flatnonzero(self.drawn[:, k])
        later = [self.design.involving[each.position] for each in self.columns[k + 1 :]]
        shape = (len(later), len(column.terms))
        needs = np.array([np.isin(column.terms, own) for own in later], np.bool_).reshape(shape)
        needs = np.pad(needs, ((0, 0), (column.extras.shape[1], 0)))
        # With the predictors of every model first, one normal vector errs alike in all of them.
        order = np.argsort(needs.any(axis=0), kind="stable")
        known = column.weight > 0
        known[column.rows] = False
        observed, predictors = table[known, column.position], column.predictors(features)[known]
        weight, whole = column.weight[known], np.asarray(~self.design.blanks[known].any(axis=1))
        patterns, which = np.unique(self.drawn[slots, k:], axis=0, return_inverse=True)
        found = []
        for number, pattern in enumerate(patterns):
            used = order[~needs[pattern[1:]].any(axis=0)[order]]
            model = choose_model(column.bands, observed, predictors[:, used], weight, whole)
            found.append(_Regression(slots[which.ravel() == number], used, model))
        return found

    def _changes(
        self, column: BlankColumn, candidates: dict[int, Floats], table: Floats, features: Floats
    ) -> "_Changes":
        """Return what the candidates of earlier columns do to the predictors of `column`."""

        def lookup(j: int) -> Floats:
            return candidates[j] if j in candidates else table[self.lead, j, None]

        moved = [k for j in candidates for k in self.design.involving[j]]
        places = np.flatnonzero(np.isin(column.terms, moved))
        amounts = np.empty((len(self.rows), N_CANDIDATES, len(places)))
        for number, (k, scale) in enumerate(
            zip(column.terms[places], column.scale[places], strict=True)
        ):
            values = self.design.values(self.design.terms[k], lookup)
            amounts[:, :, number] = (values - features[self.lead, k, None]) / scale
        return _Changes(places + column.extras.shape[1], amounts)


@dataclass(frozen=True, eq=False)
class _Changes:
    """The `amounts`, of shape (n_rows, k, len(places)), by which candidates move predictors."""

    places: Ints
    amounts: Floats

    def linear(self, base: Floats, regression: _Regression, coef: Floats) -> Floats:
        """Return linear predictors of shape (len(slots), k, n_outputs)."""
        full = np.zeros((base.shape[1], coef.shape[1]))
        full[regression.used] = coef
        slots = regression.slots
        return np.asarray((base[slots] @ full)[:, None] + self.amounts[slots] @ full[self.places])


def cost_of(columns: list[BlankColumn], drawn: Bools) -> int:
    """Return the work of a sweep of such a block, in linear regressions."""
    columns = _in_order(columns)
    patterns = np.unique(drawn[:, [each.position for each in columns]], axis=0)
    return sum(
        len(np.unique(patterns[patterns[:, k], k:], axis=0))
        * (1 if column.bands is None else _MULTINOMIAL_COST)
        for k, column in enumerate(columns)
    )


def _in_order(columns: list[BlankColumn]) -> list[BlankColumn]:
    """Put levels before numbers, whose regression on them keeps every mean and covariance."""
    return sorted(columns, key=lambda each: each.bands is None)


def _numbers(
    regressions: list[_Regression],
    predictors: Floats,
    values: Floats,
    weight: Floats,
    base: Floats,
    changes: _Changes,
    owner: Ints,
    noise: Noise,
) -> list[tuple[Ints, Floats]]:
    """Draw the parameters of each linear regression, and then candidates for its rows."""
    size, weighted = predictors.shape[1], predictors.T * weight
    gram, shock = weighted @ predictors + RIDGE * np.eye(size), noise.normal(size)
    chi_square = noise.rng.chisquare(max(weight.sum() - size, 2))
    errors = noise.rng.standard_normal((owner.max() + 1, N_CANDIDATES))[owner]
    sums, found = {}, []
    for each in regressions:
        model, used = each.model, each.used
        assert isinstance(model, Normal)
        if model.power not in sums:
            target = model.transform(values)
            centred = target - target.mean()
            sums[model.power] = target.mean(), weighted @ centred, weight @ np.square(centred)
        center, products, total = sums[model.power]
        factor, coef, _ = dposv(gram[used[:, None], used], products[used])
        squares = max(total - coef @ products[used] - RIDGE * coef @ coef, 0.0)
        sd = np.sqrt(squares / (chi_square + size - len(used)))
        coef += sd * dtrtrs(factor, shock[: len(used)])[0]
        means = center + changes.linear(base, each, coef[:, None])[:, :, 0]
        found.append((each.slots, model.restore(means + sd * errors[each.slots])))
    return found


def _levels(
    regressions: list[_Regression],
    predictors: Floats,
    values: Floats,
    weight: Floats,
    base: Floats,
    changes: _Changes,
    owner: Ints,
    noise: Noise,
) -> list[tuple[Ints, Floats]]:
    """Draw the parameters of each multinomial regression, and then candidates for its rows."""
    uniforms, found = noise.rng.random((owner.max() + 1, N_CANDIDATES, 2))[owner], []
    for each in regressions:
        model, own = each.model, uniforms[each.slots]
        assert isinstance(model, Multinomial)
        theta = model.draw(predictors[:, each.used], values, weight, noise)[1]
        logits = np.tile(model.offset, (len(own), N_CANDIDATES, 1))
        logits[:, :, model.free] += changes.linear(base, each, theta.reshape(-1, len(each.used)).T)
        running = np.cumsum(np.exp(logits - logits.max(axis=2, keepdims=True)), axis=2)
        band = (running < own[:, :, :1] * running[:, :, -1:]).sum(axis=2)
        within = (own[:, :, 1] * model.sizes[band]).astype(np.intp)
        found.append((each.slots, model.donors[model.starts[band] + within]))
    return found
