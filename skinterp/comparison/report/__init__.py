"""Results in words, tables and figures. It is handed finished tables, and computes no score."""

# ruff: noqa: F401
from skinterp.comparison.report._content import Calibration, Exhibits, Findings
from skinterp.comparison.report._page import render_page, render_summary
from skinterp.comparison.report._panels import overview
from skinterp.comparison.report._text_tables import summary_text
