"""A result as HTML. Every piece of a user's text passes through `escape`."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
import pandas as pd

from skinterp.comparison.report import _figures, _tables, _verdict
from skinterp.comparison.report._content import Exhibits, Findings
from skinterp.comparison.report._method import method
from skinterp.metrics._catalogue import HORIZON_LABELS
from skinterp.plot._canvas import as_svg, format_time

_COLUMNS_SHOWN = 60


def render_summary(findings: Findings) -> str:
    """Return the notebook view."""
    tables = [
        f"<p><b>{escape(caption)}</b></p>{_table(table)}"
        for caption, table in _tables.summary_tables(findings).items()
    ]
    body = f"{_alerts(findings)}<p>{escape(_tables.headline(findings))}</p>{''.join(tables)}"
    # The classes keep a notebook from reading dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def render_page(
    findings: Findings, exhibits: Exhibits, subgroups: pd.DataFrame | None, title: str
) -> str:
    """Return the whole report."""
    study, informed = findings.study, findings.at_horizon.loc[findings.informed]
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    versions = ", ".join(f"{name} {number}" for name, number in study["versions"].items())
    seed = "" if study["random_state"] is None else f" Random state {study['random_state']}."
    return template.substitute(
        title=escape(title),
        headline=escape(_tables.headline(findings)),
        verdict=_verdicts(findings, subgroups),
        cohort=_pairs(_cohort(findings)),
        follow_up=_table(_follow_up(findings, exhibits.follow_up), "Time"),
        over_time=_over_time(findings),
        horizon=format_time(findings.horizon),
        null=findings.null_kind,
        at_horizon=_table(
            _tables.score_table(findings.at_horizon, _tables.AT_HORIZON, HORIZON_LABELS)
        ),
        contrasts=_contrasts(findings),
        calibration=_table(_tables.score_table(informed, _tables.CALIBRATION, HORIZON_LABELS)),
        distances=_table(_tables.score_table(informed, _tables.DISTANCES, HORIZON_LABELS)),
        calibration_figure=_image(
            "Calibration plots", _figures.calibration_panels, findings, exhibits
        ),
        decision=_image("Decision curves", _figures.decision_curves, findings, exhibits),
        subgroups="" if subgroups is None else _subgroups(findings, subgroups),
        warnings=_items(findings.warnings)
        or f"<p>None{' besides those above' * bool(findings.alerts)}.</p>",
        method="".join(f"<p>{escape(paragraph)}</p>" for paragraph in method(findings)),
        models=_pairs(study["models"] | _inputs(study)),
        versions=escape(f"{versions}.{seed}"),
    )


def _verdicts(findings: Findings, subgroups: pd.DataFrame | None) -> str:
    lead = _verdict.conclusion(findings)
    items = "".join(
        f"<li><b>{escape(name)}</b>. "
        f"{escape(' '.join(_verdict.verdict(findings, name, subgroups)))}</li>"
        for name in findings.informed
    )
    opening = f'<p class="lead">{escape(lead)}</p>' if lead else ""
    return f'{_alerts(findings)}{opening}<ul class="verdict">{items}</ul>'


def _cohort(findings: Findings) -> dict[str, str]:
    study, horizon = findings.study, format_time(findings.horizon)
    n_subjects, median = study["n_subjects"], study["median_follow_up"]

    def counted(count: int) -> str:
        return f"{count:,} ({count / n_subjects:.0%})"

    facts = {"Subjects": f"{n_subjects:,}"}
    if study["n_groups"] is not None:
        facts["Groups"] = f"{study['n_groups']:,}"
    if findings.cause is None:
        facts["Events"] = counted(study["n_events"])
    else:
        facts[f"Events ({findings.cause})"] = counted(study["n_events"])
        facts["Events of other causes"] = counted(study["n_competing"])
    risk = f"{findings.null_kind} risk {study['risk_by_horizon']:.1%}"
    return facts | {
        "Censored": f"{n_subjects - study['n_events'] - study['n_competing']:,}",
        "Median follow-up (reverse Kaplan-Meier)": (
            format_time(median) if np.isfinite(median) else "not reached"
        ),
        "Longest follow-up": format_time(study["longest_follow_up"]),
        f"Events by time {horizon}": f"{study['events_by_horizon']:,} ({risk})",
        f"Known free of events at time {horizon}": f"{study['followed_past_horizon']:,}",
    }


def _follow_up(findings: Findings, table: pd.DataFrame) -> pd.DataFrame:
    counts = {"at_risk": "At risk", "events": "Events so far"}
    if findings.cause is not None:
        counts["competing"] = "Other causes so far"
    cells = table[list(counts)].rename(columns=counts).map("{:,.0f}".format)
    cells[f"{findings.null_kind} risk"] = table["risk"].map("{:.1%}".format)
    return cells.rename(index=format_time).T


def _inputs(study: dict[str, Any]) -> dict[str, str]:
    names = study["columns"]
    more = f" and {len(names) - _COLUMNS_SHOWN:,} more" if len(names) > _COLUMNS_SHOWN else ""
    return {"Columns of X": ", ".join(names[:_COLUMNS_SHOWN]) + more} if names else {}


def _over_time(findings: Findings) -> str:
    table = _table(_tables.score_table(findings.intervals, _tables.ACCURACY, _tables.HEADINGS))
    harrell = (
        "Harrell's concordance is the share of pairs of subjects whose order of events the model "
        "gets right: 0.5 is chance and 1 is perfect."
    )
    if not findings.has_curves:
        table = _table(_tables.score_table(findings.intervals, ["concordance"], _tables.HEADINGS))
        return (
            f'<section><h2>Scores over follow-up</h2>{table}<p class="note">{harrell}</p></section>'
        )
    return (
        f'<section><h2>Scores over follow-up</h2>{table}<p class="note">The IBS (integrated Brier '
        f"score), its IPA and the mean AUC are averages {_tables.window(findings)}. {harrell}</p>"
        f"</section>{_image('Brier score and AUC over time', _figures.scores_over_time, findings)}"
    )


def _contrasts(findings: Findings) -> str:
    if findings.horizon_contrasts.empty:
        return ""
    at_horizon = _tables.contrast_text(
        findings.horizon_contrasts, _tables.AT_HORIZON, HORIZON_LABELS
    )
    tables = f"<h3>At time {format_time(findings.horizon)}</h3>{_table(at_horizon)}"
    if findings.has_curves:
        over_time = _tables.contrast_text(findings.contrasts, _tables.ACCURACY, _tables.HEADINGS)
        tables += f"<h3>Over follow-up</h3>{_table(over_time)}"
    drawn = _figures.drawn_contrasts(findings)[0]["model"].nunique()
    left_out = f" {findings.null_kind} is left out of the figure, to keep its scale fine."
    return (
        f"<section><h2>Differences from {escape(findings.reference)}</h2>{tables}"
        '<p class="note">Each model minus the reference, on the same subjects, with its 95% '
        "interval. A star marks an interval that leaves out 0. A negative difference is better "
        "for the Brier score and the IBS, a positive one for the others."
        f"{left_out * (drawn < len(findings.models) - 1)}</p></section>"
        f"{_image('Forest plots of the differences', _figures.forest, findings)}"
    )


def _subgroups(findings: Findings, subgroups: pd.DataFrame) -> str:
    tables = "".join(
        f"<section><h3>{escape(name)}</h3>"
        f"{_table(_tables.subgroup_table(subgroups, name), 'Subgroup')}"
        f"{_items(_tables.subgroup_notes(subgroups, name))}</section>"
        for name in findings.informed
    )
    return (
        f"<section><h2>Subgroups at time {format_time(findings.horizon)}</h2>"
        f"{_image('Scores by subgroup', _figures.subgroup_forest, findings, subgroups)}"
        '<p class="note">Each subgroup is scored on its own rows. The pooled row is their '
        "random-effects mean (DerSimonian and Laird), which is less certain the more they "
        f"disagree. Among many subgroups, some differ by chance alone.</p></section>{tables}"
    )


def _alerts(findings: Findings) -> str:
    lines = (f"<b>Warning.</b> {escape(text)}" for text in findings.alerts)
    return "".join(f'<p class="alert">{line}</p>' for line in lines)


def _items(lines: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    return f'<ul class="note">{items}</ul>' if items else ""


def _table(table: pd.DataFrame, corner: str = "Model") -> str:
    head = "".join(f'<th scope="col">{escape(label)}</th>' for label in [corner, *table.columns])
    rows = "".join(
        f'<tr><th scope="row">{escape(str(name))}</th>{"".join(map(_cell, cells))}</tr>'
        for name, *cells in table.itertuples()
    )
    body = f"<thead><tr>{head}</tr></thead><tbody>{rows}</tbody>"
    return f'<div class="wide"><table>{body}</table></div>'


def _cell(text: str) -> str:
    value, _, interval = escape(text).partition(" ")
    return f"<td>{value} <small>{interval}</small></td>"


def _pairs(facts: dict[str, str]) -> str:
    rows = (f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in facts.items())
    return f"<dl>{''.join(rows)}</dl>"


def _image(description: str, draw: Callable[..., Any], *content: Any) -> str:
    wide, narrow = (
        f"data:image/svg+xml;base64,{b64encode(as_svg(draw(*content, narrow=stacked))).decode()}"
        for stacked in (False, True)
    )
    return (
        f'<picture><source media="screen and (max-width: 40rem)" srcset="{narrow}">'
        f'<img alt="{description}" src="{wide}"></picture>'
    )
