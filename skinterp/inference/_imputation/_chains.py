"""Substantive-model-compatible fully conditional specification (Bartlett et al. 2015).

A Gibbs sampler visits the columns in turn, and draws each blank from

    p(x | the row's other columns) * p(the row's outcome | x and those columns).

The second factor is the fitted model itself, with its splines, interactions, strata and every
cause, so the imputations cannot flatten what it is about to estimate. The method is described in
the manual of R's smcfcs; the draws here are by importance resampling, not by rejection.
Blanks of one row that depend closely on each other are drawn in one step, as a block.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from skinterp._cox import resolve_ties
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints, are_counts, check_seed, to_effective_size
from skinterp._utils._warnings import warn_once
from skinterp.exceptions import DataError
from skinterp.inference._families import Cox, Family
from skinterp.inference._imputation._blocks import Block
from skinterp.inference._imputation._incomplete_columns import (
    BlankColumn,
    plan_column,
    refuse_if_nearly_empty,
    share_within_units,
)
from skinterp.inference._imputation._noise import Noise
from skinterp.inference._imputation._outcome_models import CoxOutcome, ParametricOutcome
from skinterp.inference._imputation._schedule import plan_schedule
from skinterp.inference._table_fit import Fit
from skinterp.inference._term_design import Design
from skinterp.model_selection import run_tasks

# Tables from one chain, which share its burn-in. It is fixed, so that n_jobs changes no number.
_CHAIN = 5
_STRATIFIED = 4 * _CHAIN
_MOST_COPIES = 5_000_000


def impute_and_refit(
    fit: Fit,
    outcomes: dict[str | None, tuple[Outcome, Family]],
    causes: list[str | None],
    n_imputations: int,
    random_state: Any,
    n_jobs: int | None,
) -> dict[str | None, list[Fit]]:
    """Complete the table under the models of all `outcomes`, and refit those of `causes`."""
    from tqdm import tqdm

    if fit.outcome.competing is not None and fit.outcome.entry is not None:
        raise DataError(
            f"X has {fit.design.blanks.sum():,} blank(s), and no imputation is known that suits "
            "FineGray with entry times. Fit CauseSpecific(...) instead, or fill the blanks."
        )
    counts = are_counts(fit.weight) and not fit.robust
    design, rows = _rows_to_impute(fit, counts)
    kept = np.array([term.kind != "blank" for term in design.terms])
    design = replace(design, terms=list(compress(design.terms, kept)))
    outcomes = {c: (own[rows], family.on_terms(kept)) for c, (own, family) in outcomes.items()}
    fit = replace(fit, design=design, rows=rows, given=None)
    fits = [replace(fit, outcome=outcomes[c][0], family=outcomes[c][1]) for c in causes]
    for each in fits:
        _ = each.sampling  # Rows that have no error are refused before the long part.

    seed = int(check_seed(random_state).randint(2**31))
    sampler = _Sampler(design, list(outcomes.values()), counts, seed)
    tasks = [
        (sampler, fits, seed, start, n_imputations) for start in range(0, n_imputations, _CHAIN)
    ]
    with tqdm(total=len(tasks), desc="Imputing", unit="chain", leave=False, delay=2) as bar:
        done = run_tasks(_run_chain, tasks, n_jobs, bar)
    warn_once(one for _, raised in done for one in raised)
    tables = [table for chain, _ in done for table in chain]
    return {cause: [table[k] for table in tables] for k, cause in enumerate(causes)}


def _rows_to_impute(fit: Fit, counts: bool) -> tuple[Design, Ints]:
    """Drop rows without weight. Repeat a count with blanks, whose patients need not be alike."""
    design = fit.design
    repeated = (
        design.blanks.any(axis=1) & (fit.weight > 1) & (counts and fit.outcome.subject is None)
    )
    if (n_copies := fit.weight[repeated].sum()) > _MOST_COPIES:
        raise DataError(
            f"The rows with blanks count for {n_copies:,.0f} patients; up to {_MOST_COPIES:,} can "
            "be imputed. If these are sampling weights, pass robust=True."
        )
    rows = np.repeat(fit.rows, np.where(repeated, fit.weight, fit.weight > 0).astype(np.intp))
    weight = np.where(repeated, 1.0, fit.weight)[rows]
    return replace(design, table=design.table[rows], weight=weight), rows


def _run_chain(
    sampler: "_Sampler", fits: list[Fit], seed: int, start: int, total: int
) -> list[list[Fit]]:
    """Return the fits to the tables from number `start` on, of `total` in all."""
    chain, rng = sampler.fork(), np.random.default_rng([seed, 1, start])
    first = start - start % _STRATIFIED
    tables = []
    for number in range(start, min(start + _CHAIN, total)):
        for outcome in chain.outcomes:
            outcome.renew(rng)
        for sweep in range(chain.burn_in * (number == start)):
            chain.sweep(Noise(rng, rng), first=not sweep)
        shared = np.random.default_rng([seed, 2, first])
        for _ in range(chain.spacing):
            chain.sweep(Noise(rng, shared, number - first, min(_STRATIFIED, total - first)))
        tables.append([fit.refit(chain.table[chain.design.blanks]) for fit in fits])
    return tables


class _Sampler:
    """The state of a chain: a completed table, its features, and the models' last modes."""

    def __init__(
        self, design: Design, outcomes: list[tuple[Outcome, Family]], counts: bool, seed: Any
    ) -> None:
        self.design, weight, rng = design, design.weight, np.random.default_rng(seed)
        positions = np.flatnonzero(design.blanks.any(axis=0)).tolist()
        for j in positions:
            refuse_if_nearly_empty(design, j, weight if counts else np.sign(weight))
        if not counts:  # Kish's effective number of rows sets the spread of the parameters.
            weight = to_effective_size(weight)
        self.table, units = share_within_units(design, outcomes[0][0])
        blanks = np.isnan(self.table) & design.blanks
        for j in positions:
            unit = units.get(j, np.arange(len(weight)))
            donors = rng.choice(design.observed(j)[0], unit.max() + 1)
            np.copyto(self.table[:, j], donors[unit], where=blanks[:, j])
        self.features = design.features(self.table)
        state = self.table, self.features, outcomes[0][0], weight
        columns = [
            plan_column(design, j, blanks, *state, units.get(j))
            for j in positions
            if blanks[:, j].any()
        ]
        self.blocks, self.columns, self.burn_in, self.spacing = plan_schedule(
            design, columns, units, self.table, self.features, blanks, weight
        )
        self.outcomes: list[CoxOutcome | ParametricOutcome] = [
            CoxOutcome(outcome, weight, resolve_ties(family.ties, counts), self.features)
            if isinstance(family, Cox)
            else ParametricOutcome(outcome, weight, family, self.features)
            for outcome, family in outcomes
        ]

    def fork(self) -> "_Sampler":
        """Return a chain of its own, with nothing in common that a sweep changes."""
        chain = copy.copy(self)
        chain.table, chain.features = self.table.copy(), self.features.copy()
        chain.columns = [replace(each, model=copy.copy(each.model)) for each in self.columns]
        chain.blocks = [each.fork() for each in self.blocks]
        chain.outcomes = list(map(copy.copy, self.outcomes))
        return chain

    def sweep(self, noise: Noise, *, first: bool = False) -> None:
        """Draw all parameters and all blanks once; at `first`, learn from known values alone."""
        for outcome in self.outcomes:
            outcome.draw(self.features, noise)
        for block in self.blocks:
            self._draw_block(block, noise, first)
        for column in self.columns:
            self._draw_blanks(column, noise, first)

    def _draw_block(self, block: Block, noise: Noise, first: bool) -> None:
        candidates = block.propose(self.table, self.features, noise, first)
        self._choose(block, block.members, candidates, 0.0, noise)

    def _draw_blanks(self, column: BlankColumn, noise: Noise, first: bool) -> None:
        j = column.position
        weight = column.weight * ~self.design.blanks[:, j] if first else column.weight
        predictors = column.predictors(self.features)
        candidates, log_chance = column.model.propose(
            predictors, self.table[:, j], weight, column.lead, column.owner, noise
        )
        self._choose(column, self.design.involving[j], {j: candidates}, log_chance, noise)

    def _choose(
        self,
        blanks: BlankColumn | Block,
        members: Ints,
        candidates: dict[int, Floats],
        log_prior: Floats | float,
        noise: Noise,
    ) -> None:
        """Keep one of each row's candidates, in proportion to prior weight times likelihood."""
        design, rows, owner = self.design, blanks.rows, blanks.owner
        features = self.features[rows]

        def terms(values: dict[int, Floats]) -> Iterator[Floats]:
            def lookup(k: int) -> Floats:
                return values[k] if k in values else self.table[rows, k, None]

            return (design.values(design.terms[k], lookup) for k in members)

        fit = np.sum(
            [
                each.log_likelihood(rows, features, members, terms(candidates))
                for each in self.outcomes
            ],
            axis=0,
        )
        if blanks.joint:
            fit = np.column_stack([np.bincount(owner, each) for each in fit.T])[owner]
        log_chance = log_prior + fit
        running = np.cumsum(np.exp(log_chance - log_chance.max(axis=1, keepdims=True)), axis=1)
        level = noise.uniform(owner.max() + 1)[owner, None] * running[:, -1:]
        pick = (running < level).sum(axis=1)[:, None]
        chosen = {j: np.take_along_axis(each, pick, axis=1) for j, each in candidates.items()}
        for j, values in chosen.items():
            self.table[rows, j] = values[:, 0]
        self.features[rows[:, None], members] = np.hstack(list(terms(chosen)))
