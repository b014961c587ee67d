"""One code, as people type it in several ways."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

RARE_ROWS = 5  # a level in fewer rows may be grouped
_STRAY_OF_USUAL, _STRAY_OF_ROWS = 0.25, 0.1
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1)+")


def tidy_spelling(text: str) -> str:
    """Spell a text without the differences that cannot be seen."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain_spelling(code: Any) -> str:
    """Spell a code without the differences that typing it by hand brings."""
    text = " ".join(unicodedata.normalize("NFKC", str(code)).split())
    return text.rstrip(".,;").casefold()


def case_matters(plain: str) -> bool:
    """Whether letter case is what tells such codes apart, as it does AA, Aa and aa."""
    return _GENOTYPE.fullmatch(plain) is not None


def are_strays(counts: Collection[int], n_rows: int) -> bool:
    """Whether all spellings but the most frequent are rare enough to be slips of it."""
    *_, second, usual = sorted(counts)
    return second < RARE_ROWS or second <= min(_STRAY_OF_USUAL * usual, _STRAY_OF_ROWS * n_rows)
