"""Confidence intervals of scores, of paired differences, and of scores pooled over subgroups."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations, compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc, expit, logit, stdtr, stdtrit

from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._clusters import FEW_CLUSTERS, cluster_df, jackknife_factors
from skinterp.metrics._catalogue import HORIZON_SCORES
from skinterp.metrics._score import Score

LEVEL = 0.95
CONTRASTED = ("ibs", "ipa", "auc", "concordance")
# Scores lie near 1 or below; a difference or an error under this is rounding.
_NEGLIGIBLE = 1e-12
_LINKS: dict[str, tuple[Any, Any]] = {"logit": (logit, expit), "log": (np.log, np.exp)}
_SCALES = {"ibs": "loss", "concordance": "logit"} | {
    name: score.scale for name, score in HORIZON_SCORES.items()
}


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
        return 0.0 if variance < _NEGLIGIBLE**2 else float(np.sqrt(variance))

    def margin(self) -> float:
        """Return half the width of the interval; Student's t matters when groups are few."""
        return float(stdtrit(self.df, (1 + LEVEL) / 2) * self.standard_error())

    def pvalue(self) -> float:
        """Return the two-sided p-value of the hypothesis that the value is 0."""
        error = self.standard_error()
        if error == 0:
            return float(abs(self.value) < _NEGLIGIBLE)
        return float(2 * stdtr(self.df, -abs(self.value) / error))


class Pooled(NamedTuple):
    """The result of `pool`; `tau2` is the variance between subgroups, on the scale of pooling."""

    estimate: float
    lower: float
    upper: float
    standard_error: float
    tau2: float
    n_pooled: int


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
    scale = _SCALES.get(metric, "plain")
    low, high = _limits("logit" if scale == "loss" else scale, score.value, score.margin())
    return 0.0 if score.zero_pvalue > (1 - LEVEL) / 2 else low, high


def pool(metric: str, estimates: Iterable[Estimate]) -> Pooled:
    """Pool k estimates by DerSimonian and Laird's random effects, with Student's t on k - 1.

    Estimates that share units have the covariance of their influences. The part of the error
    that they share does not rest on the variance between them, so the degrees of freedom are
    Satterthwaite's. An estimate that is undefined, or has no error to be weighed by, is left out.
    """
    scale = _SCALES.get(metric, "plain")
    known = [one for one in estimates if np.isfinite([one.value, one.standard_error()]).all()]
    values, errors = np.array([(one.value, one.standard_error()) for one in known]).reshape(-1, 2).T
    if len(values) > 0 and not errors.any() and np.ptp(values) < _NEGLIGIBLE:
        # The AUC of a model without covariates is exactly one half everywhere.
        return Pooled(values[0], values[0], values[0], 0.0, 0.0, len(values))
    usable = (errors > 0) & (_slope(scale, values) > 0)
    if not usable.any():
        return Pooled(np.nan, np.nan, np.nan, np.nan, np.nan, 0)
    known, values = list(compress(known, usable)), values[usable]
    forward, back = _LINKS.get(scale, (np.asarray, np.asarray))
    effects, errors = forward(values), errors[usable] / _slope(scale, values)
    correlation, n_units = _correlation(known)
    covariance, weight, n_free = correlation * np.outer(errors, errors), errors**-2, len(known) - 1
    # Cochran's Q is a quadratic form, whose mean is linear in the variance between subgroups.
    form = np.diag(weight) - np.outer(weight, weight) / weight.sum()
    by_chance = np.sum(form * covariance)
    tau2 = max(0.0, (effects @ form @ effects - by_chance) / np.trace(form)) if n_free else 0.0
    share = 1 / (errors**2 + tau2) / np.sum(1 / (errors**2 + tau2))
    variance = share @ covariance @ share + tau2 * (share @ share)
    unshared = by_chance / max(n_free, 1) * (share**2 @ errors**2) + tau2 * (share @ share)
    df = n_units - 1.0
    if n_free and unshared > _NEGLIGIBLE * variance:
        df = min(df, n_free * max(1.0, variance / unshared) ** 2)
    value = float(back(share @ effects))
    error = float(_slope(scale, np.array(value)) * np.sqrt(variance))
    low, high = _limits(scale, value, stdtrit(df, (1 + LEVEL) / 2) * error)
    # A mean of distances is 0 only if each is; Fisher's method combines their tests.
    with np.errstate(divide="ignore"):
        evidence = -2 * np.log([one.zero_pvalue for one in known]).sum()
    may_be_zero = chdtrc(2 * len(known), evidence) > (1 - LEVEL) / 2
    return Pooled(value, 0.0 if may_be_zero else low, high, error, float(tau2), len(values))


def _correlation(estimates: list[Estimate]) -> tuple[Floats, int]:
    """Return the correlations that shared units give to some estimates, and the number of units."""
    sizes = [len(one.influence) for one in estimates]
    if estimates[0].unit is None:
        return np.eye(len(sizes)), sum(sizes)
    units: Any = [one.unit for one in estimates]
    labels, column = np.unique(np.concatenate(units), return_inverse=True)
    lengths = np.concatenate([one.influence / np.linalg.norm(one.influence) for one in estimates])
    influences = sparse.csr_array((lengths, column, np.cumsum([0, *sizes])))
    return (influences @ influences.T).toarray(), len(labels)


def _slope(scale: str, values: Floats) -> Floats:
    """Return the derivative of a score by its value on a scale."""
    return {"logit": values * (1 - values), "log": values}.get(scale, np.ones_like(values))


def _limits(scale: str, value: float, margin: float) -> tuple[float, float]:
    steps, slope = np.array([-margin, margin]), _slope(scale, np.array(value))
    if scale in _LINKS and slope > 0:
        forward, back = _LINKS[scale]
        with np.errstate(over="ignore"):
            low, high = back(forward(value) + steps / slope)
    else:
        low, high = np.maximum(value + steps, -np.inf if scale == "plain" else 0.0)
    return float(low), float(high)
