"""Numbers that stand for "unknown", such as 999, among measurements or times."""

from collections.abc import Iterator

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp.exceptions import DataError

_NINES = np.array([10.0**digits - 1 for digits in range(2, 11)])
# What code books use for "unknown", "refused" and "not applicable". Standardised values are
# never among these, so a model behind a scaler does not repeat the scaler's warning.
# Registries such as SEER give a meaning to each of 990 to 999.
_BLOCKS = _NINES[1:, None] - np.arange(10)
_POSITIVE = np.concatenate(
    [[97, 98, 99, 99.9, 99.99, 999.9, 999.99], *_BLOCKS, _NINES // 9 * 8, _NINES // 9 * 7]
)
USUAL_CODES = np.concatenate([_POSITIVE, -_POSITIVE, [9, -9, -8, -7, 2**31 - 1, -(2**31)]])
_FEWEST_ROWS = 20  # fewer say too little about what is usual
_REPEATED = 3
_MOST_CODES = 3  # at one end of a column, unless each is a usual one
_MANY_VALUES = 20
_SPIKE, _NEIGHBOURS = 4, 5


def is_usual_code(values: Floats) -> Bools:
    """Tell the numbers that code books use for a missing value."""
    return np.isin(values, USUAL_CODES)


def coded_columns(X: Floats, limits: Floats) -> Iterator[tuple[int, str]]:
    """Yield each column that holds codes, and them in words; `limits` are the columns' ends."""
    for j in _suspects(X, *limits).tolist() if len(X) >= _FEWEST_ROWS else ():
        if codes := _find_codes(X[:, j]):
            yield j, _described(X[:, j], codes)


def refuse_coded_times(outcome: Outcome) -> None:
    """Refuse follow-up or entry times that are a code."""
    for name, times in (("time", outcome.time), ("entry", outcome.entry)):
        if times is not None and (codes := _find_codes(times, is_time=True)):
            raise DataError(
                f"The {name} holds {_described(times, codes)}. If that is a code for an unknown "
                "time, drop those rows; if for no event, give them the time at which they were "
                "last seen. If the times are real, pass make_target(..., as_is=True)."
            )


def _find_codes(column: Floats, *, is_time: bool = False) -> dict[float, int]:
    """Return the values that look like codes, each with its number of rows."""
    present = column[~np.isnan(column)]
    if len(present) < _FEWEST_ROWS:
        return {}
    values, counts = np.unique(present, return_counts=True)
    coded = _spikes(values, counts)
    coded[len(values) - _n_codes_on_top(values, counts, is_time) :] = True
    coded[: _n_codes_on_top(-values[::-1], counts[::-1], is_time)] = True
    if len(values) > _MANY_VALUES and values[0] < 0 <= values[1] and values[0] % 1 == 0:
        coded[0] |= counts[0] >= max(_REPEATED, 0.005 * len(present))  # -1 among amounts
    return dict(zip(values[coded].tolist(), counts[coded].tolist(), strict=True))


def _suspects(X: Floats, low: Floats, high: Floats) -> Ints:
    """Pick the columns worth sorting, so that a wide table costs a few passes."""
    whole_top = (high >= 9) & (high % 1 == 0)
    whole_bottom = (low < 0) & (low % 1 == 0)
    picked = np.flatnonzero(whole_top | whole_bottom | (high >= 99) | (low <= -99))
    part, low, high = X[:, picked], low[picked], high[picked]
    inner = (part > low) & (part < high)
    above = part.min(axis=0, where=inner, initial=np.inf)
    below = part.max(axis=0, where=inner, initial=-np.inf)
    # Halves, as the difference of two huge values may overflow.
    far = (high / 2 - below / 2 > below / 2 - low / 2) | (
        above / 2 - low / 2 > high / 2 - above / 2
    )
    odd = far | is_usual_code(high) | is_usual_code(low) | ((low < 0) & (above >= 0))
    for nines in _NINES[high.max(initial=0) > _NINES]:
        odd |= ((part <= nines) & (part >= nines - 9 * (nines > 99))).sum(axis=0) >= _REPEATED
    return picked[odd & inner.any(axis=0)]


def _n_codes_on_top(values: Floats, counts: Ints, is_time: bool) -> int:
    """Count the greatest values that lie beyond a gap which no skewed column would have."""
    n_usual = int(is_usual_code(values[::-1][: len(USUAL_CODES)]).cumprod().sum())
    for n in range(min(max(_MOST_CODES, n_usual), len(values) - 2), 0, -1):
        top, rest = values[-n:], values[:-n]
        gap = (top[0] / 2 - rest[-1] / 2) / max(rest[-1] / 2 - rest[0] / 2, np.spacing(1.0))
        repeated = counts[-n:].sum() >= _REPEATED
        if abs(top[0]) < 10:
            # 9 after the codes 1 to 4; but follow-up may well end at 9 years.
            few = not is_time and counts[-n:].sum() >= max(5, 0.005 * counts.sum())
            is_code = few and is_usual_code(top).all() and gap >= (0.5 if (rest % 1).any() else 1)
        elif is_usual_code(top).all():
            is_code = gap > (0.5 if repeated else 3)
        else:
            # A repeated time far beyond all others may be the end of a study of early events.
            near = 10 if repeated and len(rest) >= 10 and not is_time else 1000
            round_or_repeated = repeated or (np.log10(np.abs(top)) % 1 == 0).all()
            is_code = gap > near and (top % 1 == 0).all() and round_or_repeated
        if is_code:
            return n
    return 0


def _spikes(values: Floats, counts: Ints) -> Bools:
    """Find 99, 999 and so on in the midst of real values, by how much more often they occur."""
    spikes = np.zeros(len(values), dtype=np.bool_)
    if len(values) > _MANY_VALUES:
        for i in np.flatnonzero(np.isin(values, _NINES)):
            around = [*counts[max(i - _NEIGHBOURS, 0) : i], *counts[i + 1 : i + 1 + _NEIGHBOURS]]
            spikes[i] = counts[i] >= max(5, 0.005 * counts.sum(), _SPIKE * max(around))
        for block in _BLOCKS[_BLOCKS[:, -1] <= values[-1]]:
            inside = np.isin(values, block)
            around = counts[~inside & (np.abs(values - block[0]) < block[0] / 10)].sum()
            if inside.sum() > 1 and counts[inside].sum() >= max(5, _SPIKE * around):
                spikes |= inside
    return spikes


def _described(column: Floats, codes: dict[float, int]) -> str:
    rest = column[~np.isin(column, list(codes))]
    listed = " and ".join(f"{code:.10g} in {count} row(s)" for code, count in codes.items())
    return f"{listed}, while its other values run from {np.nanmin(rest):g} to {np.nanmax(rest):g}"
