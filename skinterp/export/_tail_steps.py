"""An exponential tail, whose hazard is the mean over the last stretch of the patient's curve."""

from typing import Any

import numpy as np

from skinterp._utils._arguments import Floats
from skinterp.curves import TAIL_STRETCH, Grid
from skinterp.export._curve_steps import TINY, Curve, rise


class WithTail(Curve):
    """A curve that holds its last value, and the tail that `curves` puts in its place."""

    def __init__(self, held: Curve, grid: Grid) -> None:
        self._held, self._knots, self._end = held, grid.knots, grid.knots[-1]
        hazard = held.hazard(grid.knots)
        rises, widths = np.maximum(rise(hazard)[1:], TINY), grid.widths
        by_hazard = _within((hazard[-1] * (1 - TAIL_STRETCH) - hazard[:-1]) / rises).dot(widths)
        start = np.minimum(by_hazard, (1 - TAIL_STRETCH) * self._end)
        self._start = hazard.program.constant(grid.knots[-2]) if grid.last_interval else start
        later = _within((grid.knots[1:] - self._start) / widths)
        self._rate = (later * rises).running()[-1] / (self._end - self._start)

    def survival(self, times: Floats) -> Any:
        return self._held.survival(times) * np.exp(-self._rate * (times - self._end).clip(0))

    def incidences(self, times: Floats) -> list[Any]:
        """Split the tail as the intervals of the stretch are split."""
        inside = self._held.incidences(times)
        if len(inside) == 1:
            return super().incidences(times)
        counts = 1 - np.floor(_within(self._start / self._knots[1:] + 1e-12))
        parts = [
            (rise(own)[1:] * counts).running()[-1] for own in self._held.incidences(self._knots)
        ]
        drop = (self._held.survival(times) - self.survival(times)) / np.maximum(sum(parts), TINY)
        return [own + part * drop for own, part in zip(inside, parts, strict=True)]

    def cause_hazard(self, cause: int, times: Floats) -> Any:
        return self._held.cause_hazard(cause, times)


def _within(share: Any) -> Any:
    return np.minimum(np.maximum(share, 0), 1)
