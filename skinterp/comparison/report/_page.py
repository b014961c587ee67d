"""A result as HTML, from templates that escape every value."""

from base64 import b64encode
from collections.abc import Callable
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from skinterp.comparison.report import _panels, _text_tables, _verdict
from skinterp.comparison.report._content import Exhibits, Findings
from skinterp.plot import as_svg


def render_summary(findings: Findings) -> str:
    """Return the notebook view."""
    return _TEMPLATES.get_template("summary.html").render(findings=findings)


def render_page(
    findings: Findings, exhibits: Exhibits, subgroups: pd.DataFrame | None, title: str
) -> str:
    """Return the whole report."""
    content = {"findings": findings, "exhibits": exhibits, "subgroups": subgroups, "title": title}
    return _TEMPLATES.get_template("page.html").render(content)


def _drawn(draw: Callable[..., Any], *content: Any) -> list[str]:
    """Return a figure as two data addresses: wide, and narrow for a phone."""
    images = (as_svg(draw(*content, narrow=narrow)) for narrow in (False, True))
    return [f"data:image/svg+xml;base64,{b64encode(image).decode()}" for image in images]


_TEMPLATES = Environment(
    loader=PackageLoader(__package__, ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.globals.update(
    tables=_text_tables, panels=_panels, verdict=_verdict.verdict, drawn=_drawn
)
_TEMPLATES.filters.update(commas="{:,}".format, split_cell=lambda cell: cell.partition(" "))
