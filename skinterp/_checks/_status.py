"""What the codes of a status column mean. Nothing is guessed: the user names them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from skinterp._outcome._record import spell_code
from skinterp._utils._arguments import Ints
from skinterp._utils._spelling import plain_spelling, tidy_spelling, usual_spellings
from skinterp.exceptions import DataError

CODES_SHOWN = 8

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SAYS_CENSORED = re.compile(
    r"(^| )(is|right)?(censored|alive|living|survived|survivor|event ?free|no ?event)( |$)"
)
_MAY_SAY_CENSORED = re.compile(r"(^| )(is)?censor(ing|ship)?( |$)")
_NEGATION = {"not", "non", "un"}
_EVENT_WORDS = {"dead", "death", "died", "deceased", "failure", "relapse", "event"}
_CENSORING_CODE = re.compile(r"0|false|no|none|.*(alive|living|censor|event.?free|no.event).*")

_CENSORED, _UNLISTED = 0, -1


def check_name(label: Any, name: str, call: str, *, event_first: bool = False) -> None:
    """Refuse a 0/1 column whose name says, or may say, that 1 is a censoring.

    `call` is the start of the call to write. scikit-survival's arrays, which are `event_first`,
    and R's cohorts call the event ``censor`` or ``cens``.
    """
    words = [word.lower() for word in _WORD.findall(str(label))]
    if _NEGATION.intersection(words):
        return
    text = " ".join(words)
    rest, n_found = _SAYS_CENSORED.subn(" ", text)
    advice = (
        f"If 0 or False marks the event, write {call}, event_value=0); if 1 or True does, "
        "write event_value=1."
    )
    if "cnsr" in text or (n_found and not _EVENT_WORDS.intersection(rest.split())):
        raise DataError(f"{name} is named as if it marked those without the event. {advice}")
    if n_found or (_MAY_SAY_CENSORED.search(text) and not event_first):
        raise DataError(f"{name} has a name that cohorts use both ways. {advice}")


def coding_advice(column: pd.Series) -> str:
    """Say what a column holds that is neither boolean nor 0/1, and how to name its event."""
    counts = column.value_counts()
    if not 0 < len(counts) <= CODES_SHOWN:
        return (
            f"holds {len(counts)} distinct values; pass make_target(time, event, event_value=...) "
            "with the time first and the code that marks the event."
        )
    several = " For competing events, pass causes=[...]." if len(counts) > 2 else ""
    return (
        f"holds the codes {_counted(counts.items())}; name the one that marks the event: "
        f"make_target(time, event, event_value=...).{several}"
    )


def name_causes(causes: Any) -> dict[str, list[Any]]:
    """Return the codes of each cause by its name."""
    if not pd.api.types.is_list_like(causes) or isinstance(causes, Set) or len(causes) == 0:
        raise ValueError(
            "causes must list the codes, that of interest first, or map a name to its code or "
            f"codes; got {causes!r}."
        )
    pairs = list(
        causes.items() if isinstance(causes, Mapping) else zip(causes, causes, strict=True)
    )
    if any(pd.api.types.is_list_like(name) for name, _ in pairs):
        raise ValueError(
            f"causes must name a cause that has several codes, as {{'death': [2, 3]}} does; got "
            f"{causes!r}."
        )
    named = {spell_code(name): listed(codes) for name, codes in pairs}
    if len(named) < len(pairs) or not all(named) or not all(named.values()):
        raise ValueError(f"Each of causes must have a code, and a name of its own; got {causes!r}.")
    return named


def listed(codes: Any) -> list[Any]:
    """Return one code or several as a list."""
    return list(codes) if pd.api.types.is_list_like(codes) else [codes]


def read_status(column: pd.Series, events: list[list[Any]], censored: Any, argument: str) -> Ints:
    """Return 0 for each censoring, else 1 + the position in `events` of the row's code.

    `argument` is the name under which `events` were given. If there are none, the one code that
    is not `censored` is the event.
    """
    row, uniques = pd.factorize(column, use_na_sentinel=False)
    held = list(zip(uniques.tolist(), np.bincount(row).tolist(), strict=True))
    lists = [[] if censored is None else listed(censored), *events]
    meaning = _meanings(held, lists, argument)
    left = _merged(pair for pair, meant in zip(held, meaning, strict=True) if meant == _UNLISTED)
    if not events:
        binary = all(code in (0, 1) for code in [*lists[0], *(code for code, _ in left)])
        if len(left) > 1 or (_CENSORED not in meaning and not binary):
            raise DataError(
                f"censored_value={censored!r} leaves the code(s) {_counted(left)} of event. Name "
                "those that mark the event with event_value=, or with causes= if they compete."
            )
        return np.abs(meaning)[row]
    if censored is None:
        _check_leftovers(held, left, events, meaning, argument)
    elif left:
        raise DataError(
            f"event holds {_counted(left)}, which neither {argument} nor censored_value lists. "
            "Add each code to one of them, or drop its rows."
        )
    return np.maximum(meaning, _CENSORED)[row]


def _meanings(held: list[tuple[Any, int]], lists: list[list[Any]], argument: str) -> Ints:
    """Find the list that holds each code: as it is, or else in another spelling."""
    exact: dict[Any, int] = {}
    alike: dict[str, set[int]] = {}
    for position, codes in enumerate(lists):
        for code in codes:
            if exact.setdefault(_key(code), position) != position:
                where = "censored_value" if exact[_key(code)] == _CENSORED else "another cause"
                raise ValueError(f"{argument} lists the code {code!r}, which {where} lists too.")
            alike.setdefault(_plain(code), set()).add(position)
    meaning = np.full(len(held), _UNLISTED)
    for i, (code, _) in enumerate(held):
        if _key(code) in exact:
            meaning[i] = exact[_key(code)]
        elif found := alike.get(_plain(code)):
            spellings = [pair for pair in held if _plain(pair[0]) == _plain(code)]
            if len(found) > 1 or _may_differ(spellings):
                raise DataError(
                    f"event holds {_counted(spellings)}, which are spelt almost alike but may "
                    f"mean different things. List each in {argument} or in censored_value."
                )
            (meaning[i],) = found
    return meaning


def _may_differ(spellings: list[tuple[Any, int]]) -> bool:
    """Tell letters, such as D for dead and d for discharged, from one word typed two ways."""
    counts: Counter[str] = Counter()
    for code, n in spellings:
        counts[str(_key(code))] += n
    return bool(usual_spellings(counts)[1])


def _check_leftovers(
    held: list[tuple[Any, int]],
    left: list[tuple[Any, int]],
    events: list[list[Any]],
    meaning: Ints,
    argument: str,
) -> None:
    """Refuse doubtful codes that become censorings only because nothing names them."""
    wanted = [code for codes in events for code in codes]
    if (meaning == _UNLISTED).all():
        shown = wanted[0] if len(wanted) == 1 else wanted
        raise DataError(
            f"{argument}={shown!r} does not occur in event, which holds {_counted(held)}."
        )
    keys, spellings = ({spell(code) for code, _ in held} for spell in (_key, _plain))
    absent = [code for code in wanted if _key(code) not in keys and _plain(code) not in spellings]
    remedy = (
        "If that is right, list them in censored_value=; otherwise add them to event_value=, or "
        "name competing events with causes=."
    )
    # A code may well be absent from a small cohort, if what is left is plainly the censoring.
    if absent and not all(_reads_as_censoring(code) for code, _ in left):
        raise DataError(
            f"{argument} lists {absent}, which event does not hold; check the spelling. These "
            f"codes would count as censored: {_counted(left)}. {remedy}"
        )
    if len(left) > 1:
        raise DataError(f"The codes {_counted(left)} of event would all be censored. {remedy}")
    if not left and (argument == "causes" or len(spellings) > 1):
        raise DataError(
            f"{argument} lists every code of event, {_counted(held)}, so no row is censored. List "
            "the events only; if nobody was censored, pass censored_value=[]."
        )


def _reads_as_censoring(code: Any) -> bool:
    return _CENSORING_CODE.fullmatch(_plain(code)) is not None


def _key(code: Any) -> Any:
    return tidy_spelling(code) if isinstance(code, str) else None if pd.isna(code) else code


def _plain(code: Any) -> str:
    return plain_spelling(spell_code(code))


def _merged(counts: Iterable[tuple[Any, int]]) -> list[tuple[Any, int]]:
    """Add up the spellings of each code under the most frequent one."""
    usual: dict[str, Any] = {}
    total: Counter[Any] = Counter()
    for code, n in sorted(counts, key=lambda pair: -pair[1]):
        total[usual.setdefault(_plain(code), code)] += n
    return list(total.items())


def _counted(counts: Iterable[tuple[Any, int]]) -> str:
    parts = [
        f"{repr(code) if isinstance(code, str) else spell_code(code)} ({n} row{'s' * (n != 1)})"
        for code, n in sorted(counts, key=lambda pair: str(pair[0]))
    ]
    if len(parts) > 2 * CODES_SHOWN:
        parts[2 * CODES_SHOWN :] = [f"{len(parts) - 2 * CODES_SHOWN} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
