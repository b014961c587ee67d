"""What the neural estimators share: training arguments, their checks and the fitted weights."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from skinterp._outcome._cohort import Cohort
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints, check_choice, check_number, check_seed
from skinterp.base import SurvivalEstimator
from skinterp.neural._labels import map_columns
from skinterp.neural._splits import split_units
from skinterp.neural._stopping import check_schedule
from skinterp.neural._weights import (
    Weights,
    column_scaling,
    draw_weights,
    standardise,
    training_inputs,
)

if TYPE_CHECKING:
    import torch

    from skinterp.neural._network import Objective

# Beyond this, a penalty only pins the weights at 0, and its square overflows in float32.
_LARGEST_PENALTY = 1e9
# Strata of fewer rows than this, on average, are matched sets.
_SMALL_STRATUM = 20


class NeuralSurvivalEstimator(SurvivalEstimator):
    """An ensemble of small networks on standardised columns."""

    hidden_layer_sizes: Any
    dropout: float
    linear_path: bool
    alpha: float
    n_estimators: int
    init: str
    learning_rate: float
    batch_size: int | str
    max_epochs: int
    patience: int
    validation_fraction: float | None
    device: str
    random_state: Any
    verbose: bool

    def _check_training_arguments(self) -> None:
        for size in self._hidden_sizes():
            check_number("Each of hidden_layer_sizes", size, low=1, integer=True)
        check_number("dropout", self.dropout, low=0, high=1, closed="left")
        check_number("alpha", self.alpha, low=0)
        check_schedule(self.learning_rate, self.max_epochs, self.patience, self.validation_fraction)
        check_number("n_estimators", self.n_estimators, low=1, integer=True)
        if not (isinstance(self.batch_size, str) and self.batch_size == "auto"):
            check_number("batch_size, unless 'auto',", self.batch_size, low=1, integer=True)
        if not isinstance(self.linear_path, bool | np.bool_):
            raise ValueError(f"linear_path must be True or False; got {self.linear_path!r}.")
        check_choice("init", self.init, ("null", "random"))

    def _hidden_sizes(self) -> list[Any]:
        sizes = self.hidden_layer_sizes
        return list(sizes) if isinstance(sizes, Iterable) else [sizes]

    @abstractmethod
    def _batch_sizes(self, n_rows: int) -> tuple[int, int]:
        """Return the rows per training batch under ``"auto"``, and per validation batch."""

    def _train(
        self,
        cohort: Cohort,
        labels: Any,
        pieces: Ints,
        n_outputs: int,
        make_objective: Callable[[torch.device], Objective],
        order: Ints | None = None,
    ) -> None:
        """Fit the ensemble to the cohort, each row cut into its number of `pieces`.

        Inside a batch, rows keep the order of the cohort, or `order` if that is given.
        """
        from skinterp.model_selection import group_copies
        from skinterp.neural._batches import Table
        from skinterp.neural._trainer import Schedule, Trainer, find_device

        device = find_device(self.device)
        rng = np.random.default_rng(check_seed(self.random_state).randint(2**31 - 1, size=4))
        self.mean_, self.scale_ = column_scaling(cohort.X, cohort.weight)
        inputs = training_inputs(cohort.X, self.mean_, self.scale_)
        outcome = group_copies(cohort).outcome
        if order is not None or pieces.max() > 1:
            rows = np.arange(len(cohort)) if order is None else order
            rows = np.repeat(rows, pieces[rows])
            labels = map_columns(itemgetter(rows), labels._replace(weight=labels.weight / pieces))
            inputs, outcome = inputs[rows], outcome[rows]

        event = labels.event if outcome.cause is None else labels.event * outcome.cause
        train, held = split_units(
            event, _units(outcome), self.validation_fraction, self.n_estimators, rng
        )
        automatic, validation_batch_size = self._batch_sizes(train.shape[1])
        schedule = Schedule(
            learning_rate=float(self.learning_rate),
            penalty=min(float(self.alpha) / float(cohort.weight.sum()), _LARGEST_PENALTY),
            dropout=float(self.dropout),
            batch_size=automatic if self.batch_size == "auto" else int(self.batch_size),
            validation_batch_size=validation_batch_size,
            max_epochs=self.max_epochs,
            patience=self.patience,
            verbose=bool(self.verbose),
        )
        sizes = [inputs.shape[1], *self._hidden_sizes(), n_outputs]
        start = draw_weights(
            sizes,
            self.n_estimators,
            rng,
            linear_path=self.linear_path,
            null_start=self.init == "null",
        )
        trainer = Trainer(Table(inputs, labels, device), make_objective(device), schedule, rng)
        weights, progress = trainer.run(start, train, held)

        self.coefs_, self.intercepts_, self.linear_coefs_ = weights
        self.history_ = progress.history()
        self.best_epoch_ = progress.best_epoch
        self.n_epochs_ = len(progress.train_loss)

    def _weights(self) -> Weights:
        return Weights(self.coefs_, self.intercepts_, self.linear_coefs_)

    def _standardised_rows(self, X: Any) -> Floats:
        return standardise(self._validate_rows(X), self.mean_, self.scale_)


def _units(outcome: Outcome) -> Ints | None:
    """Label the rows that the early-stopping split keeps together."""
    units, stratum = outcome.units(), outcome.stratum
    if units is None and stratum is not None:
        # A row held out from a matched pair would have nobody to be compared with.
        n_strata = len(np.unique(stratum))
        if n_strata >= _SMALL_STRATUM and len(outcome) < _SMALL_STRATUM * n_strata:
            return stratum
    return units
