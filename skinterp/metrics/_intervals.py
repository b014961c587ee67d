"""Confidence intervals of scores, and of paired differences between models."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtr, stdtrit

from skinterp._data._checks import Floats, Ints

LEVEL = 0.95
CONTRASTED = ("ibs", "ipa", "auc", "concordance")
# Scores lie near 1 or below; a difference or an error under this is rounding.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A score, and the influence on it of each independent unit: a subject, or a group.

    After cross-validation, `refits` of shape (n_folds - 1, n_units) holds the influence that
    each unit would have under each of the models that were trained on it.
    """

    value: float
    influence: Floats
    refits: Floats | None = None

    def plus(self, other: "Estimate", times: float) -> "Estimate":
        """Add a multiple of another score of the same units."""
        refits = None
        if self.refits is not None and other.refits is not None:
            refits = self.refits + times * other.refits
        influence = self.influence + times * other.influence
        return Estimate(self.value + times * other.value, influence, refits)

    def skill(self, null: "Estimate") -> "Estimate":
        """Return one minus the ratio of this loss to that of a null model."""
        loss = null.value if null.value > 0 else np.nan
        excess = self.plus(null, -self.value / loss)
        refits = None if excess.refits is None else -excess.refits / loss
        return Estimate(1 - self.value / loss, -excess.influence / loss, refits)

    def standard_error(self) -> float:
        """Return the standard error, allowing for the dependence between folds.

        Subject i helps to fit the model that predicts j, and j the one that predicts i, so
        their errors are correlated. The sum of squares misses that covariance. It is at most
        the variance that refitting gives to the influences, which a jackknife over the folds
        estimates, and at most the sum of squares itself, which already holds that variance.
        """
        n_units = len(self.influence)
        variance = self.influence @ self.influence * n_units / (n_units - 1)
        if self.refits is not None:
            n_refits = len(self.refits)
            jackknife = n_refits * self.refits.var(axis=0, ddof=1).sum() if n_refits > 1 else np.nan
            variance += np.fmin(jackknife, variance)
        return 0.0 if variance < _NEGLIGIBLE**2 else float(np.sqrt(variance))

    def margin(self) -> float:
        """Return half the width of the interval; Student's t matters when groups are few."""
        return float(stdtrit(len(self.influence) - 1, (1 + LEVEL) / 2) * self.standard_error())

    def pvalue(self) -> float:
        """Return the two-sided p-value of the hypothesis that the value is 0."""
        error = self.standard_error()
        if error == 0:
            return float(abs(self.value) < _NEGLIGIBLE)
        return float(2 * stdtr(len(self.influence) - 1, -abs(self.value) / error))


def by_unit(influence: Floats, unit: Ints) -> Floats:
    """Sum influences of shape (n, n_scores) over the rows of each unit."""
    return np.column_stack([np.bincount(unit, column) for column in influence.T])


def interval_table(models: dict[str, dict[str, Estimate]]) -> pd.DataFrame:
    """Tabulate each score of each model with its interval."""
    rows = [
        (name, metric, score.value, *_bounds(metric, score), score.standard_error())
        for name, scores in models.items()
        for metric, score in scores.items()
    ]
    columns = ["model", "metric", "estimate", "lower", "upper", "standard_error"]
    return pd.DataFrame(rows, columns=columns).set_index(["model", "metric"])


def contrast_table(models: dict[str, dict[str, Estimate]]) -> pd.DataFrame:
    """Tabulate the difference of each model from each later one."""
    rows = []
    for model, reference in combinations(models, 2):
        for metric in (metric for metric in CONTRASTED if metric in models[model]):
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


def _bounds(metric: str, score: Estimate) -> tuple[float, float]:
    """Return an interval, formed on a scale on which the score has no bounds."""
    value, steps = score.value, np.array([-1, 1]) * score.margin()
    if metric in ("ibs", "auc", "concordance") and 0 < value < 1:
        low, high = expit(logit(value) + steps / (value * (1 - value)))
    elif metric == "observed_over_expected" and value > 0:
        low, high = value * np.exp(steps / value)
    else:
        low, high = value + steps
    return float(low), float(high)
