"""The numbers of a comparison, written out for reading."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from skinterp.plot._canvas import format_time

if TYPE_CHECKING:
    from skinterp.comparison._result import Comparison

HEADINGS = {
    "ibs": "IBS",
    "ipa": "IPA",
    "auc": "Mean AUC",
    "concordance": "Concordance",
    "calibration_slope": "Calibration slope",
    "observed_over_expected": "Observed / expected",
}
ACCURACY = ["ibs", "ipa", "auc", "concordance"]
CALIBRATION = ["calibration_slope", "observed_over_expected"]
_DIGITS = {"ibs": 4} | dict.fromkeys(CALIBRATION, 2)


def score_table(result: "Comparison", metrics: list[str]) -> pd.DataFrame:
    """Write each score with its interval, a row per model."""
    rows = result.intervals.reset_index()
    cells = [
        _with_interval(row.estimate, row.lower, row.upper, f".{_DIGITS.get(row.metric, 3)}f")
        for row in rows.itertuples()
    ]
    return _widen(rows.assign(cell=cells), metrics)


def contrast_text(contrasts: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Write each difference with its interval, starred if that leaves out 0."""
    cells = [
        _with_interval(
            row.difference,
            row.lower,
            row.upper,
            f"+.{_DIGITS.get(row.metric, 3)}f",
            star="*" * (row.pvalue < 0.05),
        )
        for row in contrasts.itertuples()
    ]
    return _widen(contrasts.assign(cell=cells), metrics)


def headline(result: "Comparison") -> str:
    """Say what was evaluated, and when."""
    study = result.study
    groups = "" if study["n_groups"] is None else f" in {study['n_groups']:,} groups"
    return (
        f"{study['n_subjects']:,} subjects{groups}, {study['n_events']:,} events, "
        f"{study['n_folds']}-fold cross-validation. IBS and AUC {window(result)}."
    )


def window(result: "Comparison") -> str:
    """Say which times the scores run over."""
    first, last = format_time(result.times[0]), format_time(result.times[-1])
    return f"at time {first}" if len(result.times) == 1 else f"from time {first} to {last}"


def alerts(result: "Comparison") -> list[str]:
    """List what a reader must know before trusting the tables."""
    failures = [f"Model '{name}' failed: {error}" for name, error in result.failures.items()]
    return [*result.leaks.values(), *failures]


def summary_tables(result: "Comparison") -> dict[str, pd.DataFrame]:
    """Return the tables of the console and notebook views, by caption."""
    tables = {
        "Scores (95% interval); a lower IBS is better, the others higher": score_table(
            result, ACCURACY
        ),
        f"Calibration at time {format_time(result.horizon)}; 1 is ideal": score_table(
            result, CALIBRATION
        ),
    }
    if len(contrasts := result.against()):
        caption = f"Difference from {result.reference}; * where the interval leaves out 0"
        tables[caption] = contrast_text(contrasts, ["ibs", "auc", "concordance"])
    return tables


def summary_text(result: "Comparison") -> str:
    """Write the console view."""
    tables = [
        f"{caption}\n{table.to_string()}" for caption, table in summary_tables(result).items()
    ]
    return "\n\n".join([headline(result), *tables, *alerts(result)])


def _with_interval(value: float, low: float, high: float, spec: str, star: str = "") -> str:
    if not np.isfinite(value):
        return "n/a"
    if not high - low > 1e-12:
        return f"{value:{spec}}{star}"
    return f"{value:{spec}}{star} ({low:{spec}}, {high:{spec}})"


def _widen(rows: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    table = rows.pivot(index="model", columns="metric", values="cell")
    table = table.loc[rows["model"].unique(), metrics].rename(columns=HEADINGS)
    return table.rename_axis(index=None, columns=None)
