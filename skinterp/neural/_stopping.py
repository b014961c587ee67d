"""Each member's losses by epoch: when it was best, when it should stop, whether it diverged."""

import numpy as np

from skinterp._utils._arguments import Bools, Floats, Ints, check_number

# A model without covariates loses at most about 10 per subject, at the most anchors allowed.
ABSURD_LOSS = 25.0


def check_schedule(
    learning_rate: float, max_epochs: int, patience: int, validation_fraction: float | None
) -> None:
    """Check the arguments that every training loop has."""
    check_number("learning_rate", learning_rate, low=0, high=1e30, closed="right")
    check_number("max_epochs", max_epochs, low=1, integer=True)
    check_number("patience", patience, low=1, integer=True)
    if validation_fraction is not None:
        name = "validation_fraction, unless None,"
        check_number(name, validation_fraction, low=0, high=1, closed="neither")


class Progress:
    """The record of a training run. Members are named by their index in the ensemble."""

    def __init__(self, starting_loss: Floats, patience: int) -> None:
        self.patience = patience
        self.best_loss = starting_loss.copy()
        self.best_epoch = np.zeros(len(starting_loss), dtype=np.intp)
        self.train_loss: list[Floats] = []
        self.validation_loss: list[Floats] = []

    def record(self, members: Ints, train: Floats, validation: Floats | None) -> Bools:
        """Add an epoch, and return which members are at their best. Unvalidated, all are."""
        self.train_loss.append(self._row(members, train))
        improved = np.ones(len(members), dtype=np.bool_)
        if validation is not None:
            self.validation_loss.append(self._row(members, validation))
            improved = validation < self.best_loss[members]
            self.best_loss[members[improved]] = validation[improved]
        self.best_epoch[members[improved]] = len(self.train_loss)
        return improved

    def has_patience(self, members: Ints) -> Bools:
        """Tell which members should train for another epoch."""
        return len(self.train_loss) - self.best_epoch[members] < self.patience

    def ran_away(self, first_loss: float) -> bool:
        """Tell whether a member's loss became absurd and stayed so, though finite.

        Early stopping would hide that by handing back the untrained network.
        """
        # The first epoch may be a single step, whose loss precedes any update.
        lowest = np.fmin.reduce(self.train_loss[1:] or self.train_loss, axis=0)
        return bool((lowest > max(ABSURD_LOSS, 2 * first_loss)).any())

    def history(self) -> dict[str, Floats]:
        """Return arrays of shape (n_epochs, n_members), NaN once a member has stopped."""
        curves = {"train_loss": self.train_loss, "validation_loss": self.validation_loss}
        return {name: np.array(rows) for name, rows in curves.items() if rows}

    def _row(self, members: Ints, values: Floats) -> Floats:
        row = np.full(len(self.best_loss), np.nan)
        row[members] = values
        return row
