"""Fitting the straight line in log time and, from it, each spline, and choosing among them.

The choice is by Akaike's criterion, ``2 * (parameters - log likelihood)``.

Source: the manual of R's ``AIC``; flexsurv's vignette compares spline models by it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats
from skinterp.parametric._constrained_newton import FallingCurves, Maximum, maximise
from skinterp.parametric._full_likelihood import FullLikelihood
from skinterp.parametric._links import Link
from skinterp.parametric._log_time import LogTimeSpline, place_knots
from skinterp.parametric._predictor import LEAST_SLOPE, Predictor

_MOST_AUTO_KNOTS, _EVENTS_PER_KNOT = 5, 10
_PILOT_EVENTS_PER_TERM = 100


class Candidate(NamedTuple):
    """The fit on one set of knots."""

    predictor: Predictor
    maximum: Maximum


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Standardised rows of positive weight, with the ridge `penalty` of each effect."""

    link: Link
    X: Floats
    outcome: Outcome
    weight: Floats
    least_time: float
    penalty: Floats

    def fit(self, predictor: Predictor, start: Floats | None = None) -> Maximum:
        """Maximise the likelihood, by default from a straight line without effects."""
        falling = FallingCurves(predictor.knots, self.X[:, predictor.varying])
        penalty = np.pad(self.penalty, (0, len(predictor.knots)))
        step = int(self.outcome.event.sum()) // (_PILOT_EVENTS_PER_TERM * len(penalty))
        if start is None and step >= 5 and self.outcome.event[::step].any():
            # A pilot fit to some rows takes the first steps; a light penalty keeps it finite.
            pilot = self._likelihood(predictor, slice(None, None, step))
            ridge = penalty / step + pilot.weight.mean() * (
                np.arange(len(penalty)) < len(self.penalty)
            )
            start = maximise(pilot, falling, _first_guess(predictor, pilot), ridge).parameters
        likelihood = self._likelihood(predictor, slice(None))
        start = _first_guess(predictor, likelihood) if start is None else start
        return maximise(likelihood, falling, start, penalty)

    def _likelihood(self, predictor: Predictor, rows: slice) -> FullLikelihood:
        return FullLikelihood(
            predictor,
            self.link,
            self.X[rows],
            self.outcome[rows],
            self.weight[rows],
            self.least_time,
        )


def fit_candidates(
    rows: TrainingRows, line: Predictor, each_knots: list[Floats]
) -> list[Candidate]:
    """Fit the `line`, and then the spline on each set of knots that is new."""
    straight = rows.fit(line)
    effects, values = np.split(straight.parameters, [len(rows.penalty)])
    found = [Candidate(line, straight)]
    for knots in each_knots:
        if any(np.array_equal(knots, other.predictor.knots) for other in found):
            continue
        predictor = Predictor(knots, line.varying, line.centre)
        bent = rows.fit(predictor, np.append(effects, LogTimeSpline(line.knots, values)(knots)[0]))
        # A coefficient that has already run off looks constant from here.
        converged, rank = straight.converged and bent.converged, straight.rank + len(knots) - 2
        found.append(Candidate(predictor, bent._replace(rank=rank, converged=converged)))
    return found


def knots_to_try(
    log_times: Floats, weight: Floats, count: Floats, n_knots: int | None
) -> list[Floats]:
    """Return sets of knots for events at sorted `log_times`; None is every sensible number.

    `count` is how many events each stands for, and `weight` their summed case weight.
    """
    relative = weight / (weight / count).max()
    # Sampling weights become so many copies that quantiles do not depend on their sum.
    copies = count if np.allclose(relative, count) else np.ceil(1e4 * relative.round(12))
    room = max(int(np.count_nonzero(np.diff(log_times))) - 1, 0)
    most = min(_MOST_AUTO_KNOTS, room, int(count.sum() // _EVENTS_PER_KNOT))
    numbers = range(most + 1) if n_knots is None else sorted({0, min(n_knots, room)})
    return [place_knots(log_times, copies, number) for number in numbers]


def best_by_aic(candidates: list[Candidate], per_row: float) -> Candidate:
    """Choose among the fits that have a maximum, and whose tail falls without being forced to.

    `per_row` scales the likelihood of sampling weights to that of weights which average 1.
    """

    def preference(candidate: Candidate) -> tuple[bool, bool, float]:
        predictor, fit = candidate
        spline = LogTimeSpline(predictor.knots, predictor.split(fit.parameters)[2])
        is_flat = spline(predictor.knots[-1:])[1][0] < 2 * LEAST_SLOPE
        return not fit.converged, bool(is_flat), fit.rank - per_row * fit.log_likelihood

    return min(candidates, key=preference)


def _first_guess(predictor: Predictor, likelihood: FullLikelihood) -> Floats:
    """Return a line that spans the spread of the log times, and expects the events observed."""
    knots, log_time, weight = predictor.knots, likelihood.log_time, likelihood.weight
    deviation = log_time - np.average(log_time, weights=weight)
    width = max(np.sqrt(np.average(deviation**2, weights=weight)), np.abs(deviation).max() / 10)
    slope = 1.0 if len(knots) == 1 else 1 / np.clip(width, 1e-3, 100)
    expected = logsumexp(slope * (log_time - knots[0]), b=weight)
    values = np.log(weight[likelihood.events].sum()) - expected + slope * (knots - knots[0])
    return np.pad(values, (likelihood.exit_terms.shape[1] - len(knots), 0))
