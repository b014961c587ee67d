"""The logarithmic axis of ratios, and what it is called."""

from typing import Any

import numpy as np
import pandas as pd

from skinterp._utils._arguments import Floats

# One wild limit must not squeeze all the others into a line.
_WIDEST = 100.0
_RATIOS = ("hazard_ratio", "odds_ratio", "coef")


def ratio_column(table: pd.DataFrame) -> str:
    """Return the name of a table's column of ratios; on the normal scale, of its shifts."""
    return next((name for name in _RATIOS if name in table.columns), _RATIOS[0])


def no_effect(table: pd.DataFrame) -> float:
    """Return the value of that column that means no effect."""
    return float(ratio_column(table) != "coef")


def ratio_label(table: pd.DataFrame) -> str:
    """Say what kind of ratio a table holds, and of which cause."""
    kind = "subdistribution " * bool(table.attrs.get("subdistribution")) + ratio_column(table)
    label, cause = kind.replace("_", " ").capitalize(), table.attrs.get("cause")
    label = label if no_effect(table) else "Shift in the probit of the risk"
    return label if cause is None else f"{label} ({cause})"


def ratio_axis(
    ax: Any,
    which: str,
    values: Floats,
    limits: tuple[float, float] | None,
    null: float,
    room: float = 0.0,
) -> tuple[float, float]:
    """Scale the axis "x" or "y" to hold `values` over a share of `room`, and return its ends."""
    if null == 0:
        low, high = np.nanmin([*values, 0]), np.nanmax([*values, 0])
        margin = 0.06 * (high - low) or 1.0
        low, high = limits or (low - margin - room / (1 - room) * (high - low), high + margin)
        ax.set(**{f"{which}lim": (low, high)})
        return low, high
    low, high = _span(values) if limits is None else limits
    if not 0 < low < high < np.inf:
        raise ValueError(f"limits must be two positive ratios, the lower first; got {limits}.")
    ticks, axis = _ratio_ticks(low, high), ax.xaxis if which == "x" else ax.yaxis
    if limits is None:
        low *= (low / high) ** (room / (1 - room))
    ax.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axis.set_ticks([], minor=True)
    return low, high


def _span(values: Floats) -> tuple[float, float]:
    logs = np.log(np.append(values[~np.isnan(values)], 1.0).clip(1 / _WIDEST, _WIDEST))
    margin = 0.06 * np.ptp(logs) or np.log(2)
    return np.exp(logs.min() - margin), np.exp(logs.max() + margin)


def _ratio_ticks(low: float, high: float) -> Floats:
    from matplotlib.ticker import LogLocator, MaxNLocator

    locator: Any = LogLocator(subs=(1, 2, 5) if high / low < 150 else (1,), numticks=20)
    if high / low < 2.5:
        locator = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
    elif high / low < 5:  # Even steps would leave the side below 1 bare.
        locator = LogLocator(subs=(1, 1.5, 2, 3, 5, 7), numticks=20)
    ticks = np.asarray(locator.tick_values(low, high))
    return ticks[(ticks >= low) & (ticks <= high)]
