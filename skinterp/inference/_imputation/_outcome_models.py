"""The likelihood of each row's outcome, under parameters that are drawn anew in each sweep.

In Cox's model a row has the log likelihood ``event * eta - H * exp(eta)``, where ``H`` sums the
baseline's jumps while it is at risk. A jump is drawn as ``Gamma(events) / (risk of its set)``,
under which the coefficients and the blanks have the partial likelihood as their marginal one.
So strata may be as small as pairs.

Source: the manual of R's smcfcs, for imputing under the outcome's model; the jumps' draw is ours.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from skinterp._cox import PartialLikelihood
from skinterp._outcome._product_limit import censoring_survival, step_values
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints
from skinterp.inference._families import Parametric
from skinterp.inference._imputation._noise import Noise
from skinterp.inference._imputation._posterior import draw_parameters, spans

_PRIOR_SD, _FLAT_PRIOR_SD = 5.0, 100.0
_MOST_HALVINGS = 20


class CoxOutcome:
    """One cause's Cox model. Under Fine and Gray's, `renew` imputes censoring times first."""

    def __init__(self, outcome: Outcome, weight: Floats, ties: str, features: Floats) -> None:
        self.outcome, self.weight, self.ties = outcome, weight, ties
        self.center, self.prior_sd = features.mean(axis=0), _PRIOR_SD / spans(features)
        self.mode = np.zeros(features.shape[1])
        self.event = outcome.event & (weight > 0)
        self.likelihood: PartialLikelihood | None = None

    def renew(self, rng: np.random.Generator) -> None:
        """Begin the sweeps that lead to one completed table."""
        if self.likelihood is None or self.outcome.competing is not None:
            outcome = _with_censoring_times(self.outcome, self.weight, rng)
            counted = (self.weight > 0).astype(np.intp)
            self.likelihood = PartialLikelihood(outcome, self.weight, counted, self.ties)

    def draw(self, features: Floats, noise: Noise) -> None:
        """Draw the coefficients and the baseline, given the completed table."""
        likelihood, columns = self.likelihood, np.ascontiguousarray((features - self.center).T)
        assert likelihood is not None

        def objective(coef: Floats) -> tuple[float, Floats, Floats]:
            point = likelihood.at((coef @ columns)[None])
            means = point.means(columns)
            hessian = (columns * point.expected) @ columns.T
            hessian -= (means * likelihood.term_weight) @ means.T
            return float(point.loss[0]), columns @ point.gradient()[0], hessian

        self.mode, self.coef = draw_parameters(objective, self.mode, self.prior_sd, noise)
        self.log_risk = self.coef @ columns
        jumps = noise.rng.gamma(likelihood.term_weight)
        expected = likelihood.at(self.log_risk[None]).share_out(jumps)
        self.expected = expected[0].clip(0) / np.where(self.weight > 0, self.weight, 1.0)

    def log_likelihood(
        self, rows: Ints, features: Floats, members: Ints, candidates: Iterable[Floats]
    ) -> Floats:
        """Return that of some `rows`, if the terms `members` of their `features` were others."""
        rest = (features - self.center) @ self.coef - features[:, members] @ self.coef[members]
        change = (rest - self.log_risk[rows])[:, None] + sum(
            coef * values for coef, values in zip(self.coef[members], candidates, strict=True)
        )
        found = self.event[rows, None] * change
        return np.asarray(found - self.expected[rows, None] * np.exp(np.minimum(change, 200)))


class ParametricOutcome:
    """One cause's parametric model, under which each row has a likelihood of its own."""

    def __init__(
        self, outcome: Outcome, weight: Floats, family: Parametric, features: Floats
    ) -> None:
        self.outcome, self.weight, self.family = outcome, weight, family
        self.mode = self.parameters = family.maximise(features, outcome, weight)[0]
        effects = _PRIOR_SD / spans(features)
        self.prior_sd = np.full(len(self.mode), _FLAT_PRIOR_SD)
        self.prior_sd[: len(effects) + len(family.varying)] = [*effects, *effects[family.varying]]

    def renew(self, rng: np.random.Generator) -> None:
        """Begin the sweeps that lead to one completed table; there is nothing to draw."""

    def draw(self, features: Floats, noise: Noise) -> None:
        """Draw the parameters, given the completed table."""
        likelihood = self.family.model._likelihood(features, self.outcome, self.weight)

        def objective(parameters: Floats) -> tuple[float, Floats, Floats]:
            point = likelihood.at(parameters)
            if not np.isfinite(point.log_likelihood):
                return np.inf, np.zeros(len(parameters)), np.eye(len(parameters))
            return -point.log_likelihood, -point.score, point.information

        def possible(parameters: Floats) -> Floats:
            """Move towards the last draw, which made the table, until no hazard is negative."""
            for _ in range(_MOST_HALVINGS):
                if np.isfinite(likelihood.at(parameters).log_likelihood):
                    return parameters
                parameters = (parameters + self.parameters) / 2
            return self.parameters

        self.mode, drawn = draw_parameters(objective, possible(self.mode), self.prior_sd, noise)
        self.parameters = possible(drawn)

    def log_likelihood(
        self, rows: Ints, features: Floats, members: Ints, candidates: Iterable[Floats]
    ) -> Floats:
        """Return that of some `rows`, if the terms `members` of their `features` were others."""
        terms = np.stack(np.broadcast_arrays(*candidates), axis=2)
        copies, features = rows.repeat(terms.shape[1]), features.repeat(terms.shape[1], axis=0)
        features[:, members] = terms.reshape(len(copies), -1)
        weight = self.weight[copies]
        point = self.family.model._derivatives(
            features, self.outcome[copies], weight, self.parameters
        )
        return np.where(weight > 0, point.row_log_likelihood, 0.0).reshape(len(rows), -1)


def _with_censoring_times(outcome: Outcome, weight: Floats, rng: np.random.Generator) -> Outcome:
    """Follow each row with a competing event up to a censoring, drawn from those that came later.

    Fine and Gray's model is then Cox's, with a true likelihood for each row.
    """
    if outcome.competing is None:
        return outcome
    time = outcome.time.copy()
    stratum = np.zeros(len(time), np.intp) if outcome.stratum is None else outcome.stratum
    order = np.argsort(stratum, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1):
        if len(others := rows[outcome.competing[rows] & (weight[rows] > 0)]):
            times, uncensored = censoring_survival(outcome[rows], weight[rows])
            level = step_values(times, uncensored, time[others], before=True)
            found = np.searchsorted(-uncensored[:-1], -level * rng.random(len(others)))
            time[others] = times[found]
    return replace(outcome, time=time, competing=None)
