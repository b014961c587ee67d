"""Values to predict for which training has not prepared the model."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

import numpy as np
from scipy.special import bdtrc

from skinterp._checks._codes import USUAL_CODES, is_usual_code
from skinterp._checks._scope import raise_faults
from skinterp._checks._table import shown
from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._held_out import is_held_out
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataQualityWarning

_FEW_ROWS, _FEW_SHARE = 3, 0.05
_FAR = 2  # training ranges
_FAR_RATIO = 4
_MORE_BLANK = 0.25  # of the rows
_CHANCE = 1e-6
_COLUMNS_NAMED = 10


class Unfamiliar:
    """The unfamiliar values of one call, gathered by column; `name` gives a position's name."""

    def __init__(self, n_rows: int, name: Callable[[int], str]) -> None:
        self._n_rows, self._name = n_rows, name
        self._found: defaultdict[int, list[tuple[int, str, str]]] = defaultdict(list)
        self._codes: list[str] = []

    def note_levels(self, j: int, unseen: Iterable[str], n: int, known: Collection[str]) -> None:
        """Count levels of a closed list that training did not have."""
        what = f"holds {shown(unseen)}, unseen in training, which had {shown(known)},"
        self._found[j].append((n, what, "An unseen level is the average of the known ones."))

    def note_blanks(self, n_blank: Ints, usual: Floats) -> None:
        """Count blanks where training had none; warn of far more than the `usual` share."""
        for j in ((n_blank > 0) & (usual == 0)).nonzero()[0].tolist():
            what = "was complete in training, but is blank (missing)"
            self._found[j].append((n_blank[j], what, "A blank is filled in."))
        if self._n_rows <= _FEW_ROWS:
            return
        more = np.flatnonzero((n_blank >= (usual + _MORE_BLANK) * self._n_rows) & (usual > 0))
        for j in more[bdtrc(n_blank[more] - 1, self._n_rows, usual[more]) < _CHANCE][:1]:
            warn(
                f"Column {self._name(j)!r} is blank (missing) in {n_blank[j]} of {self._n_rows} "
                f"row(s), though in training {usual[j]:.1%} of it was. Blanks are filled in, so "
                "these rows are predicted without it. Check the export.",
                DataQualityWarning,
            )

    def note_numbers(
        self,
        numbers: Floats,
        positions: Ints,
        limits: Floats,
        as_is: Bools | bool,
        is_binary: Bools | None = None,
    ) -> None:
        """Find codes outside the training `limits` of some columns, but for those taken `as_is`.

        Given `is_binary`, find far values too. Beyond a column of two values, any is far.
        """
        outside = (numbers < limits[0]) | (numbers > limits[1])
        for i in (outside.any(axis=0) > as_is).nonzero()[0].tolist():
            values, (low, high) = numbers[outside[:, i], i], limits[:, i].tolist()
            trained, j = f"outside the training range of {low:g} to {high:g}", int(positions[i])
            if len(codes := values[_are_codes(values, low, high)]):
                listed = " and ".join(f"{code:.10g}" for code in np.unique(codes))
                self._codes.append(
                    f"Column {self._name(j)!r} holds {listed} in {len(codes)} row(s), {trained}. "
                    "Replace a code for an unknown value by NaN; if such values are real, fit "
                    f"tabular_pipeline(model, as_is=[{self._name(j)!r}])."
                )
            elif is_binary is not None and len(
                values := values[_are_far(values, low, high) | is_binary[i]]
            ):
                what = f"holds values such as {values[0]:g}, far {trained},"
                self._found[j].append((len(values), what, "Each is used as it is; check its unit."))

    def settle(self, *, refuse: bool = True) -> None:
        """Refuse codes and, if asked, a column with more than a few; warn of the others.

        Held-out rows are never refused, and a few among them are to be expected.
        """
        if not (self._found or self._codes):
            return
        many: list[tuple[str, str]] = []
        few: list[tuple[str, str]] = []
        for j, found in self._found.items():
            n = sum(count for count, _, _ in found)
            is_many = n > max(_FEW_ROWS, _FEW_SHARE * self._n_rows)
            is_many |= 2 * n >= self._n_rows and not is_held_out()
            parts = [f"{what} in {count} of {self._n_rows} row(s)" for count, what, _ in found]
            fault = f"Column {self._name(j)!r} {', and '.join(parts)}."
            (many if is_many else few).append((fault, " ".join(then for _, _, then in found)))
        if is_held_out():
            few = [(code, "") for code in self._codes]
        else:
            remedy = (
                "Give it the coding and the unit of the training table, or predict such rows from "
                "what is known of them with tabular_pipeline(model, unfamiliar='predict')."
            )
            raise_faults(self._codes + [f"{fault} {remedy}" for fault, _ in many if refuse])
        for fault, then in (many + few)[:_COLUMNS_NAMED]:
            warn(f"{fault} {then}".strip(), DataQualityWarning)


def refused_numbers(low: float, high: float) -> tuple[list[tuple[float, float]], list[float]]:
    """Return the open ranges that are far from a training range, and the codes outside it."""
    codes = np.append(USUAL_CODES, -1)
    outside = codes[(codes < low) | (codes > high)]
    return _far_ranges(low, high), outside[_are_codes(outside, low, high)].tolist()


def _far_ranges(low: float, high: float) -> list[tuple[float, float]]:
    """Return where values are in another unit: a larger is ranges away, a smaller a fraction."""
    margin = _FAR * (high - low)
    ranges = [(-np.inf, low - margin), (high + margin, np.inf)]
    if low > 0:
        # A count that starts at 1 or 2 may well be 0.
        ranges.append((-np.inf if low >= 5 else 0, low / max(_FAR_RATIO, (high / low) ** 0.5)))
    return ranges


def _are_far(values: Floats, low: float, high: float) -> Bools:
    return np.any([(a < values) & (values < b) for a, b in _far_ranges(low, high)], axis=0)


def _are_codes(values: Floats, low: float, high: float) -> Bools:
    width = high - low
    beyond = np.maximum(values - high, low - values)
    nines = (np.abs(values) >= 990) & (beyond > width / 2)
    far = (np.abs(values) > 10) & (beyond > _FAR * width)
    # 9 after the codes 1 to 3, and -1 or -9 among amounts.
    small = (values == 9) & (low % 1 == 0) & (high in (1, 2, 3))
    negative = (low >= 0) & (width >= 10) & (values < 0)
    codes: Bools = is_usual_code(values) & (nines | far | small | negative)
    return codes | (negative & (values == -1))
