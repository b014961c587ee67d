"""Wald intervals of scores and of paired differences: ``value +- t * sqrt(sum influence ** 2)``.

Source: ``Score`` of R's riskRegression, whose errors the tests hold.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtr, stdtrit

from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._clusters import FEW_CLUSTERS, cluster_df, jackknife_factors
from skinterp.metrics._score import Score

LEVEL = 0.95
CONTRASTED = ("ibs", "ipa", "auc", "concordance")
# Scores lie near 1 or below; a difference or an error under this is rounding.
NEGLIGIBLE = 1e-12
LINKS: dict[str, tuple[Any, Any]] = {"logit": (logit, expit), "log": (np.log, np.exp)}
# The scale of each interval and pooling; any other is "plain". A "loss" has its interval on the
# logit and is pooled as it is, and a "distance" has a plain interval that stops at 0.
SCALES = (
    {"ibs": "loss", "brier": "loss", "observed_over_expected": "log"}
    | dict.fromkeys(("auc", "concordance", "concordance_ipcw"), "logit")
    | dict.fromkeys(("ici", "e50", "e90"), "distance")
)


@dataclass(frozen=True)
class Estimate:
    """A score, and the influence on it of each independent unit: a subject, or a group.

    After cross-validation, `refits` of shape (n_folds - 1, n_units) holds the influence that
    each unit would have under each of the models that were trained on it. A random m of
    the units, scored alone and multiplied by ``sqrt(m / n_units)``, may stand in for them all.
    `unit` labels the units, where estimates of other rows may share some of them.
    """

    value: float
    influence: Floats
    refits: Floats | None = None
    zero_pvalue: float = 0.0
    unit: Ints | None = None
    effective_df: float = np.inf  # of a few groups of unequal size

    @property
    def df(self) -> float:
        """The degrees of freedom of the standard error."""
        return min(len(self.influence) - 1.0, self.effective_df)

    def plus(self, other: "Estimate", times: float) -> "Estimate":
        """Add a multiple of another score of the same units."""
        refits = None
        if self.refits is not None and other.refits is not None:
            refits = self.refits + times * other.refits
        influence = self.influence + times * other.influence
        return Estimate(self.value + times * other.value, influence, refits, effective_df=self.df)

    def skill(self, null: "Estimate") -> "Estimate":
        """Return one minus the ratio of this loss to that of a null model."""
        loss = null.value if null.value > 0 else np.nan
        excess = self.plus(null, -self.value / loss)
        refits = None if excess.refits is None else -excess.refits / loss
        return replace(
            excess, value=1 - self.value / loss, influence=-excess.influence / loss, refits=refits
        )

    def standard_error(self) -> float:
        """Return the standard error, allowing for the dependence between folds.

        Subject i helps to fit the model that predicts j, and j the one that predicts i, so
        their errors are correlated. The sum of squares misses that covariance. It is at most
        the variance that refitting gives to the influences, which a jackknife over the folds
        estimates, and at most the sum of squares itself, which already holds that variance.
        """
        n_units = len(self.influence)
        if n_units < 2:
            return np.nan
        variance = self.influence @ self.influence * n_units / (n_units - 1)
        if self.refits is not None:
            n_refits = len(self.refits)
            jackknife = n_refits * self.refits.var(axis=0, ddof=1).sum() if n_refits > 1 else np.nan
            variance += np.fmin(jackknife, variance)
        return 0.0 if variance < NEGLIGIBLE**2 else float(np.sqrt(variance))

    def margin(self) -> float:
        """Return half the width of the interval; Student's t matters when groups are few."""
        return float(stdtrit(self.df, (1 + LEVEL) / 2) * self.standard_error())

    def pvalue(self) -> float:
        """Return the two-sided p-value of the hypothesis that the value is 0."""
        error = self.standard_error()
        if error == 0:
            return float(abs(self.value) < NEGLIGIBLE)
        return float(2 * stdtr(self.df, -abs(self.value) / error))


