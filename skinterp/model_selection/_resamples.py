"""Bootstrap samples of a raw table that depend neither on its order nor on how it counts.

A row of weight 2 and the same row listed twice get the same draw, as in every other fit.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from skinterp._outcome._cohort import merge_rows
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints, check_number, check_seed
from skinterp.model_selection._copies import sort_keys
from skinterp.model_selection._split import Split

MOST_RESAMPLES = 100_000
FEWEST_UNITS = 10  # subjects or groups, for confidence limits
# A time that so many rows share names nobody. The others move within runs of so many rows.
_SHARED_ROWS, _RUN_ROWS = 5, 10


class Resamples:
    """Bootstrap samples as ``(outcome, weights or None, (rows drawn, rows left out))``.

    Subjects or groups are drawn whole. Otherwise whole-number weights count subjects, and
    other weights stay with their rows. With `blur_times`, the outcome of each sample has the
    times of `BlurredTimes`, for models that will be kept.
    """

    def __init__(
        self,
        X: Any,
        outcome: Outcome,
        weight: Floats | None,
        n_resamples: int,
        random_state: Any,
        *,
        blur_times: bool = False,
    ) -> None:
        check_number("n_resamples", n_resamples, low=2, high=MOST_RESAMPLES, integer=True)
        self._seeds = check_seed(random_state).randint(2**31 - 1, size=n_resamples)
        self.outcome, self.weight, self._unit = outcome, weight, outcome.units()
        case_weight = np.ones(len(outcome)) if weight is None else weight
        whole = (case_weight % 1 == 0).all()
        self.row_counts = case_weight if whole else (case_weight > 0).astype(np.float64)
        self._blurred = BlurredTimes(outcome, self.row_counts) if blur_times else None
        if self._unit is not None:
            self._counts = np.ones(self._unit.max() + 1)
            return
        cohort = merge_rows(sort_keys(X), outcome, case_weight)
        self._counts = cohort.weight if whole else cohort.count
        self._each = cohort.weight / self._counts
        self._index = cohort.index
        self._first = np.unique(cohort.index, return_index=True)[1][-len(cohort) :]

    @property
    def n_units(self) -> int:
        """The number of independent subjects or groups."""
        if self._unit is None:
            return int(self._counts.sum())
        return len(np.unique(self._unit[self.row_counts > 0]))

    def __len__(self) -> int:
        return len(self._seeds)

    def __iter__(self) -> Iterator[tuple[Outcome, Floats | None, Split]]:
        total = int(self._counts.sum())
        for seed in self._seeds:
            random = np.random.default_rng(seed)
            drawn, weight = random.multinomial(total, self._counts / total), self.weight
            if self._unit is not None:
                rows = np.repeat(np.arange(len(self._unit)), drawn[self._unit])
                left_out = np.flatnonzero(drawn[self._unit] == 0)
            elif weight is None:
                rows = np.repeat(self._first, drawn)
                left_out = self._left_out(drawn, random.spawn(1)[0])
            else:
                rows, left_out = self._first[drawn > 0], self._first[drawn == 0]
                weight = np.bincount(self._first, drawn * self._each, len(weight)).astype(float)
            outcome = self.outcome if self._blurred is None else self._blurred.draw(rows, random)
            yield outcome, weight, (rows, left_out)

    def _left_out(self, drawn: Ints, random: np.random.Generator) -> Ints:
        """Share the draws of each distinct row among its equals, and list those that got none."""
        counts = self._counts.astype(np.intp)
        first, size = np.repeat(np.cumsum(counts) - counts, drawn), np.repeat(counts, drawn)
        return np.delete(np.argsort(self._index, kind="stable"), first + random.integers(size))


class BlurredTimes:
    """Times for a resample that do not tell which patients were drawn.

    A fitted model keeps its training times. From those of many resamples and their column means,
    each patient's row could be solved for. So the times are cut into runs of about ten rows, and
    those drawn from a run are replaced, in order, by sorted draws from the cohort's interpolated
    quantile function over that run. Risk sets, and so Cox coefficients, stay as they were.
    """

    def __init__(self, outcome: Outcome, row_counts: Floats) -> None:
        self._outcome, self._counted = outcome, row_counts > 0
        self._clocks = {
            name: values for name, values in outcome.columns() if name in ("time", "entry")
        }
        pooled = np.concatenate([values[self._counted] for values in self._clocks.values()])
        self._times, index = np.unique(pooled, return_inverse=True)
        counts = np.bincount(index, np.tile(row_counts[self._counted], len(self._clocks)))
        self._ranks = np.append(0, np.cumsum(counts))
        self._stays = (counts >= _SHARED_ROWS) | (self._times <= 0)
        starts = np.diff(self._ranks[:-1] // _RUN_ROWS, prepend=-1) > 0
        starts |= self._stays | np.roll(self._stays, 1)
        self._run = np.cumsum(starts) - 1
        self._edges = np.append(self._ranks[:-1][starts], self._ranks[-1])

    def draw(self, rows: Ints, random: np.random.Generator) -> Outcome:
        """Return the whole outcome, with new times in `rows`."""
        rows = rows[self._counted[rows]]
        places = {name: np.searchsorted(self._times, v[rows]) for name, v in self._clocks.items()}
        drawn = np.unique(np.concatenate(list(places.values())))
        moved = drawn[~self._stays[drawn]]
        run = self._run[moved]
        ranks = np.sort(random.uniform(self._edges[run], self._edges[run + 1]))
        times = self._times.copy()
        times[moved] = np.interp(ranks, self._ranks, np.append(min(0, times[0]), times))
        clocks: dict[str, Any] = {name: values.copy() for name, values in self._clocks.items()}
        for name, values in clocks.items():
            values[rows] = times[places[name]]
        return replace(self._outcome, **clocks)
