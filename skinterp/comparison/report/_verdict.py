"""What the numbers say, in a few lines. A claim is made only where an interval supports it."""

from typing import Any

import pandas as pd

from skinterp._checks import POOLED
from skinterp.comparison.report._content import Findings

_NAMES_LISTED = 4


def verdict(findings: Findings, subgroups: pd.DataFrame | None) -> list[str]:
    """Return a line each on the best model, the differences, calibration and the subgroups."""
    over_time = all(name in findings.brier for name in findings.informed)
    scores = findings.intervals if over_time else findings.at_horizon
    ipa = _of(findings, scores, "ipa")
    best = ipa["estimate"].fillna(-float("inf")).idxmax()
    lines = [
        _skill(findings, best, ipa.loc[best], over_time),
        _differences(findings, findings.contrasts if over_time else findings.horizon_contrasts),
        _level(findings),
        _spread(findings),
        "" if subgroups is None else _places(findings, subgroups, best),
    ]
    return [line for line in lines if line]


def _skill(findings: Findings, name: str, ipa: pd.Series, over_time: bool) -> str:
    if pd.isna(ipa["lower"]):
        return ""
    claim = {1: "predicts better", 0: "is not shown to predict better", -1: "predicts worse"}
    side = int(_sides(ipa.to_frame().T, 0).iloc[0])
    who = f"{name} has the lowest error, and" if len(findings.informed) > 1 else name
    when = "over time" if over_time else f"at {findings.when(findings.horizon)}"
    return f"{who} {claim[side]} than one risk for everyone: IPA {when} {_quoted(ipa, '.0%')}."


def _differences(findings: Findings, contrasts: pd.DataFrame) -> str:
    if findings.reference == findings.null_name and len(findings.informed) == 1:
        return ""
    loss = contrasts[contrasts["metric"].isin(["ibs", "brier"])].set_index("model")
    sides = _sides(loss[loss.index.isin(findings.informed)].dropna(), 0)
    claims = {-1: "Lower error than", 1: "Higher error than", 0: "Not shown to differ from"}
    return " ".join(
        f"{claim} {findings.reference}: {_listed(sides.index[sides == side])}."
        for side, claim in claims.items()
        if (sides == side).any()
    )


def _level(findings: Findings) -> str:
    ratios = _of(findings, findings.at_horizon, "observed_over_expected").dropna()
    sides, parts = _sides(ratios, 1), []
    for side, way in ((1, "low"), (-1, "high")):
        if len(names := sides.index[sides == side]):
            figure = f" (observed / expected {ratios.loc[names[0], 'estimate']:.2f})"
            parts.append(f"the risks of {_listed(names)} run {way}{figure * (len(names) == 1)}")
    found = "; ".join(parts) or "no risks are shown to run high or low"
    return f"By {findings.when(findings.horizon)}, {found}." if len(ratios) else ""


def _spread(findings: Findings) -> str:
    """Name a fault of the spread only where both slopes show it; one alone may be an outlier's."""
    slopes = [_of(findings, findings.at_horizon, k) for k in ("calibration_slope", "hazard_slope")]
    side, sign = (sum(_sides(slope, neutral) for slope in slopes) for neutral in (1, 0))
    faults = {
        "too timid": side == 2,
        "too extreme": (side == -2) & (sign > -2),
        "the wrong way round": sign == -2,
    }
    parts = [
        f"the risks of {_listed(slopes[0].index[found])} are {fault}"
        for fault, found in faults.items()
        if pd.Series(found).any()
    ]
    return f"By both slopes, {'; '.join(parts)}." if parts else ""


def _places(findings: Findings, subgroups: pd.DataFrame, name: str) -> str:
    """Name the subgroups that differ from the whole; a fault that all share is said already."""
    key = (name, "observed_over_expected")
    ratios = subgroups.xs(key, level=("model", "metric")).drop(POOLED)
    off, apart = _sides(ratios, 1), _sides(ratios, findings.at_horizon.loc[key, "estimate"])
    parts = [
        f"{way} in {_listed([repr(str(label)) for label in ratios.index[found]])}"
        for side, way in ((1, "low"), (-1, "high"))
        if (found := (off == side) & (apart == side)).any()
    ]
    return f"By subgroup, the risks of {name} run {', and '.join(parts)}." if parts else ""


def _of(findings: Findings, scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    return scores.xs(metric, level="metric").loc[findings.informed]


def _sides(rows: pd.DataFrame, neutral: float) -> pd.Series:
    """Return 1 where the whole interval lies above a value, -1 where below, else 0."""
    return (rows["lower"] > neutral + 1e-12).astype(int) - (rows["upper"] < neutral - 1e-12)


def _quoted(row: pd.Series, spec: str) -> str:
    return f"{row['estimate']:{spec}} ({row['lower']:{spec}} to {row['upper']:{spec}})"


def _listed(names: Any) -> str:
    if (n_more := len(names) - _NAMES_LISTED) > 1:
        names = [*names[:_NAMES_LISTED], f"{n_more} others"]
    *first, last = map(str, names)
    return f"{', '.join(first)} and {last}" if first else last
