"""The levels of a column of text or categories, whichever way each is typed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skinterp._utils._arguments import Ints
from skinterp._utils._spelling import case_matters, plain_spelling, tidy_spelling, usual_spellings

MISSING = "(missing)"
RARE = "(rare)"
MOST_CLOSED_LEVELS = 30  # a longer list is open: its rare levels are pooled


def spell_cells(cells: Any) -> tuple[Ints, list[str]]:
    """Return a code per cell and the text of each code, the same in whichever type it arrives."""
    if len(cells) == 1 and isinstance(cells, np.ndarray) and isinstance(cells[0], str):
        return np.zeros(1, dtype=np.intp), [cells[0]]  # one patient, without pandas' overhead
    codes, values = pd.factorize(cells)
    # One missing value turns a column of integer codes into floats.
    labels = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values]
    if (codes < 0).any():
        return np.where(codes < 0, len(labels), codes), [*labels, MISSING]
    return codes, labels


def is_declared(cells: Any) -> bool:
    """Whether a column has a categorical type, which states that its values are levels."""
    return isinstance(cells, pd.Series) and isinstance(cells.dtype, pd.CategoricalDtype)


def count_labels(cells: Any) -> tuple[Ints, list[str], Counter[str]]:
    """Return what `spell_cells` does, without stray spaces, and the rows of each label."""
    codes, labels = spell_cells(cells)
    labels = [tidy_spelling(label) or MISSING for label in labels]
    counts: Counter[str] = Counter()
    for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
        counts[label] += count
    return codes, labels, counts


def learn_levels(cells: Any) -> tuple[Ints, list[str]]:
    """Return each cell's position among the sorted levels, and those levels.

    A blank is `MISSING`. Spaces, a final stop and the letter case of a word make no new level.
    """
    codes, labels, counts = count_labels(cells)
    meant, _ = usual_spellings(counts, declared=is_declared(cells))
    labels = [meant.get(label, label) for label in labels]
    position = {level: i for i, level in enumerate(sorted(set(labels)))}
    return np.array([position[label] for label in labels], dtype=np.intp)[codes], list(position)


def nearest_levels(labels: Sequence[str], levels: Collection[str]) -> list[str]:
    """Return the one of `levels` that each label means, or the label, tidied, if there is none."""
    labels = [label if label in levels else tidy_spelling(label) or MISSING for label in labels]
    if all(label in levels or label == MISSING for label in labels):
        return labels
    alike = defaultdict(list)
    for level in levels:
        alike[plain_spelling(level)].append(level)
    for i, label in enumerate(labels):
        plain = plain_spelling(label)
        if len(alike.get(plain, ())) == 1 and not case_matters(plain, alike):
            labels[i] = alike[plain][0]
    return labels


def match_levels(cells: Any, levels: Sequence[str]) -> Ints:
    """Return each cell's position among the `levels` that were learnt, or -1 if it is new."""
    codes, labels = spell_cells(cells)
    position = {level: i for i, level in enumerate(levels)}
    found = [position.get(label, -1) for label in nearest_levels(labels, position)]
    return np.array(found, dtype=np.intp)[codes]
