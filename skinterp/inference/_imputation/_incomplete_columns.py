"""What is settled once about each column with blanks: who shares a value, and what predicts it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp.exceptions import DataError
from skinterp.inference._imputation._column_models import (
    Multinomial,
    Normal,
    bands_of,
    choose_model,
)
from skinterp.inference._imputation._overlap import Overlap, check_overlap
from skinterp.inference._imputation._posterior import spans
from skinterp.inference._term_design import Design

_FEWEST_OBSERVED = 10
_MOST_PARAMETERS = 600
_MOST_STRATA = 30


@dataclass(frozen=True, eq=False)
class BlankColumn:
    """One column to impute.

    Attributes
    ----------
    rows : ndarray of shape (n_blanks,)
    owner : ndarray of shape (n_blanks,)
        Blanks of one subject or group, in a column that is constant there, share an owner.
    lead : ndarray of shape (n_blanks,)
        The row whose other columns predict each blank: its own, or its subject's first.
    joint : bool
        Whether an owner is a subject, whose rows make up one likelihood.
    weight : ndarray of shape (n_rows,)
        Each row's weight in the column's model.
    terms, extras, center, scale : ndarray
        The predictors: terms of other columns, further ones from the outcome, and their scaling.
    bands : Multinomial or None
        The model that the column's own values call for, if that is no linear regression.
    overlap : Overlap
        How well the rows that show the column stand for the others.
    """

    position: int
    rows: Ints
    owner: Ints
    lead: Ints
    joint: bool
    weight: Floats
    terms: Ints
    extras: Floats
    center: Floats
    scale: Floats
    model: Normal | Multinomial
    bands: Multinomial | None
    overlap: Overlap

    def predictors(self, features: Floats) -> Floats:
        """Return the design of the column's model, with an intercept."""
        return np.hstack([self.extras, (features[:, self.terms] - self.center) / self.scale])

    def only(self, wanted: Bools) -> "BlankColumn":
        """Return the plan for the blanks in the `wanted` rows of the table alone."""
        kept = wanted[self.rows]
        owner = np.unique(self.owner[kept], return_inverse=True)[1]
        return replace(self, rows=self.rows[kept], lead=self.lead[kept], owner=owner)


def share_within_units(design: Design, outcome: Outcome) -> tuple[Floats, dict[int, Ints]]:
    """Find the columns with blanks that never vary within a subject, or else within a group.

    Return the table, in which their blanks have any value that the unit shows elsewhere, and the
    unit of each row for each such column.
    """
    table, units = design.table.copy(), {}
    for j in np.flatnonzero(design.blanks.any(axis=0)).tolist():
        for labels in (outcome.subject, outcome.group):
            if labels is None or j in units:
                continue
            unit = np.unique(labels, return_inverse=True)[1]
            values = pd.Series(table[:, j])
            seen = values.groupby(unit).agg(["min", "max", "count"])
            is_shown = (seen["count"] > 1).sum() >= _FEWEST_OBSERVED
            if labels is outcome.subject:  # A baseline value may stand on the first row alone.
                first = pd.Series(outcome.time).groupby(unit).idxmin()
                is_shown |= values[first].count() == seen["min"].count()
            if is_shown and not (seen["min"] < seen["max"]).any():
                table[:, j], units[j] = seen["min"].to_numpy()[unit], unit
    return table, units


def plan_column(
    design: Design,
    j: int,
    blanks: Bools,
    table: Floats,
    features: Floats,
    outcome: Outcome,
    weight: Floats,
    unit: Ints | None,
) -> BlankColumn:
    """Choose the model of column `j` and its predictors, from a roughly completed table."""
    blank = blanks[:, j]
    rows = lead = np.flatnonzero(blank)
    owner, joint, count = np.arange(len(rows)), False, np.ones(len(blank))
    if unit is not None:
        owner = np.unique(unit[rows], return_inverse=True)[1]
        order = np.lexsort((outcome.time, unit))
        first = order[np.searchsorted(unit[order], unit)]
        if (
            joint := outcome.subject is not None
            and (outcome.subject == outcome.subject[first]).all()
        ):
            lead, count = first[rows], 1.0 * (first == np.arange(len(unit)))
            weight = weight * count
        else:
            count, weight = count / np.bincount(unit)[unit], weight / np.bincount(unit)[unit]
    known = ~blank & (weight > 0)
    observed = table[known, j]
    bands = bands_of(observed, is_category=bool(design.columns[j].levels))

    own = features[:, design.main.get(j, design.involving[j])]
    terms = np.setdiff1d(np.arange(features.shape[1]), design.involving[j])
    n_outputs = 1 if bands is None else max(bands.n_outputs, 1)
    if len(terms) > (most := min(_MOST_PARAMETERS // n_outputs, int(weight[known].sum()) // 3)):
        others, target = (_standardised(each[known]) for each in (features[:, terms], own))
        terms = terms[np.argsort(-np.abs(others.T @ target).max(axis=1), kind="stable")[:most]]
    extras = _extras(outcome, own, known)
    overlap = check_overlap(design, j, blanks, outcome, extras, features, terms, weight, count)
    extras, terms = (
        extras[:, overlap.kept[: extras.shape[1]]],
        terms[overlap.kept[extras.shape[1] :]],
    )
    center, scale = features[:, terms].mean(axis=0), spans(features[:, terms])
    predictors = np.hstack([extras, (features[:, terms] - center) / scale])
    whole = np.asarray(~blanks.any(axis=1))
    model = choose_model(bands, observed, predictors[known], weight[known], whole[known])
    return BlankColumn(
        j, rows, owner, lead, joint, weight, terms, extras, center, scale, model, bands, overlap
    )


def refuse_if_nearly_empty(design: Design, j: int, count: Floats) -> None:
    """Refuse a column that shows too little from which to learn its blanks."""
    if (n_known := count[~design.blanks[:, j]].sum()) < max(_FEWEST_OBSERVED, 0.05 * count.sum()):
        name = design.columns[j].name
        raise DataError(
            f"Column {name!r} has a value in only {n_known:,.0f} of {count.sum():,.0f} rows, too "
            f"few to impute the others from. Fit without it: X.drop(columns={name!r}). If a blank "
            f"means something, such as 0 or 'none', fill that in: X.fillna({{{name!r}: ...}})."
        )


def _extras(outcome: Outcome, own: Floats, known: Bools) -> Floats:
    """Return an intercept, and what else the likelihood is conditional on: entry and stratum."""
    found = [np.empty((len(outcome), 0))]
    if outcome.entry is not None:
        found.append(outcome.entry[:, None])
    if (stratum := outcome.stratum) is not None and stratum.max() < _MOST_STRATA:
        found.append(stratum[:, None] == np.arange(1, stratum.max() + 1))
    elif stratum is not None:
        # Too many for an indicator each: the mean of what the stratum's other rows show.
        centred = (own - own[known].mean(axis=0)) * known[:, None]
        sums = np.column_stack([np.bincount(stratum, each)[stratum] for each in centred.T])
        found.append((sums - centred) / (np.bincount(stratum, known)[stratum] - known + 1)[:, None])
    extras = np.hstack(found)
    return np.column_stack([np.ones(len(outcome)), (extras - extras.mean(axis=0)) / spans(extras)])


def _standardised(values: Floats) -> Floats:
    return np.asarray((values - values.mean(axis=0)) / values.std(axis=0).clip(1e-12))
