"""What the numbers say, in plain words. A claim is made only where an interval supports it."""

from typing import Any

import numpy as np
import pandas as pd

from skinterp._checks import POOLED
from skinterp.comparison.report._content import Findings
from skinterp.comparison.report._tables import precision
from skinterp.plot import format_time


def conclusion(findings: Findings) -> str:
    """Say which models differ from the reference in their error, and whose risks are off."""
    return " ".join([*_errors(findings), *_levels(findings)])


def _errors(findings: Findings) -> list[str]:
    sides: dict[int, list[str]] = {-1: [], 1: [], 0: []}
    for name in findings.informed:
        if (gap := _gap(findings, name, "ibs", "brier")) is not None:
            sides[_side(gap[1], 0)].append(name)
    reference = findings.reference
    verbs = {
        -1: ("predicts better than", "predict better than"),
        1: ("predicts worse than", "predict worse than"),
        0: ("is not shown to differ in error from", "are not shown to differ in error from"),
    }
    return [
        f"{_listed(names)} {verbs[side][len(names) > 1]} {reference}."
        for side, names in sides.items()
        if names
    ]


def _levels(findings: Findings) -> list[str]:
    sides: dict[int, list[str]] = {1: [], -1: [], 0: []}
    for name in findings.informed:
        ratio = findings.at_horizon.loc[(name, "observed_over_expected")]
        sides[_side(ratio, 1) if _is_known(ratio) else 0].append(name)
    horizon = format_time(findings.horizon)
    return [
        f"By time {horizon}, the risks of {_listed(sides[side])} run {way}."
        for side, way in ((1, "low"), (-1, "high"))
        if sides[side]
    ]


def verdict(findings: Findings, name: str, subgroups: pd.DataFrame | None) -> list[str]:
    """Describe one model: its error, its ranking and its calibration."""
    scores, horizon = findings.at_horizon.loc[name], format_time(findings.horizon)
    ratio = scores.loc["observed_over_expected"]
    sentences = [
        _skill(findings, name),
        *([] if findings.reference == findings.null_name else _differences(findings, name)),
        _ranking(scores.loc["auc"], horizon),
        _level(ratio, horizon),
        _spread(scores.loc["calibration_slope"]),
        "" if subgroups is None else _places(subgroups, name, ratio["estimate"]),
    ]
    return [sentence for sentence in sentences if sentence]


def _skill(findings: Findings, name: str) -> str:
    over_time = name in findings.brier
    ipa = (findings.intervals if over_time else findings.at_horizon).loc[(name, "ipa")]
    if not _is_known(ipa):
        return ""
    null = f"one {findings.null_kind} risk for everyone"
    when = "over time" if over_time else f"at time {format_time(findings.horizon)}"
    share = _quoted(f"IPA {when}:", ipa["estimate"], ipa, ".1%")
    return {
        1: f"It predicts better than {null} ({share}).",
        -1: f"It predicts worse than {null} ({share}).",
        0: f"It is not shown to predict better than {null} ({share}).",
    }[_side(ipa, 0)]


def _differences(findings: Findings, name: str) -> list[str]:
    sentences = []
    claims = {
        ("ibs", "brier"): (
            "Its error is lower than that of {}",
            "Its error cannot be told from that of {}",
            "Its error is higher than that of {}",
        ),
        ("auc", "auc"): (
            "It ranks subjects worse than {}",
            "Its ranking cannot be told from that of {}",
            "It ranks subjects better than {}",
        ),
    }
    for metrics, (below, within, above) in claims.items():
        if (gap := _gap(findings, name, *metrics)) is not None:
            label, row = gap
            claim = {-1: below, 0: within, 1: above}[_side(row, 0)].format(findings.reference)
            spec = f"+{precision(row['metric'])}"
            sentences.append(f"{claim} ({_quoted(label, row['difference'], row, spec)}).")
    return sentences


def _ranking(auc: pd.Series, horizon: str) -> str:
    if not _is_known(auc):
        return ""
    claim = {
        1: "are ordered better than by chance",
        -1: "are ordered worse than by chance",
        0: "are not shown to be ordered better than by chance",
    }[_side(auc, 0.5)]
    return f"Its risks by time {horizon} {claim} ({_quoted('AUC', auc['estimate'], auc, '.2f')})."


def _level(ratio: pd.Series, horizon: str) -> str:
    if not _is_known(ratio):
        return f"Whether its risks by time {horizon} run high or low cannot be judged."
    quoted = _quoted("observed / expected", ratio["estimate"], ratio, ".2f")
    return {
        1: f"Its risks by time {horizon} run low: more events happened than it predicted",
        -1: f"Its risks by time {horizon} run high: fewer events happened than it predicted",
        0: f"Its risks by time {horizon} are not shown to run high or low",
    }[_side(ratio, 1)] + f" ({quoted})."


def _spread(slope: pd.Series) -> str:
    if not _is_known(slope) or not (side := _side(slope, 1)):
        return ""
    fault = "too timid: they differ too little" if side > 0 else "too extreme: they differ too much"
    if slope["upper"] < 0:
        fault = "the wrong way round: higher risks go with fewer events"
    else:
        fault += " between subjects"
    return f"They are {fault} ({_quoted('slope', slope['estimate'], slope, '.2f')})."


def _places(subgroups: pd.DataFrame, name: str, overall: float) -> str:
    ratios = subgroups.xs((name, "observed_over_expected"), level=("model", "metric"))
    ratios = ratios[ratios.index != POOLED]
    off = {"low": ratios.index[ratios["lower"] > 1], "high": ratios.index[ratios["upper"] < 1]}
    named = {way: [f"'{label}'" for label in labels] for way, labels in off.items()}
    parts = [f"{way} in {_listed(labels)}" for way, labels in named.items() if labels]
    if not parts:
        return ""
    # A fault that all subgroups share may be significant in the larger ones alone.
    apart = ((ratios["lower"] > overall) | (ratios["upper"] < overall)).any()
    caveat = "" if apart else ", but no subgroup is shown to differ from the whole cohort"
    return f"By subgroup, its risks run {', and '.join(parts)}{caveat}."


def _gap(findings: Findings, name: str, over_time: str, at_horizon: str) -> tuple[str, Any] | None:
    """Return a model's difference from the reference, over time if both have curves."""
    for table, metric, label in (
        (findings.contrasts, over_time, {"ibs": "IBS", "auc": "mean AUC"}[over_time]),
        (findings.horizon_contrasts, at_horizon, {"ibs": "Brier score", "auc": "AUC"}[over_time]),
    ):
        rows = table[(table["model"] == name) & (table["metric"] == metric)]
        if len(rows) and _is_known(rows.iloc[0]):
            return label, rows.iloc[0]
    return None


def _is_known(row: pd.Series) -> bool:
    return bool(np.isfinite([row["lower"], row["upper"]]).all())


def _side(row: pd.Series, neutral: float) -> int:
    """Return 1 if the whole interval lies above a value, -1 if below, else 0."""
    return int(row["lower"] > neutral + 1e-12) - int(row["upper"] < neutral - 1e-12)


def _quoted(label: str, value: float, row: pd.Series, spec: str) -> str:
    return f"{label} {value:{spec}}, from {row['lower']:{spec}} to {row['upper']:{spec}}"


def _listed(names: list[Any]) -> str:
    *first, last = map(str, names)
    return f"{', '.join(first)} and {last}" if first else last
