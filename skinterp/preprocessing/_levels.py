"""The levels of a column of text or categories, whichever way each is typed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skinterp._outcome._spelling import are_strays, case_matters, plain_spelling, tidy_spelling
from skinterp._utils._arguments import Ints

MISSING = "(missing)"
RARE = "(rare)"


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


def learn_levels(cells: Any) -> tuple[Ints, list[str]]:
    """Return each cell's position among the sorted levels, and those levels.

    Spaces make no difference, and a blank is `MISSING`. A spelling that differs in case or by a
    final stop joins the usual one if it is a rare slip; spellings that are each common stay apart.
    """
    codes, labels = spell_cells(cells)
    labels = [tidy_spelling(label) or MISSING for label in labels]
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
        spellings[plain_spelling(label)][label] += count
    meant: dict[str, str] = {}
    for plain, counts in spellings.items():
        if len(counts) > 1 and not case_matters(plain) and are_strays(counts.values(), len(codes)):
            meant |= dict.fromkeys(counts, max(sorted(counts), key=counts.__getitem__))
    labels = [meant.get(label, label) for label in labels]
    position = {level: i for i, level in enumerate(sorted(set(labels)))}
    return np.array([position[label] for label in labels], dtype=np.intp)[codes], list(position)


def nearest_levels(labels: Sequence[str], levels: Collection[str]) -> list[str]:
    """Return the one of `levels` that each label means, or the label, tidied, if there is none."""
    labels = [label if label in levels else tidy_spelling(label) or MISSING for label in labels]
    if all(label in levels for label in labels):
        return labels
    alike = defaultdict(list)
    for level in levels:
        alike[plain_spelling(level)].append(level)
    for i, label in enumerate(labels):
        plain = plain_spelling(label)
        if len(alike[plain]) == 1 and not case_matters(plain):
            labels[i] = alike[plain][0]
    return labels


def match_levels(cells: Any, levels: Sequence[str]) -> Ints:
    """Return each cell's position among the `levels` that were learnt, or -1 if it is new."""
    codes, labels = spell_cells(cells)
    position = {level: i for i, level in enumerate(levels)}
    found = [position.get(label, -1) for label in nearest_levels(labels, position)]
    return np.array(found, dtype=np.intp)[codes]
