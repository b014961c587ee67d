"""The training loop that every neural model shares."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp.neural._adam import Adam
from skinterp.neural._batches import Table
from skinterp.neural._network import BufferLayout, Dropout, Networks, Objective, flatten
from skinterp.neural._replay import ReplayedPass, release
from skinterp.neural._splits import assign_batches
from skinterp.neural._stopping import Progress
from skinterp.neural._weights import Weights


@dataclass(frozen=True)
class Schedule:
    """How to train. The objective is the mean loss plus ``penalty / 2`` times the squared norm."""

    learning_rate: float
    penalty: float
    dropout: float
    batch_size: int
    validation_batch_size: int
    max_epochs: int
    patience: int
    verbose: bool


def find_device(name: object) -> torch.device:
    """Return the device of that name, if this machine has it."""
    try:
        device = torch.device(name) if isinstance(name, str | torch.device) else None
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:<index>'; got {name!r}.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device is {name!r}, but torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA device(s) here. Use device='cpu', or install a "
            "CUDA build of torch on a machine with a GPU."
        )
    return device


class Trainer:
    """Trains all members side by side. One that stops early leaves the batch."""

    def __init__(
        self, table: Table, objective: Objective, schedule: Schedule, rng: np.random.Generator
    ) -> None:
        self.table = table
        self.objective = objective
        self.schedule = schedule
        self.rng = rng

    def run(self, start: Weights, train: Ints, validation: Ints) -> tuple[Weights, Progress]:
        """Return each member's best weights; row m of `train` and `validation` is member m's."""
        # Autocast, if the caller has it on, would mix precisions in the buffers.
        with torch.inference_mode(), torch.autocast(self.table.device.type, enabled=False):
            self._prepare(start, train, validation)
            members = np.arange(len(train))
            starting_loss = self._validate(members)
            progress = Progress(
                np.full(len(members), np.inf) if starting_loss is None else starting_loss,
                self.schedule.patience,
            )
            for _ in self._epochs(progress):
                train_loss = self._train_epoch(train[members])
                improved = progress.record(members, train_loss, self._validate(members))
                self._remember(members, improved)
                going = progress.has_patience(members)
                if not going.any():
                    break
                if not going.all():
                    members = members[going]
                    self.optimiser.keep(self._indices(np.flatnonzero(going)))
                    self.passes.clear()
            release(self.passes)
            best = [array.cpu().numpy().astype(np.float64) for array in self.best]
        if progress.ran_away(self.first_loss) or not all(np.isfinite(a).all() for a in best):
            raise self._divergence()
        return self.optimiser.networks.layout.weights(best), progress

    def _prepare(self, start: Weights, train: Ints, validation: Ints) -> None:
        schedule, device = self.schedule, self.table.device
        layout = BufferLayout(start)
        self.best = [
            torch.tensor(array, dtype=torch.float32, device=device)
            for array in layout.arrays(start)
        ]
        networks = Networks(layout, flatten(self.best))
        self.optimiser = Adam(networks, schedule.learning_rate, schedule.penalty)
        self.first_loss = np.nan
        self.passes: dict[bool, ReplayedPass] = {}
        self.dropout = None
        if schedule.dropout and layout.n_layers > 1:
            widest = max(coef.shape[2] for coef in start.coefs[:-1])
            largest = len(train) * min(schedule.batch_size, train.shape[1]) * widest
            self.dropout = Dropout(schedule.dropout, largest, self.rng, device)
        self.held_out = None
        if validation.size:
            size = schedule.validation_batch_size
            self.held_out = assign_batches(validation, size, self.table.padding, self.rng)

    def _train_epoch(self, rows: Ints) -> Floats:
        batches = assign_batches(rows, self.schedule.batch_size, self.table.padding, self.rng)
        mean = self._mean_loss(batches, learn=True)
        if not np.isfinite(mean).all():
            raise self._divergence()
        return mean

    def _step(self, inputs: Tensor, labels: Any) -> Tensor:
        networks = self.optimiser.networks
        loss = self.objective.evaluate(networks, inputs, labels, self.dropout, learn=True)
        self.optimiser.step()
        if math.isnan(self.first_loss):
            self.first_loss = float(loss.max())
        return loss

    def _validate(self, members: Ints) -> Floats | None:
        if self.held_out is None:
            return None
        return self._mean_loss(self.held_out[:, members], learn=False)

    def _held_out_loss(self, inputs: Tensor, labels: Any) -> Tensor:
        return self.objective.evaluate(self.optimiser.networks, inputs, labels, None, learn=False)

    def _mean_loss(self, batches: Ints, *, learn: bool) -> Floats:
        loss_of = self._step if learn else self._held_out_loss
        if self.table.device.type == "cuda":
            if learn not in self.passes:
                masks = self.dropout if learn else None, self.optimiser.networks.layout.n_layers - 1
                self.passes[learn] = ReplayedPass(self.table, loss_of, batches.shape, *masks)
            return self.passes[learn].mean_loss(batches)
        # A running sum: small tensors kept from every batch would pin the freed blocks between
        # them, and the heap would grow by gigabytes in an epoch.
        total = torch.zeros(batches.shape[1], dtype=torch.float64, device=self.table.device)
        for inputs, labels in self.table.load(batches):
            total.add_(loss_of(inputs, labels))
        return total.cpu().numpy() / len(batches)

    def _remember(self, members: Ints, improved: Bools) -> None:
        if improved.any():
            places, own = self._indices(np.flatnonzero(improved)), self._indices(members[improved])
            for best, current in zip(self.best, self.optimiser.networks.arrays, strict=True):
                best.index_copy_(0, own, current.index_select(0, places))

    def _epochs(self, progress: Progress) -> Iterator[int]:
        epochs = range(self.schedule.max_epochs)
        if not self.schedule.verbose:
            yield from epochs
            return
        from tqdm import tqdm

        with tqdm(epochs, desc="Training", unit="epoch") as bar:
            for epoch in bar:
                yield epoch
                latest = progress.train_loss[-1]
                bar.set_postfix(
                    loss=np.nanmean(latest), members=np.isfinite(latest).sum(), refresh=False
                )

    def _indices(self, indices: Ints) -> Tensor:
        return torch.from_numpy(indices).to(self.table.device)

    def _divergence(self) -> ValueError:
        return ValueError(
            "Training diverged: the loss grew without bound. Lower learning_rate (it is "
            f"{self.schedule.learning_rate:g}), or raise alpha."
        )
