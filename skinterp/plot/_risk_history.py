"""One patient's risk from visit to visit."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._landmarks import Visits, read_landmarks
from skinterp._nesting import predict_survival_function
from skinterp._utils._arguments import check_choice
from skinterp.exceptions import DataError
from skinterp.plot._canvas import Display, format_time, show_legend, style, wrapped


class RiskHistoryDisplay(Display):
    """The risk that a landmark model gave one patient at each visit, over the values behind it.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    risk : pandas.Series
        The risk within `horizon`, by the time of the prediction.
    horizon : float
    measurements : dict of pandas.Series, default=None
        Values by time, each of which gets a panel below the risk.
    cause : str, default=None
        The cause whose risk it is.
    name : str, default=None
        The legend entry.

    Attributes
    ----------
    line_ : matplotlib.lines.Line2D
    ax_ : matplotlib.axes.Axes
        That of the risk.
    figure_ : matplotlib.figure.Figure

    Examples
    --------
    >>> import pandas as pd
    >>> from matplotlib.figure import Figure
    >>> from skinterp.plot import RiskHistoryDisplay
    >>> risk = pd.Series([0.1, 0.15, 0.4], index=[0, 1, 2])
    >>> RiskHistoryDisplay(risk, 5).plot(Figure().subplots(), time_unit="years").ax_.get_ylabel()
    'Risk within 5 years'
    """

    def __init__(
        self,
        risk: pd.Series,
        horizon: float,
        *,
        measurements: Mapping[Any, pd.Series] | None = None,
        cause: str | None = None,
        name: str | None = None,
    ) -> None:
        self.risk = risk
        self.horizon = horizon
        self.measurements = measurements
        self.cause = cause
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        visits: Any,
        horizon: float,
        *,
        subject: Any,
        time: Any,
        landmarks: ArrayLike,
        history: bool = False,
        at: str = "visits",
        columns: Sequence[Any] = (),
        cause: Any = None,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Predict at each of a patient's visits, from what was known then, and draw the risks.

        Parameters
        ----------
        estimator : fitted estimator
            A model of the rows of :func:`~skinterp.make_landmarks`.
        visits : frame of shape (n_visits, n_columns)
            The visits of one patient.
        horizon : float
            The risk is that within this time after each visit; at most the model's window.
        subject, time, landmarks, history
            As they were given to :func:`~skinterp.make_landmarks`. The model knows nothing of
            visits before its first landmark or after its last, so they get no risk.
        at : {"visits", "landmarks"}, default="visits"
            When to predict. A model that is stratified by landmark needs ``"landmarks"``, which
            stop with the first that knows the patient's last visit.
        columns : list of str, default=()
            Columns of `visits` to draw below the risk.
        cause : str or int, default=None
            With competing causes, the one whose risk is drawn; by default the first.
        name : str, default=None
            The legend entry, to tell several patients or models on one axes apart.
        ax : matplotlib.axes.Axes or sequence of them, default=None
            One for the risk and one for each of `columns`. None makes a new figure.
        **kwargs
            Passed to :meth:`plot`, such as ``time_unit``.

        Returns
        -------
        RiskHistoryDisplay
        """
        check_choice("at", at, ("visits", "landmarks"))
        table, grid = (
            Visits(visits, subject, time),
            np.unique(read_landmarks(landmarks, "landmarks")),
        )
        if len(table.subjects) > 1:
            raise DataError(
                f"visits holds {len(table.subjects):,} subjects, and the plot is of one. Keep the "
                f"rows whose {subject!r} is that patient's."
            )
        columns = [columns] if isinstance(columns, str) else columns
        if unknown := [column for column in columns if column not in table.columns]:
            raise ValueError(f"columns lists {unknown}, but visits has {table.columns[:30]}.")
        times = np.unique(table.time)
        if at == "landmarks":
            times = grid[: np.searchsorted(grid, times[-1]) + 1]
        times = times[(times >= max(grid[0], table.time[0])) & (times <= grid[-1])]
        if not times.size:
            raise DataError(f"No visit lies within the landmarks, {grid[0]:g} to {grid[-1]:g}.")
        rows = table.features(
            table.last_visit(np.zeros(len(times), np.intp), times), times, history
        )
        curves = predict_survival_function(estimator, rows)
        (horizon,) = read_landmarks(horizon, "horizon")
        cause = next(iter(curves.causes), None) if cause is None else cause
        index = pd.Index(times, name=time)
        risk = pd.Series(curves.incidence([horizon], cause)[:, 0], index, name="risk")
        measurements = {column: table.measurements(column).loc[: times[-1]] for column in columns}
        display = cls(risk, horizon, measurements=measurements, cause=cause, name=name)
        return display.plot(ax, **kwargs)

    def plot(self, ax: Any = None, *, time_unit: str | None = None, **kwargs: Any) -> Self:
        """Draw the risk as steps, since each stands until the next visit.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or sequence of them, default=None
            One for the risk and one for each of `measurements`. None makes a new figure.
        time_unit : str, default=None
            Such as ``"years"``, for the labels.
        **kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        RiskHistoryDisplay
        """
        from matplotlib.ticker import PercentFormatter

        measurements = dict(self.measurements or {})
        axes = _new_panels(len(measurements)) if ax is None else np.ravel(ax)
        if len(axes) != 1 + len(measurements):
            raise ValueError(f"ax must hold {1 + len(measurements)} axes; got {len(axes)}.")
        top = self._open(axes[0])
        defaults = {"marker": "o", "drawstyle": "steps-post", "label": self.name, "clip_on": False}
        (self.line_,) = top.plot(self.risk, **style(defaults, kwargs))
        of_cause = "" if self.cause is None else f" of {self.cause}"
        label = f"Risk{of_cause} within {format_time(self.horizon)} {time_unit or 'time units'}"
        top.set_ylabel(wrapped(label, 32), parse_math=False)
        highest = max(np.max(line.get_ydata()) for line in top.lines)
        top.set_ylim(0, np.clip(1.15 * highest, 0.05, 1))
        top.yaxis.set_major_formatter(PercentFormatter(1))
        show_legend(top)
        for panel, (column, values) in zip(axes[1:], measurements.items(), strict=True):
            if not pd.api.types.is_numeric_dtype(values):
                values = values.astype(str).str.replace("$", r"\$")
            panel.plot(values.index, values.to_numpy(), "o:", color=self.line_.get_color(), ms=4)
            panel.set_ylabel(wrapped(column, 14), parse_math=False)
            panel.margins(y=0.2)
        clock = "Time of the prediction" + (f" ({time_unit})" if time_unit else "")
        axes[-1].set_xlabel(clock, parse_math=False)
        self.figure_.align_ylabels(axes)
        return self


def _new_panels(n_measurements: int) -> Any:
    from matplotlib import pyplot

    return pyplot.subplots(
        1 + n_measurements,
        sharex=True,
        squeeze=False,
        height_ratios=[3] + [1] * n_measurements,
        figsize=(6.4, 3.6 + 1.1 * n_measurements),
        layout="constrained",
    )[1].ravel()
