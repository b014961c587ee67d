"""The numbers of a result, written out for reading."""

import numpy as np
import pandas as pd

from skinterp.comparison.report._content import Findings
from skinterp.metrics import HORIZON_LABELS
from skinterp.plot import format_time

OVER_TIME = ["ibs", "ipa", "auc", "concordance"]
AT_HORIZON = ["brier", "ipa", "auc", "concordance_ipcw"]
CALIBRATION = ["observed_over_expected", "calibration_slope", "hazard_slope"]
DISTANCES = ["ici", "e50", "e90"]
BY_SUBGROUP = ["auc", "observed_over_expected", "calibration_slope", "brier"]
_DIGITS = {"ibs": 4, "brier": 4} | dict.fromkeys(CALIBRATION, 2)


def score_table(intervals: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Write each score with its interval, a row per model."""
    rows = intervals.reset_index()
    cells = [
        with_interval(row.estimate, row.lower, row.upper, precision(row.metric))
        for row in rows.itertuples()
    ]
    return _widen(rows.assign(cell=cells), metrics)


def contrast_text(contrasts: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Write each difference with its interval, starred if that leaves out 0."""
    cells = [
        with_interval(
            row.difference,
            row.lower,
            row.upper,
            f"+{precision(row.metric)}",
            star="*" * (row.pvalue < 0.05),
        )
        for row in contrasts.itertuples()
    ]
    return _widen(contrasts.assign(cell=cells), metrics)


def subgroup_table(subgroups: pd.DataFrame, model: str) -> pd.DataFrame:
    """Write one model's main scores, a row per subgroup."""
    rows = subgroups.xs(model, level="model")
    labels = rows.index.unique("subgroup")
    counts = {"rows": "Rows", "events_by_horizon": "Events by that time"}
    sizes = rows.xs(BY_SUBGROUP[0], level="metric")[list(counts)].map("{:,}".format)
    scores = score_table(rows.rename_axis(["model", "metric"]), BY_SUBGROUP)
    return sizes.rename(columns=counts).join(scores).loc[labels]


def subgroup_notes(subgroups: pd.DataFrame, model: str) -> list[str]:
    """List why cells of `subgroup_table` are blank, or rest on fewer subgroups."""
    rows = subgroups.xs(model, level="model").reset_index()
    rows = rows[rows["metric"].isin(BY_SUBGROUP) & (rows["reason"] != "")]
    notes = []
    for (label, reason), cells in rows.groupby(["subgroup", "reason"], sort=False):
        which = ", ".join(cells["metric"].map(HORIZON_LABELS))
        scope = "" if len(cells) == len(BY_SUBGROUP) else f" ({which})"
        notes.append(f"{label}{scope}: {reason}.")
    return notes


def follow_up_table(findings: Findings, table: pd.DataFrame) -> pd.DataFrame:
    """Write the numbers at risk and the events so far, a column per time."""
    counts = {"at_risk": "At risk", "events": "Events so far"}
    if findings.cause is not None:
        counts["competing"] = "Other causes so far"
    cells = table[list(counts)].rename(columns=counts).map("{:,.0f}".format)
    cells[f"{findings.null_kind} risk"] = table["risk"].map("{:.1%}".format)
    return cells.rename(index=format_time).T


def headline(findings: Findings) -> str:
    """Say what was evaluated, and when."""
    study = findings.study
    rows = "subjects" if study["n_groups"] is None else f"rows in {study['n_groups']:,} groups"
    events = f"{study['n_events']:,} events"
    if findings.cause is not None:
        events += f" of cause '{findings.cause}' and {study['n_competing']:,} of other causes"
    sentences = [f"{study['n_subjects']:,} {rows}, {events}, {_design(study)}."]
    if findings.has_curves:
        sentences.append(f"IBS and AUC {window(findings)}.")
    if study["has_entry"]:
        sentences.append("Times count from each subject's entry.")
    if study["censoring"] == "conditional":
        sentences.append("Censoring weights are conditional on the predicted risks.")
    if study["weighted"]:
        sentences.append("Scores are weighted; counts are not.")
    return " ".join(sentences)


def window(findings: Findings) -> str:
    """Say which times the scores run over."""
    first, last = findings.times[0], findings.times[-1]
    if len(findings.times) == 1:
        return f"at {findings.when(first)}"
    return (
        f"from {'time ' * (not findings.time_unit)}{format_time(first)} to {findings.length(last)}"
    )


def summary_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    """Return the tables of the console and notebook views, by caption."""
    horizon, tables = format_time(findings.horizon), {}
    stars = "* where the interval leaves out 0"
    if findings.has_curves:
        caption = "Scores (95% interval); a lower IBS is better, the others higher"
        tables[caption] = score_table(findings.intervals, OVER_TIME)
    only_risks = len(findings.brier.columns) < len(findings.models)
    if only_risks or not findings.study["n_folds"]:
        caption = (
            f"At time {horizon} (95% interval); a lower Brier score is better, the others higher"
        )
        tables[caption] = score_table(findings.at_horizon, AT_HORIZON)
        caption = f"Calibration at time {horizon}; 1 is ideal, and 0 for the ICI"
        calibrated = findings.at_horizon.loc[findings.informed]
        tables[caption] = score_table(calibrated, [*CALIBRATION, "ici"])
    else:
        metrics = ["calibration_slope", "observed_over_expected"]
        caption = f"Calibration at time {horizon}; 1 is ideal"
        tables[caption] = score_table(findings.intervals, metrics)
    if len(findings.contrasts) and only_risks:
        metrics = ["brier", "auc", "concordance_ipcw"]
        caption = f"Difference from {findings.reference} at time {horizon}; {stars}"
        tables[caption] = contrast_text(findings.horizon_contrasts, metrics)
    elif len(findings.contrasts):
        caption = f"Difference from {findings.reference}; {stars}"
        tables[caption] = contrast_text(findings.contrasts, ["ibs", "auc", "concordance"])
    return tables


def summary_text(findings: Findings) -> str:
    """Write the console view."""
    tables = [
        f"{caption}\n{table.to_string()}" for caption, table in summary_tables(findings).items()
    ]
    return "\n\n".join([*findings.alerts, headline(findings), *tables])


def precision(metric: str) -> str:
    """Return the format in which a score is written."""
    return f".{_DIGITS.get(metric, 3)}f"


def with_interval(value: float, low: float, high: float, spec: str, star: str = "") -> str:
    """Write a number, and its interval if it has one."""
    if not np.isfinite(value):
        return "n/a"
    if not high - low > 1e-12:
        # A score that is 0 by construction can come out a rounding error below it.
        return f"{round(value, 12) + 0.0:{spec}}{star}"
    return f"{value:{spec}}{star} ({low:{spec}}, {high:{spec}})"


def _design(study: dict) -> str:
    n_folds, untested = study["n_folds"], study["n_untested"]
    if not n_folds:
        return "validated without refitting"
    if not untested:
        return f"{n_folds}-fold cross-validation"
    splits = "one holdout split" if n_folds == 1 else f"{n_folds} splits"
    return f"tested in {splits} ({untested:,} more were never tested)"


def _widen(rows: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    names, headings = rows["model"].unique(), HORIZON_LABELS
    if "concordance" in metrics:
        headings = headings | {"ibs": "IBS", "auc": "Mean AUC", "concordance": "Concordance"}
    cells = dict(zip(zip(rows["model"], rows["metric"], strict=True), rows["cell"], strict=True))
    held = [metric for metric in metrics if metric in set(rows["metric"])]
    columns = {headings[key]: [cells.get((name, key), "n/a") for name in names] for key in held}
    return pd.DataFrame(columns, index=names)
