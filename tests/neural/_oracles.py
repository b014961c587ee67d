"""The losses as literal loops over their definitions, and a way to call ours on plain arrays."""

import math
from dataclasses import replace

import numpy as np
import torch

from skinterp import make_target
from skinterp._checks import check_outcome
from skinterp.neural._cox_loss import CoxLoss, slot_labels
from skinterp.neural._labels import interval_labels, map_columns
from skinterp.neural._time_axis import CohortHazard


def as_batch(labels, device="cpu"):
    return map_columns(lambda column: torch.tensor(column, device=device)[None, :, None], labels)


def evaluate(loss, outputs, labels, device="cpu"):
    value, gradient = loss.loss_gradient(
        torch.tensor(outputs, device=device)[None], as_batch(labels, device)
    )
    return value.item(), gradient[0].cpu().numpy()


def exact_labels(time, event, weight, anchors):
    """Return the labels of times that are taken as exact, however often they tie."""
    cohort = CohortHazard(check_outcome(make_target(time, event)), weight)
    cohort.is_coarse = False
    return interval_labels(cohort, anchors)


def discrete_loss(loss, outputs, time, event, weight, anchors, device="cpu"):
    return evaluate(loss, outputs, exact_labels(time, event, weight, anchors), device)


def cox_loss(ties, log_risk, time, event, weight, device="cpu", **fields):
    count = {"auto": weight, "efron": np.ones(len(time)), "breslow": None}[ties]
    labels = slot_labels(replace(check_outcome(make_target(time, event)), **fields), weight, count)
    order = np.argsort(labels.stop, kind="stable")
    labels = map_columns(lambda column: column[order], labels)
    value, gradient = evaluate(CoxLoss(), log_risk[order, None], labels, device)
    return value, gradient[np.argsort(order), 0]


def numerical_gradient(function, point, step=1e-6):
    gradient = np.zeros_like(point)
    for index in np.ndindex(point.shape):
        move = np.zeros_like(point)
        move[index] = step
        gradient[index] = (function(point + move) - function(point - move)) / (2 * step)
    return gradient


def intervals(time, event, anchors):
    """Yield, for each interval, its observed part and whether the event fell in it."""
    for start, end in zip([0.0, *anchors[:-1]], anchors, strict=True):
        inside = start < time <= end or time == start == 0
        yield min(max((time - start) / (end - start), 0.0), 1.0), bool(event and inside)


def masses(name, z):
    logits = [sum(z[k:]) for k in range(len(z))] if name == "mtlr" else list(z)
    odds = [math.exp(logit) for logit in [*logits, 0.0]]
    return [value / sum(odds) for value in odds]


def observed_parts(time, event, anchors):
    return [list(intervals(t, e, anchors)) for t, e in zip(time, event, strict=True)]


def likelihood(name, z, parts):
    if name in ("mtlr", "deephit"):
        mass = masses(name, z)
        for k, (_, failed) in enumerate(parts):
            if failed:
                return mass[k]
        return 1 - sum(mass[k] * seen for k, (seen, _) in enumerate(parts))
    product = 1.0
    for output, (seen, failed) in zip(z, parts, strict=True):
        if name == "logistic_hazard":
            hazard = 1 / (1 + math.exp(-output))
            product *= hazard if failed else (1 - hazard) ** seen
        else:
            rate = math.log(1 + math.exp(output))
            product *= math.exp(-rate * seen) * (rate if failed else 1)
    return product


def literal_loss(name, outputs, time, event, weight, anchors):
    rows = zip(outputs, observed_parts(time, event, anchors), weight, strict=True)
    return -sum(w * math.log(likelihood(name, z, parts)) for z, parts, w in rows)


def literal_ranking(outputs, time, event, weight, anchors, sigma):
    risk = [np.cumsum(masses("deephit", z)) for z in outputs]
    parts = observed_parts(time, event, anchors)
    total = 0.0
    for i, j, k in np.ndindex(len(time), len(time), len(anchors)):
        seen, failed_too = parts[j][k]
        if parts[i][k][1] and not failed_too:
            total += weight[i] * weight[j] * seen * math.exp((risk[j][k] - risk[i][k]) / sigma)
    return total


def literal_partial_likelihood(ties, log_risk, time, event, weight):
    risk = weight * np.exp(log_risk)
    total = 0.0
    for moment in np.unique(time[event]):
        tied = event & (time == moment)
        total -= (weight * log_risk)[tied].sum()
        for gone in range(tied.sum()):
            share = gone / tied.sum() if ties == "efron" else 0.0
            at_risk = risk[time >= moment].sum() - share * risk[tied].sum()
            total += weight[tied].mean() * math.log(at_risk / weight.mean())
    return total


def cohort(n_rows=200, seed=0, n_features=3):
    """Proportional hazards in the first column, with about a third censored."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    failure, censoring = rng.exponential(np.exp(-X[:, 0])), rng.exponential(2.5, n_rows)
    return X, make_target(np.minimum(failure, censoring), failure <= censoring)
