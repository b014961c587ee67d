"""The numbers that can be read off a batch of curves, with the checks of what is asked."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._outcome._record import spell_code
from skinterp._utils._arguments import Floats, check_dense_size, check_non_negative, check_times
from skinterp._utils._held_out import is_held_out
from skinterp.curves._batch import Batch
from skinterp.curves._ends import (
    default_grid,
    readable_until,
    refuse_across_gap,
    refuse_past_end,
    share_lost,
)
from skinterp.curves._piecewise import NO_TAIL
from skinterp.curves._sources import blocks_of


class Readings:
    """The methods of `SurvivalCurves` that return numbers, not other curves."""

    _batch: Batch
    _causes: tuple[str, ...] = ()
    # The cause of curves that are one minus its incidence, and know nothing of the others.
    _partial_cause: str | None = None

    @property
    def causes(self) -> tuple[str, ...]:
        """Names of the competing causes, the one of interest first; empty for one kind of event."""
        return self._causes

    @property
    def times(self) -> Floats:
        """The anchor times, of shape (n_anchors,), up to the earliest end among the rows."""
        return default_grid(self._batch)

    @property
    def _anchors(self) -> Floats:
        """All anchors of the model, whatever the strata of these rows."""
        return self._batch.times

    @property
    def values(self) -> Floats:
        """Survival at the anchors, of shape (n_samples, n_anchors), built on each access."""
        return self(self.times)

    @property
    def method(self) -> str:
        """The shape between anchors: "exact" for a formula, "mixed" for a mix of shapes."""
        return self._batch.method

    @property
    def extrapolation(self) -> str:
        """The shape past the end, or "exact" or "mixed" as for `method`."""
        return self._batch.extrapolation

    @property
    def has_spread(self) -> bool:
        """Whether the curves are the mean of an ensemble, so that `spread` is defined."""
        return self._batch.n_members > 1

    def __len__(self) -> int:
        return self._batch.n_rows

    def __call__(self, times: ArrayLike) -> Floats:
        """Return survival at `times`, in the order asked, of shape (n_samples, n_times)."""
        return self._batch.survival(self._shared(times))

    def at(self, times: ArrayLike) -> Floats:
        """Read each subject's curve at a time of its own.

        Parameters
        ----------
        times : float or array-like of shape (n_samples,)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._survival_at(self._per_row(times, "times"))[:, 0]

    def incidence(self, times: ArrayLike, cause: Any = None) -> Floats:
        """Return the chance of having had the event of one cause by `times`.

        For one kind of event, that is one minus survival.

        Parameters
        ----------
        times : array-like of shape (n_times,)
        cause : str or int, default=None
            One of `causes`, by name. None is the first.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        return self._incidence(self._shared(times), cause)

    def time_lost(self, horizon: ArrayLike, cause: Any = None) -> Floats:
        """Return the expected time lost to one cause up to `horizon`: the area under `incidence`.

        The times lost to all causes and `restricted_mean` add up to `horizon`.

        Parameters
        ----------
        horizon : float or array-like of shape (n_horizons,)
        cause : str or int, default=None
            One of `causes`, by name. None is the first.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_horizons)
        """
        position, ends = self._position(cause), self._shared(horizon, "horizon")
        if position is None:
            lost = ends - self.restricted_mean(ends)
        else:
            lost = np.hstack([self._batch.time_lost(position, None, end) for end in ends])
        lost = np.clip(lost, 0, ends)
        return lost[:, 0] if np.ndim(horizon) == 0 else lost

    def cumulative_hazard(self, times: ArrayLike) -> Floats:
        """Return ``H(t) = -log S(t)``, which is ``inf`` where survival is 0.

        Parameters
        ----------
        times : array-like of shape (n_times,)

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        values = self(times)
        with np.errstate(divide="ignore"):
            return np.abs(np.log(values, out=values), out=values)

    def hazard(self, times: ArrayLike) -> Floats:
        """Return the event rate ``-S'(t) / S(t)`` of a continuous method.

        At an anchor it is the rate just after it, or just before the last one.

        Parameters
        ----------
        times : array-like of shape (n_times,)

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        return self._batch.hazard(self._shared(times))

    def quantile(self, q: ArrayLike) -> Floats:
        """Return the time by which the event has probability `q`: ``inf {t: S(t) <= 1 - q}``.

        Parameters
        ----------
        q : float or array-like of shape (n_levels,)
            Probabilities in [0, 1].

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_levels)
            Exact for the method, and ``inf`` where the curve never gets there.
        """
        levels = check_non_negative(q, "q")
        if levels.size == 0 or levels.max() > 1:
            raise ValueError(f"q must hold probabilities between 0 and 1; got {q!r}.")
        check_dense_size(len(self), len(levels))
        times = self._batch.time_at(np.broadcast_to(1 - levels, (len(self), len(levels))))
        if not is_held_out():
            refuse_across_gap(self._batch, times)
        if self.extrapolation == "mixed":  # A part with a tail goes on past the others' end.
            times[times > self._ends()[:, None]] = np.inf
        return times[:, 0] if np.ndim(q) == 0 else times

    def median(self) -> Floats:
        """Return the median survival time.

        Returns
        -------
        ndarray of shape (n_samples,)
            ``inf`` where the curve never reaches 0.5.
        """
        return self.quantile(0.5)

    def restricted_mean(self, horizon: ArrayLike) -> Floats:
        """Return the expected event-free time up to `horizon`: the exact area under S.

        Parameters
        ----------
        horizon : float or array-like of shape (n_horizons,)
            ``np.inf`` gives the mean, of curves that reach 0 or have a tail.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_horizons)
        """
        is_endless = np.ravel(np.asarray(horizon, dtype=object) == np.inf)
        finite = np.where(is_endless, 0, horizon) if is_endless.any() else horizon
        ends = self._readable(np.where(is_endless, np.inf, self._shared(finite, "horizon")))
        areas = np.hstack([self._batch.area(None, end) for end in ends])
        return areas[:, 0] if np.ndim(horizon) == 0 else areas

    def spread(self, times: ArrayLike) -> Floats:
        """Return the standard deviation of survival over the members of an ensemble.

        It shows how much training matters to a prediction. It is not a confidence interval.

        Parameters
        ----------
        times : array-like of shape (n_times,)

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        return self._spread(times, None)

    def _share_lost(self, cause: Any = None) -> Floats:
        """Return the risk score of a curve: the share of follow-up lost to a cause."""
        return share_lost(self._batch, self._position(cause))

    def _ends(self) -> Floats:
        """Return each row's last readable time: ``inf`` with a tail, or once it has reached 0."""
        return readable_until(self._batch)

    def _refuse_past(self, times: Floats) -> None:
        """Refuse times, of shape (m,) or (n_samples, m), that lie past `_ends`."""
        refuse_across_gap(self._batch, times)
        refuse_past_end(self._batch, times, NO_TAIL)

    def _readable(self, times: Floats) -> Floats:
        """Return times that the curves support; while held-out rows are scored, any times."""
        if not is_held_out():
            refuse_across_gap(self._batch, times)
            refuse_past_end(self._batch, times)
        return times

    def _survival_at(self, own: Floats) -> Floats:
        """Read each row at its own times, of shape (n_samples,) or (n_samples, m)."""
        times = self._readable(own[:, None] if own.ndim == 1 else own)
        return self._batch.survival(times).reshape(own.shape)

    def _incidence_at(self, own: Floats, cause: Any = None) -> Floats:
        """Read each row's incidence at its own times, as `_survival_at` does."""
        times = self._readable(own[:, None] if own.ndim == 1 else own)
        return self._incidence(times, cause).reshape(own.shape)

    def _incidence(self, times: Floats, cause: Any) -> Floats:
        position = self._position(cause)
        if position is None:
            return 1 - self._batch.survival(times)
        return np.clip(self._batch.incidence(position, None, times), 0, 1)

    def _spread(self, times: ArrayLike, position: int | None) -> Floats:
        """Return the members' standard deviation of survival, or of one cause's incidence."""
        if not self.has_spread:
            raise ValueError(
                "spread needs the curves of an ensemble, such as a network with n_estimators > 1."
            )
        at = self._shared(times)
        spread = np.empty((len(self), len(at)))
        for rows, block in blocks_of(self._batch, len(at)):
            members = map(block.member, range(self._batch.n_members))
            values = [
                member.survival(at) if position is None else member.incidence(position, None, at)
                for member in members
            ]
            spread[rows] = np.std(values, axis=0)
        return spread

    def _cause_hazard(self, times: ArrayLike, cause: Any = None) -> Floats:
        """Return the cause-specific cumulative hazard; for one cause or partial curves, -log S."""
        position = self._position(cause)
        if position is None:
            return self.cumulative_hazard(times)
        return self._batch.cause_hazard(position, self._shared(times))

    def _position(self, cause: Any) -> int | None:
        """Find a cause among several; None where its incidence is one minus survival."""
        if cause is not None and spell_code(cause) not in self._causes:
            held = f"theirs are {list(self._causes)}"
            if self._partial_cause is not None:
                held = (
                    f"they know only {self._partial_cause!r}. Fit FineGray(cause={cause!r}) for "
                    "that cause, or CauseSpecific(...) for all at once"
                )
            elif not self._causes:
                held = "they are of one kind of event, so leave cause out"
            raise ValueError(f"cause={cause!r} is no cause of these curves: {held}.")
        if len(self._causes) < 2:
            return None
        return 0 if cause is None else self._causes.index(spell_code(cause))

    def _shared(self, times: ArrayLike, name: str = "times") -> Floats:
        checked = check_times(times, name)
        check_dense_size(len(self), len(checked))
        return self._readable(checked)

    def _per_row(self, times: ArrayLike, name: str) -> Floats:
        own = check_times(times, name)
        if np.ndim(times) > 0 and len(own) != len(self):
            raise ValueError(f"{name} has {len(own)} values, but there are {len(self)} curves.")
        return np.broadcast_to(own[:, None], (len(self), 1))
