"""The looks that tell groups apart, in colour and in grey."""

from collections.abc import Sequence
from typing import Any

# Okabe and Ito's colours for colour-blind readers; the dashes tell the groups apart in grey.
_COLORS = ["#000000", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
_DASHES = [(), (5, 1.5), (1, 1), (5, 1, 1, 1), (2.5, 2), (7, 1, 1, 1, 1, 1)]


def group_style(i: int, colors: Sequence[Any] | None = None) -> dict[str, Any]:
    """Return the colour and the dashes of group number `i`."""
    colors, dashes = _COLORS if colors is None else colors, _DASHES[i % len(_DASHES)]
    return {"color": colors[i % len(colors)], "linestyle": (0, dashes) if dashes else "-"}
