"""What `TorchSurvival` asks of torch and skorch, which are imported only when it needs them."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from skinterp._utils._arguments import Floats, Ints
from skinterp.neural import ABSURD_LOSS, CohortHazard, SurvivalLoss
from skinterp.neural._trainer import find_device

_OURS = ("module", "criterion", "train_split", "dataset")
_LOSS_OPTIONS = ("ranking_weight", "ranking_sigma")


class ShiftedLoss(SurvivalLoss):
    """The loss of outputs that are added to the cohort's own. It pops its part of `options`."""

    def __init__(self, hazard: CohortHazard, ends: Floats, loss: str, options: dict[str, Any]):
        given = [name for name in _LOSS_OPTIONS if f"criterion__{name}" in options]
        own = {name: options.pop(f"criterion__{name}") for name in given}
        if taken := [name for name in options if name.partition("__")[0] in _OURS]:
            raise ValueError(
                f"net_params cannot hold {taken}: TorchSurvival sets {list(_OURS)} itself. "
                "Arguments of the network go in module_params."
            )
        super().__init__(ends, loss, causes=hazard.outcome.causes, **own)
        self.offset = self._model.outputs_for(hazard.chances_to(ends))
        self.shift = nn.Buffer(torch.tensor(self.offset, dtype=torch.float32))

    def forward(self, outputs: Tensor, target: Any) -> Tensor:
        self._check_outputs(outputs.shape)
        return super().forward(outputs + self.shift, target)


class RowDataset(torch.utils.data.Dataset[Any]):
    """The `chosen` rows of a target, whose inputs are ``inputs[source]``."""

    def __init__(self, inputs: NDArray[np.float32], source: Ints, target: Tensor, chosen: Ints):
        self.inputs, self.source, self.target = inputs, source[chosen], target.numpy()[chosen]
        self.target = self.target.astype(np.float32)

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, row: Any) -> tuple[Any, Any]:
        return self.inputs[self.source[row]], self.target[row]

    def __getitems__(self, rows: list[int]) -> tuple[Tensor, ...]:
        # A DataLoader takes a whole batch through this, which is far faster than row by row.
        return tuple(map(torch.from_numpy, self[rows]))


def check_factory(module: Any) -> None:
    """Refuse what cannot build a new network for each fit."""
    if module is not None and (isinstance(module, nn.Module) or not callable(module)):
        raise ValueError(
            "module must be a class or a function that takes n_outputs=, not a network that is "
            f"built already; got an instance of {type(module).__name__}."
        )


def perceptron(n_inputs: int, n_outputs: int) -> nn.Module:
    """Return the network of Archetti, Stranieri and Matteucci (2023)."""
    return nn.Sequential(
        *(nn.Linear(n_inputs, 32), nn.ReLU(), nn.Dropout(0.1)),
        *(nn.Linear(32, 32), nn.ReLU(), nn.Dropout(0.1)),
        nn.Linear(32, n_outputs),
    )


def as_arrays(module: nn.Module) -> tuple[list[Floats], list[Floats]]:
    """Return the matrices and intercepts of a `perceptron`, as those of an ensemble of one."""
    arrays = [each.detach().double().numpy() for each in module.parameters()]
    return [each.T[None].copy() for each in arrays[::2]], [a[None, None] for a in arrays[1::2]]


def train(
    build: Callable[..., Any],
    criterion: ShiftedLoss,
    training: RowDataset,
    validation: RowDataset,
    options: dict[str, Any],
    patience: int,
    seed: int,
) -> tuple[nn.Module, dict[str, Floats]]:
    """Build a network and train it; return it on the CPU, with its losses by epoch."""
    from skorch import NeuralNet
    from skorch.callbacks import EarlyStopping
    from skorch.helper import predefined_split

    device, is_validated = find_device(options["device"]), len(validation) > 0
    stopping = EarlyStopping(patience=patience, threshold=0, load_best=True)
    defaults = {
        "optimizer": torch.optim.Adam,
        "train_split": predefined_split(validation) if is_validated else None,
        "iterator_train__shuffle": True,
        # Batch normalisation refuses a batch of one row.
        "iterator_train__drop_last": len(training) > 1 == len(training) % options["batch_size"],
        "iterator_train__collate_fn": tuple,
        "iterator_valid__collate_fn": tuple,
    }
    callbacks = [*copy.deepcopy(options.get("callbacks") or []), *[stopping] * is_validated]
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        module = _built(build, criterion.n_outputs)
        net = NeuralNet(module, criterion, **defaults | options | {"callbacks": callbacks})
        net.fit(training)

    history = {"train_loss": np.array(net.history[:, "train_loss"])}
    if is_validated:
        history["validation_loss"] = np.array(net.history[:, "valid_loss"])
    module.zero_grad()
    if not np.isfinite(list(history.values())).all() or history["train_loss"].min() > ABSURD_LOSS:
        raise ValueError(
            "Training diverged: the loss grew without bound. Scale X, or lower learning_rate "
            f"(it is {options['lr']:g})."
        )
    return module.cpu().eval(), history


def predict_outputs(
    module: nn.Module, X: NDArray[np.float32], batch_size: int, device_name: str
) -> Floats:
    """Run a network in batches, without changing it."""
    device = find_device(device_name)
    if device.type != "cpu":
        module = copy.deepcopy(module).to(device)
    with torch.no_grad():
        batches = (X[start : start + batch_size] for start in range(0, len(X), batch_size))
        parts = [module(torch.tensor(rows, device=device)).cpu().double() for rows in batches]
    outputs = torch.cat(parts).numpy()
    if not np.isfinite(outputs).all():
        raise ValueError("The network gave outputs that are not finite. Is X scaled as in fit?")
    return outputs


def _built(build: Callable[..., Any], n_outputs: int) -> nn.Module:
    module = build(n_outputs=n_outputs)
    if not isinstance(module, nn.Module):
        raise ValueError(f"module must return a torch.nn.Module; got {module!r}.")
    return module