def estimate_of(score: Score, unit: Ints | None = None, weight: Floats | None = None) -> Estimate:
    """Sum the influences on a score over the rows of each unit; a few units are jackknifed."""
    influence, df = score.influence, np.inf
    assert influence is not None
    if unit is not None:
        present = np.bincount(unit) > 0
        influence = np.bincount(unit, influence).astype(np.float64)[present]
        if 1 < (n_units := len(influence)) < FEW_CLUSTERS:
            shares = np.bincount(unit, weight)[present]
            shares = shares / shares.sum()
            # Less the factor that `standard_error` gives to any number of units.
            influence *= jackknife_factors(shares) * np.sqrt((n_units - 1) / n_units)
            df = float(cluster_df(shares))
    return Estimate(score.value, influence, zero_pvalue=score.zero_pvalue, effective_df=df)


def interval_table(models: dict[str, dict[str, Estimate]]) -> pd.DataFrame:
    """Tabulate each score of each model with its interval."""
    rows = [
        (name, metric, score.value, *bounds(metric, score), score.standard_error())
        for name, scores in models.items()
        for metric, score in scores.items()
    ]
    columns = ["model", "metric", "estimate", "lower", "upper", "standard_error"]
    return pd.DataFrame(rows, columns=columns).set_index(["model", "metric"])


def contrast_table(
    models: dict[str, dict[str, Estimate]], metrics: Iterable[str] = CONTRASTED
) -> pd.DataFrame:
    """Tabulate the difference of each model from each later one."""
    rows = []
    for model, reference in combinations(models, 2):
        for metric in (
            metric for metric in metrics if metric in models[model] and metric in models[reference]
        ):
            gap = models[model][metric].plus(models[reference][metric], -1)
            low, high = gap.value - gap.margin(), gap.value + gap.margin()
            rows.append(
                (model, reference, metric, gap.value, low, high, gap.standard_error(), gap.pvalue())
            )
    names = ["model", "reference", "metric"]
    numbers = ["difference", "lower", "upper", "standard_error", "pvalue"]
    return pd.DataFrame(rows, columns=names + numbers)


def contrasts_with(contrasts: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Select each model's differences from `reference`, turning pairs round where needed."""
    names = pd.unique(contrasts[["model", "reference"]].to_numpy().ravel()).tolist()
    if reference not in names:
        raise ValueError(f"reference must be one of {names}; got {reference!r}.")
    back = contrasts[contrasts["model"] == reference]
    back = back.assign(
        model=back["reference"],
        reference=reference,
        difference=-back["difference"],
        lower=-back["upper"],
        upper=-back["lower"],
    )
    parts = [contrasts[contrasts["reference"] == reference], back]
    return pd.concat([part for part in parts if len(part)], ignore_index=True)


def bounds(metric: str, score: Estimate) -> tuple[float, float]:
    """Return an interval, formed on a scale on which the score has no bounds."""
    scale = SCALES.get(metric, "plain")
    low, high = limits_on("logit" if scale == "loss" else scale, score.value, score.margin())
    return 0.0 if score.zero_pvalue > (1 - LEVEL) / 2 else low, high


def link_slope(scale: str, values: Floats) -> Floats:
    """Return the derivative of a score by its value on a scale."""
    return {"logit": values * (1 - values), "log": values}.get(scale, np.ones_like(values))


def limits_on(scale: str, value: float, margin: float) -> tuple[float, float]:
    """Return the limits of a value, whose margin the delta method carries to its scale."""
    steps, slope = np.array([-margin, margin]), link_slope(scale, np.array(value))
    if scale in LINKS and slope > 0:
        forward, back = LINKS[scale]
        with np.errstate(over="ignore"):
            low, high = back(forward(value) + steps / slope)
    else:
        low, high = np.maximum(value + steps, -np.inf if scale == "plain" else 0.0)
    return float(low), float(high)
