"""What the displays share: axes, colours, and text that is shown as typed."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

from skinterp._utils._warnings import ignoring

GUIDE = {"color": "0.45", "linewidth": 1.0, "zorder": 1}


class Display:
    """Numbers that can be drawn, and drawn again."""

    ax_: Any
    figure_: Any

    def _open(self, ax: Any, size: tuple[float, float] | None = None) -> Any:
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def new_figure(size: tuple[float, float], *, managed: bool) -> Any:
    """Make a figure; one that pyplot does not manage needs no screen and is never shown."""
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    layout = ConstrainedLayoutEngine(wspace=0.05, hspace=0.05)
    if not managed:
        return Figure(figsize=size, layout=layout)
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout=layout)


def style(defaults: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Merge line properties, which matplotlib lets users spell in two ways."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    merged = defaults | normalize_kwargs(overrides, Line2D)
    if "label" in merged:
        # matplotlib hides a label that starts with an underscore, unless it is handed over.
        merged["gid"] = "labelled" if merged["label"] is not None else None
    return merged


def show_legend(ax: Any, **kwargs: Any) -> None:
    """List every labelled line on the axes, with its label as typed."""
    listed, _ = ax.get_legend_handles_labels()
    hidden = [line for line in ax.lines if line.get_gid() == "labelled" and line not in listed]
    drawn = {id(artist): place for place, artist in enumerate(ax.get_children())}
    if handles := sorted(listed + hidden, key=lambda handle: drawn.get(id(handle), len(drawn))):
        literal_legend(ax, handles, [handle.get_label() for handle in handles], **kwargs)


def literal_legend(owner: Any, handles: Sequence[Any], labels: Sequence[str], **kwargs: Any) -> Any:
    """Add a legend to axes or a figure, in which neither ``$`` nor ``_`` is markup."""
    legend = owner.legend(handles, ["-"] * len(handles), **kwargs)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    return legend


def sample_line(properties: dict[str, Any]) -> Any:
    """Make a line that stands in a legend, and on no axes."""
    from matplotlib.lines import Line2D

    return Line2D([], [], **properties)


def literal_ticks(axis: Any, labels: Sequence[Any]) -> None:
    """Label the positions 0, 1, ... with text in which ``$`` is not markup."""
    axis.set_ticks(range(len(labels)), [str(label) for label in labels], parse_math=False)


def wrapped(label: Any, width: int = 24) -> str:
    """Break a label that would crowd out the plot into lines."""
    text = str(label)
    return text if len(text) <= width else textwrap.fill(text, width)


def format_time(time: float) -> str:
    """Write a time to four significant digits, without an exponent in the usual range."""
    return f"{time:,.0f}" if 1000 <= time < 1e9 else f"{time:.4g}"


def format_moment(time: float, unit: str | None) -> str:
    """Write a time with its unit, which is given in the plural, or else after the word "time"."""
    if not unit:
        return f"time {format_time(time)}"
    is_singular = time == 1 and unit.lower() in ("hours", "days", "weeks", "months", "years")
    return f"{format_time(time)} {unit[:-1] if is_singular else unit}"


def model_styles(names: Sequence[str], null_name: str | None = None) -> dict[str, dict[str, Any]]:
    """Give each model a colour and a line that it keeps in every figure."""
    # Grey, the eighth colour, is kept for the model without covariates.
    colors = [f"C{i}" for i in range(10) if i != 7]
    lines = ["-", "-.", ":"]
    styles = {
        name: {"color": colors[i % len(colors)], "linestyle": lines[i // len(colors) % len(lines)]}
        for i, name in enumerate(names)
    }
    if null_name in styles:
        styles[null_name] = {"color": "0.35", "linestyle": "--"}
    return styles


def literal_title(ax: Any, title: str) -> None:
    """Title the axes with text in which ``$`` is not markup."""
    ax.set_title(title, parse_math=False, fontsize="medium")


def as_svg(figure: Any) -> bytes:
    """Render a figure, leaving its text to the browser, which has fonts for every script."""
    import matplotlib

    buffer = io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "skinterp"}
    with matplotlib.rc_context(settings), ignoring(UserWarning):  # of glyphs that its fonts lack
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
