"""Models of one column given the others, which propose values for its blanks.

`propose` draws the model's parameters given the completed column, and returns ascending
candidates for each blank with their log prior weights. The blank's present value is among them,
so a choice in proportion to prior weight times likelihood leaves the posterior as it is. Blanks
that have one `owner` share their random numbers.

A number is ``N(x . b, sd^2)``, perhaps after a power; a level has the chance ``softmax(x . B)``.

Source: the models are those of R's ``mice.impute.norm`` and ``mice.impute.polyreg``. Using them for
candidates, and the powers and bands of a number, are our own.
"""

import copy

import numpy as np
from scipy.linalg.lapack import dposv, dtrtrs
from scipy.special import boxcox, inv_boxcox

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._blocks import row_blocks
from skinterp.inference._imputation._noise import Noise
from skinterp.inference._imputation._posterior import draw_parameters

N_CANDIDATES = 16
_N_BANDS = 6
# No power of a number is near normal if this share of it lies at one value.
_HEAP = 0.15
_PRIOR_SD = 3.0
RIDGE = 1e-2


class Normal:
    """Linear regression of a number, or of its square root or logarithm if that fits better."""

    n_outputs = 1

    def __init__(self, observed: Floats, predictors: Floats, weight: Floats) -> None:
        self.power, self.shift, self.limits = 1.0, 0.0, (observed.min(), observed.max())
        if self.limits[0] < 0:
            return
        if self.limits[0] == 0:
            self.shift = float(np.quantile(observed[observed > 0], 0.1))
        powers, root = np.array([1.0, 0.5, 0.0]), np.sqrt(weight)[:, None]
        forms = boxcox(observed[:, None] + self.shift, powers) * root
        residuals = forms - predictors * root @ np.linalg.lstsq(predictors * root, forms)[0]
        # Box and Cox's profile likelihood, in which the plain number has a small head start.
        gain = (powers - 1) * (weight @ np.log(observed + self.shift)) + 2 * (powers == 1)
        gain -= weight.sum() / 2 * np.log(np.square(residuals).sum(axis=0).clip(1e-300))
        self.power = float(powers[np.argmax(gain)])

    def propose(
        self,
        predictors: Floats,
        values: Floats,
        weight: Floats,
        rows: Ints,
        owner: Ints,
        noise: Noise,
    ) -> tuple[Floats, Floats]:
        """Return candidates of shape (len(rows), k), and their log prior weights."""
        target = self.transform(values)
        center, size = target.mean(), predictors.shape[1]
        weighted = predictors.T * weight
        gram = weighted @ predictors + RIDGE * np.eye(size)
        factor, coef, _ = dposv(gram, weighted @ (target - center))
        squares = weight @ np.square(target - center - predictors @ coef)
        sd = np.sqrt(squares / noise.rng.chisquare(max(weight.sum() - size, 2)))
        coef += sd * dtrtrs(factor, noise.normal(size))[0]
        errors = noise.rng.standard_normal((owner.max() + 1, N_CANDIDATES))[owner]
        candidates = self.restore(center + (predictors[rows] @ coef)[:, None] + sd * errors)
        candidates[:, 0] = values[rows]
        candidates.sort(axis=1)
        return candidates, np.zeros(candidates.shape)

    def transform(self, values: Floats) -> Floats:
        """Return values on the scale of the regression."""
        return values if self.power == 1 else np.asarray(boxcox(values + self.shift, self.power))

    def restore(self, drawn: Floats) -> Floats:
        """Undo `transform`; after a power, stay within the observed range."""
        if self.power == 1:
            return drawn
        ends = boxcox(np.add(self.limits, self.shift), self.power)
        return np.asarray(inv_boxcox(drawn.clip(*ends), self.power) - self.shift)


