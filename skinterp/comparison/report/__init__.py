"""Results in words, tables and figures. It is handed finished tables, and computes no score."""

from skinterp.comparison.report._content import Calibration, Exhibits, Findings
from skinterp.comparison.report._page import render_page, render_summary
from skinterp.comparison.report._panels import overview
from skinterp.comparison.report._text_tables import summary_text

__all__ = [
    "Calibration",
    "Exhibits",
    "Findings",
    "overview",
    "render_page",
    "render_summary",
    "summary_text",
]
