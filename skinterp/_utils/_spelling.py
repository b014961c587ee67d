"""One code, as people type it in several ways."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import Any

RARE_ROWS = 5  # a spelling in fewer rows is a slip, and a level of a long list is pooled
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1)+")
_SHORT_WORDS = {"no", "ja", "si", "sí", "na", "ok"}


def tidy_spelling(text: str) -> str:
    """Spell a text without the differences that cannot be seen."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain_spelling(code: Any) -> str:
    """Spell a code without the differences that typing it by hand brings."""
    text = " ".join(unicodedata.normalize("NFKC", str(code)).split())
    return text.rstrip(".,;").casefold()


def case_matters(plain: str, beside: Collection[str]) -> bool:
    """Whether letter case is what tells such codes apart, as it does AA, Aa and aa.

    `beside` are the plain spellings of the column, which show II to be a numeral.
    """
    is_numeral = plain == "ii" and ("iii" in beside or "iv" in beside)
    return _GENOTYPE.fullmatch(plain) is not None and not is_numeral


def usual_spellings(
    counts: Mapping[str, int], *, declared: bool = False
) -> tuple[dict[str, str], list[str]]:
    """Map each variant of a label to its most frequent spelling, and list those that stay apart.

    "Yes" and "yes" are one word, but "D" and "d" may be two codes. They are one only if either
    is a rare slip, and the column was not `declared` to be categorical.
    """
    variants: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, count in sorted(counts.items()):
        variants[plain_spelling(label)][label] = count
    meant: dict[str, str] = {}
    apart: list[str] = []
    for plain, spellings in variants.items():
        if len(spellings) == 1:
            continue
        (usual, _), (_, second) = spellings.most_common(2)
        is_code = plain.isalpha() and len(plain) <= 2 and plain not in _SHORT_WORDS
        is_code &= not (plain in ("i", "ii", "iv") and "iii" in variants)
        in_case = len({label.rstrip(".,;") for label in spellings}) > 1
        if in_case and (
            case_matters(plain, variants) or (is_code and (declared or second >= RARE_ROWS))
        ):
            apart += spellings
        else:
            meant |= dict.fromkeys(spellings, usual)
    return meant, apart