class Multinomial:
    """Multinomial logistic regression of a level, or of the band in which a number lies.

    Within a band, a blank takes one of the values that were observed there.
    """

    def __init__(self, observed: Floats, *, banded: bool) -> None:
        self.donors = np.sort(observed)
        self.edges = np.unique(observed)
        if banded and len(self.edges) > _N_BANDS:
            cuts = self.donors[np.arange(_N_BANDS) * len(observed) // _N_BANDS]
            # A value that fills a band ends it too, so that the heap stands alone.
            after = np.searchsorted(self.edges, cuts[1:][cuts[1:] == cuts[:-1]], side="right")
            after = np.append(after, 1) if np.mean(observed == cuts[0]) >= _HEAP else after
            self.edges = np.union1d(cuts, self.edges[after[after < len(self.edges)]])
        self.starts = np.searchsorted(self.donors, self.edges)
        self.sizes = np.diff(self.starts, append=len(observed))
        self.n_outputs = len(self.edges) - 1
        # The model is of the departure from the shares observed, against the commonest.
        self.offset = np.log(self.sizes)
        self.free = np.delete(np.arange(len(self.edges)), self.sizes.argmax())
        self.mode: Floats | None = None

    def propose(
        self,
        predictors: Floats,
        values: Floats,
        weight: Floats,
        rows: Ints,
        owner: Ints,
        noise: Noise,
    ) -> tuple[Floats, Floats]:
        """Return candidates of shape (len(rows), k), and their log prior weights."""
        band, theta = self.draw(predictors, values, weight, noise)
        picks = noise.rng.integers(self.sizes, size=(owner.max() + 1, len(self.sizes)))[owner]
        candidates = self.donors[self.starts + picks]
        candidates[np.arange(len(rows)), band[rows]] = values[rows]
        return candidates, self._log_chances(theta, predictors[rows]).T

    def draw(
        self, predictors: Floats, values: Floats, weight: Floats, noise: Noise
    ) -> tuple[Ints, Floats]:
        """Return the band of each value, and a draw of the coefficients given those."""
        band = np.searchsorted(self.edges, values, side="right") - 1
        theta = np.zeros(self.n_outputs * predictors.shape[1])
        if self.n_outputs:
            self.mode, theta = draw_parameters(
                lambda theta: self._objective(theta, predictors, band, weight),
                theta if self.mode is None else self.mode,
                np.full(len(theta), _PRIOR_SD),
                noise,
            )
        return band, theta

    def _log_chances(self, theta: Floats, predictors: Floats) -> Floats:
        logits = np.repeat(self.offset[:, None], len(predictors), axis=1)
        logits[self.free] += theta.reshape(self.n_outputs, predictors.shape[1]) @ predictors.T
        logits -= logits.max(axis=0)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=0)))

    def _objective(
        self, theta: Floats, predictors: Floats, band: Ints, weight: Floats
    ) -> tuple[float, Floats, Floats]:
        logs, size = self._log_chances(theta, predictors), predictors.shape[1]
        chances = np.exp(logs[self.free])
        gradient = ((chances - (band == self.free[:, None])) * weight) @ predictors
        hessian = np.zeros((len(theta), len(theta)))
        for rows in row_blocks(len(band), min(len(theta), 64)):
            rooted = predictors[rows].T * np.sqrt(weight[rows])
            scaled = (chances[:, None, rows] * rooted).reshape(len(theta), -1)
            hessian -= scaled @ scaled.T
            for k, block in enumerate((scaled @ rooted.T).reshape(-1, size, size)):
                hessian[k * size : (k + 1) * size, k * size : (k + 1) * size] += block
        return -float(weight @ logs[band, np.arange(len(band))]), gradient.ravel(), hessian


def bands_of(observed: Floats, *, is_category: bool) -> Multinomial | None:
    """Return the model of a category, or of a number that has few values or a heap at one."""
    counts = np.unique(observed, return_counts=True)[1]
    if is_category or len(counts) <= _N_BANDS or counts.max() >= max(_HEAP * len(observed), 5):
        return Multinomial(observed, banded=not is_category)
    return None


def choose_model(
    bands: Multinomial | None, observed: Floats, predictors: Floats, weight: Floats, whole: Bools
) -> Normal | Multinomial:
    """Return the `bands`, unless a regression leaves less of the number unexplained than they do.

    A draw within a band ignores the other columns, and would loosen a close dependence on them.
    `whole` marks the rows whose predictors were all measured.
    """
    if bands is not None and len(bands.edges) == len(np.unique(observed)):
        return copy.copy(bands)
    unexplained = _residual_variance(observed, predictors)
    # Roughly filled predictors hide a close dependence, which the other rows then show better.
    if 3 * predictors.shape[1] <= whole.sum() < len(whole):
        less = _residual_variance(observed[whole], predictors[whole])
        if less < unexplained / 2:
            unexplained, weight = less, weight * whole
    if bands is not None:
        band = np.searchsorted(bands.edges, observed, side="right") - 1
        if np.var(observed - (np.bincount(band, observed) / bands.sizes)[band]) <= unexplained:
            return copy.copy(bands)
    return Normal(observed, predictors, weight)


def _residual_variance(values: Floats, predictors: Floats) -> float:
    residuals = values - predictors @ np.linalg.lstsq(predictors, values)[0]
    return float(residuals @ residuals / max(len(values) - predictors.shape[1], 1))
