"""The metrics as their definitions read, one subject or pair at a time."""

import numpy as np

from skinterp import make_target


def tied_cohort(seed, n=45):
    """Few distinct times and risks, and weights with zeros among them."""
    rng = np.random.default_rng(seed)
    time, event = rng.integers(0, 9, n).astype(float), rng.random(n) < 0.6
    weight = rng.choice([0, 0.3, 1, 2.5], n)
    time[:2], event[:2], weight[:2] = [0, 9], [True, False], 1
    return time, event, weight, rng


def exponential_cohort(seed, n, effect=1.0):
    """Return y, and the true hazard of each subject."""
    rng = np.random.default_rng(seed)
    hazard = np.exp(effect * rng.normal(size=n))
    event_time, censoring_time = rng.exponential(1 / hazard), rng.uniform(0, 4, n)
    return make_target(np.minimum(event_time, censoring_time), event_time <= censoring_time), hazard


def uncensored(time, event, weight, t, *, before=False):
    chance = 1.0
    for s in sorted(set(time[~event & (weight > 0)])):
        if s < t or (s == t and not before):
            leaving = weight[(time == s) & ~event].sum()
            chance *= 1 - leaving / (leaving + weight[time > s].sum())
    return chance


def km_risk(time, event, weight, t):
    survival = 1.0
    for s in sorted(set(time[event & (weight > 0) & (time <= t)])):
        survival *= 1 - weight[(time == s) & event].sum() / weight[time >= s].sum()
    return 1 - survival


def credit(higher, lower):
    return 1.0 if higher > lower else 0.5 if higher == lower else 0.0


def concordance(time, event, weight, risk, *, source=None, tau=np.inf, fold=None):
    top = bottom = 0.0
    for i in np.flatnonzero(event & (time < tau)):
        inverse = 1 if source is None else uncensored(*source, time[i], before=True) ** -2
        for j in range(len(time)):
            comparable = time[j] > time[i] or (time[j] == time[i] and not event[j])
            if comparable and (fold is None or fold[i] == fold[j]):
                top += inverse * weight[i] * weight[j] * credit(risk[i], risk[j])
                bottom += inverse * weight[i] * weight[j]
    return top / bottom


def brier(time, event, weight, survival, t, source):
    total = 0.0
    for i in range(len(time)):
        if time[i] > t:
            total += weight[i] * (1 - survival[i]) ** 2 / uncensored(*source, t)
        elif event[i]:
            total += weight[i] * survival[i] ** 2 / uncensored(*source, time[i], before=True)
    return total / weight.sum()


def auc(time, event, weight, risk, t, source, fold=None):
    top = bottom = 0.0
    for i in np.flatnonzero(event & (time <= t)):
        case = weight[i] / uncensored(*source, time[i], before=True)
        for j in np.flatnonzero(time > t):
            if fold is None or fold[i] == fold[j]:
                top += case * weight[j] * credit(risk[i], risk[j])
                bottom += case * weight[j]
    return top / bottom


def status_weights(time, event, weight, t):
    source = time, event, weight
    return weight * [
        1 / uncensored(*source, t) if s > t else d / uncensored(*source, s, before=True)
        for s, d in zip(time, event, strict=True)
    ]


def d_histogram(curves, time, event, weight, n_bins):
    histogram, seen = np.zeros(n_bins), event & (weight > 0)
    for curve, t, observed, w in zip(curves, time, event, weight, strict=True):
        bottom, top = curve(t) * observed, curve(t)
        if observed and weight[seen & (time == t)].sum() > 1:
            earlier = time[seen & (time < t)]
            top = curve(earlier.max()) if len(earlier) else 1
        for b in range(n_bins):
            low, high = b / n_bins, (b + 1) / n_bins
            if bottom == top:
                histogram[b] += w * (low <= top < high or top == high == 1)
            else:
                histogram[b] += w * max(0, min(top, high) - max(bottom, low)) / (top - bottom)
    return histogram
