"""A comparison as HTML. Every piece of a user's text passes through `escape`."""

from base64 import b64encode
from html import escape
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skinterp.comparison import _figures, _tables
from skinterp.plot._canvas import as_svg, format_time

if TYPE_CHECKING:
    from skinterp.comparison._result import Comparison

_COLUMNS_SHOWN = 60
_FEW_EVENTS, _FEW_GROUPS = 50, 20


def render_summary(result: "Comparison") -> str:
    """Return the notebook view."""
    tables = [
        f"<p><b>{escape(caption)}</b></p>{_table(table)}"
        for caption, table in _tables.summary_tables(result).items()
    ]
    body = f"<p>{escape(_tables.headline(result))}</p>{_alerts(result)}{''.join(tables)}"
    # The classes keep a notebook from reading dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def render_page(result: "Comparison", contrasts: pd.DataFrame, title: str) -> str:
    """Return the whole report."""
    study = result.study
    template = Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=escape(title),
        headline=escape(_tables.headline(result)),
        alerts=_alerts(result),
        cohort=_pairs(_cohort(result)),
        scores=_table(_tables.score_table(result, _tables.ACCURACY)),
        contrasts=_contrasts(result, contrasts),
        over_time=_image(_figures.scores_over_time(result), "Brier score and AUC over time"),
        horizon=format_time(result.horizon),
        calibration=_table(_tables.score_table(result, _tables.CALIBRATION)),
        calibration_figure=_image(_figures.calibration_panels(result), "Calibration plots"),
        decision=_image(_figures.decision_curves(result), "Decision curves"),
        n_folds=study["n_folds"],
        whole_groups="" if study["n_groups"] is None else " The rows of a group shared a fold.",
        units="subjects" if study["n_groups"] is None else "groups",
        window=_tables.window(result),
        n_times=len(result.times),
        caution=_caution(study),
        models=_pairs(study["models"] | _inputs(study)),
        fit_warnings=_fit_warnings(result.fit_warnings),
        versions=escape(
            ", ".join(f"{name} {number}" for name, number in study["versions"].items())
        ),
        seed=study["random_state"],
    )


def _cohort(result: "Comparison") -> dict[str, str]:
    study, horizon = result.study, format_time(result.horizon)
    n_subjects, n_events, median = study["n_subjects"], study["n_events"], study["median_follow_up"]
    return {
        "Subjects": f"{n_subjects:,}",
        **({} if study["n_groups"] is None else {"Groups": f"{study['n_groups']:,}"}),
        "Events": f"{n_events:,} ({n_events / n_subjects:.0%})",
        "Censored": f"{n_subjects - n_events:,}",
        "Median follow-up (reverse Kaplan-Meier)": (
            format_time(median) if np.isfinite(median) else "not reached"
        ),
        "Longest follow-up": format_time(study["longest_follow_up"]),
        f"Events by time {horizon}": (
            f"{study['events_by_horizon']:,} (Kaplan-Meier risk {study['risk_by_horizon']:.1%})"
        ),
        f"Still at risk after time {horizon}": f"{study['followed_past_horizon']:,}",
    }


def _inputs(study: dict[str, Any]) -> dict[str, str]:
    names = study["columns"]
    more = f" and {len(names) - _COLUMNS_SHOWN:,} more" if len(names) > _COLUMNS_SHOWN else ""
    return {"Columns of X": ", ".join(names[:_COLUMNS_SHOWN]) + more} if names else {}


def _contrasts(result: "Comparison", contrasts: pd.DataFrame) -> str:
    if contrasts.empty:
        return ""
    off_scale = len(_figures.drawn_contrasts(result, contrasts)) < len(contrasts)
    return (
        f"<h2>Differences from {escape(contrasts['reference'].iloc[0])}</h2>"
        f"{_table(_tables.contrast_text(contrasts, _tables.ACCURACY))}"
        '<p class="note">Each model minus the reference, on the same subjects, with its 95% '
        "interval. A star marks an interval that leaves out 0. A negative difference is better "
        "for the IBS, a positive one for the others."
        f"{' Kaplan-Meier is left out of the figure, to keep its scale fine.' * off_scale}</p>"
        f"{_image(_figures.forest(result, contrasts), 'Forest plots of the differences')}"
    )


def _caution(study: dict[str, Any]) -> str:
    scarce = [f"{study['n_events']} events"] if study["n_events"] < _FEW_EVENTS else []
    if study["n_groups"] is not None and study["n_groups"] < _FEW_GROUPS:
        scarce.append(f"{study['n_groups']} groups")
    if not scarce:
        return ""
    return f" They rest on large-sample theory, so with only {' and '.join(scarce)} they are rough."


def _alerts(result: "Comparison") -> str:
    lines = (f"<b>Warning.</b> {escape(text)}" for text in _tables.alerts(result))
    return "".join(f'<p class="alert">{line}</p>' for line in lines)


def _fit_warnings(messages: list[str]) -> str:
    items = "".join(f"<li>{escape(message)}</li>" for message in messages)
    return f'<h2>Warnings from the models</h2><ul class="note">{items}</ul>' if items else ""


def _table(table: pd.DataFrame) -> str:
    head = "".join(f'<th scope="col">{escape(label)}</th>' for label in ["Model", *table.columns])
    rows = "".join(
        f'<tr><th scope="row">{escape(name)}</th>{"".join(map(_cell, cells))}</tr>'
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


def _image(figure: Any, description: str) -> str:
    data = b64encode(as_svg(figure)).decode("ascii")
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{data}">'
