"""Any torch network as a discrete-time survival model."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from skinterp._outcome._cohort import Cohort, merge_rows
from skinterp._utils._arguments import Floats, check_number, check_seed, import_extra
from skinterp._utils._frames import is_frame
from skinterp.curves import Source, SurvivalCurves
from skinterp.exceptions import DataError
from skinterp.neural import (
    DiscreteTimeModel,
    Weights,
    check_schedule,
    column_scaling,
    heavy_row_pieces,
    make_loss,
    output_curves,
    split_units,
    standardise,
    training_inputs,
    with_all_causes,
    with_causes,
)


class TorchSurvival(DiscreteTimeModel):
    """Train your own torch network, on tables, images or sequences, to predict survival.

    The network gives one number per interval between anchors and cause. It is added to those of
    the Kaplan-Meier curve, and `loss` turns the sum into a curve; see
    `skinterp.neural.SurvivalLoss`. skorch runs the training, so this needs the ``skorch`` extra.

    Parameters
    ----------
    module : class or function, default=None
        Called as ``module(n_outputs=..., **module_params)``, it returns a ``torch.nn.Module``
        that maps a float32 batch of `X`, unscaled, to the shape (batch, n_outputs). None is two
        hidden layers of 32 with ReLU and dropout 0.1, on standardised columns.
    loss : {"logistic_hazard", "mtlr", "deephit", "pc_hazard"}, default="logistic_hazard"
        As in `NeuralDiscreteSurvival`.
    n_anchors : int, default=20
        Number of anchors, at most 10,000. Fewer remain where there are few distinct times.
    anchors : {"quantile", "uniform"} or array-like, default="quantile"
        Quantiles of the event times, even steps up to the longest time, or the times
        themselves, in which case `n_anchors` is not read.
    module_params : dict, default=None
        Further arguments of `module`.
    learning_rate : float, default=0.003
        Step size of the optimiser, which is Adam unless `net_params` names another.
    batch_size : int, default=128
        Rows per step, and per batch of a prediction.
    max_epochs : int, default=300
        Most passes over the training rows.
    patience : int, default=10
        Training stops after this many epochs without a better validation loss, and goes back to
        its best weights.
    validation_fraction : float or None, default=0.2
        Share of the rows that is held out, stratified by cause and time; the rows of a group or
        subject stay together. None trains on all rows for `max_epochs`.
    net_params : dict, default=None
        Further arguments of ``skorch.NeuralNet``, such as ``optimizer__weight_decay``, or
        ``callbacks``, which are added to the early stopping. ``criterion__ranking_weight`` and
        ``criterion__ranking_sigma`` go to the loss.
    device : str, default="cpu"
        Where to train and to predict. The fitted network is kept on the CPU, so
        ``set_params(device="cpu")`` moves a model to a machine without a GPU.
    random_state : int, RandomState or None, default=None
        Seeds the weights, the split, the batches and dropout, through torch's global generator,
        which is put back afterwards. Fits in threads of one process share it, and do not repeat.
    verbose : bool, default=False
        Print skorch's table of losses.

    Attributes
    ----------
    module_ : torch.nn.Module or None
        The trained network. The default one is kept as plain arrays instead, so that it can be
        saved; a model with your own is code, and can only be pickled.
    offset_ : ndarray of shape (n_outputs,)
        What is added to its outputs.
    history_ : dict of ndarray of shape (n_epochs,)
        ``"train_loss"`` and, with early stopping, ``"validation_loss"``.
    anchors_ : ndarray of shape (n_anchors,)
        The positive anchor times.
    unique_times_ : ndarray of shape (n_intervals,)
        The same, after time 0 if there were events at it.
    end_ : float
        Where the curves end: the end of follow-up, or the last anchor if events came after it.
    loss_, method_ : str
        The loss that was trained, and how the anchors are joined.
    causes_ : tuple of str
        The causes of ``y``; empty for one kind of event.
    input_shape_ : tuple of int
        The shape of one row of ``X``.
    n_features_in_ : int
        The length of its first axis.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns, if they had any.

    Examples
    --------
    >>> import numpy as np
    >>> from torch import nn
    >>> from skinterp import TorchSurvival, make_target
    >>> rng = np.random.default_rng(0)
    >>> images = rng.normal(size=(200, 4, 4))
    >>> time = rng.exponential(np.exp(-images[:, 0, 0]))
    >>> def network(n_outputs):
    ...     return nn.Sequential(nn.Flatten(), nn.Linear(16, n_outputs))
    >>> model = TorchSurvival(network, n_anchors=5, max_epochs=5, random_state=0)
    >>> model = model.fit(images, make_target(np.minimum(time, 3), time < 3))
    >>> model.predict_survival_function(images[:3], times=[1, 2]).shape
    (3, 2)
    """

    def __init__(
        self,
        module: Any = None,
        *,
        loss: str = "logistic_hazard",
        n_anchors: int = 20,
        anchors: str | ArrayLike = "quantile",
        module_params: dict[str, Any] | None = None,
        learning_rate: float = 0.003,
        batch_size: int = 128,
        max_epochs: int = 300,
        patience: int = 10,
        validation_fraction: float | None = 0.2,
        net_params: dict[str, Any] | None = None,
        device: str = "cpu",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.module = module
        self.loss = loss
        self.n_anchors = n_anchors
        self.anchors = anchors
        self.module_params = module_params
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.net_params = net_params
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Place the anchors, build the network and train it.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Numbers, in any shape that the network takes.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events, with any causes, entry times and subjects; see `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights. Whole numbers are counts: a weight of 2 is the row given twice. If any
            is fractional they are sampling weights, whose sum does not matter.

        Returns
        -------
        self
            The fitted model.
        """
        self._forget_fit()
        self._check_arguments()
        import_extra("skorch", "skorch")
        from skinterp.adapters import _skorch

        _skorch.check_factory(self.module)
        cohort = self._flat_cohort(X, y, sample_weight).with_unit_weights()
        hazard, ends = self._discretise(cohort)
        options = dict(self.net_params or {})
        criterion = _skorch.ShiftedLoss(hazard, ends, self.loss, options)
        if self.module is None:
            self._scaling = column_scaling(cohort.X, cohort.weight)
            inputs = training_inputs(cohort.X, *self._scaling)
            build = partial(_skorch.perceptron, inputs.shape[1])
        else:
            inputs = _as_single(cohort.X).reshape(-1, *self.input_shape_)
            build = partial(self.module, **self.module_params or {})

        pieces = heavy_row_pieces(cohort.weight)
        rows = np.repeat(np.arange(len(cohort)), pieces)
        outcome = hazard.outcome[rows]
        target = criterion.encode(outcome, (cohort.weight / pieces)[rows])
        rng = np.random.default_rng(check_seed(self.random_state).randint(2**31 - 1))
        event = (outcome.event if outcome.cause is None else outcome.cause).astype(np.float64)
        (train,), (held,) = split_units(event, outcome.units(), self.validation_fraction, 1, rng)
        data = (
            _skorch.RowDataset(inputs, rows, target, train),
            _skorch.RowDataset(inputs, rows, target, held),
        )
        seed = int(rng.integers(2**31 - 1))
        module, self.history_ = _skorch.train(
            build, criterion, *data, self._net_options() | options, self.patience, seed
        )

        self.module_ = None if self.module is None else module
        if self.module is None:
            self._layers = _skorch.as_arrays(module)
        self.loss_, self.method_ = self.loss, make_loss(self.loss).method
        self.offset_, self.unique_times_ = criterion.offset, ends
        return self

    def _net_options(self) -> dict[str, Any]:
        return {
            "lr": float(self.learning_rate),
            "batch_size": int(self.batch_size),
            "max_epochs": self.max_epochs,
            "device": self.device,
            "verbose": int(self.verbose),
        }

    def _check_arguments(self) -> None:
        make_loss(self.loss)
        self._check_anchor_count()
        check_schedule(self.learning_rate, self.max_epochs, self.patience, self.validation_fraction)
        check_number("batch_size", self.batch_size, low=1, integer=True)
        if self.module is None and self.module_params:
            raise ValueError("module_params are arguments of module, which is None.")

    def _flat_cohort(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Cohort:
        """Check what ``fit`` was given, and return it with each row as a vector."""
        if (array := _as_array(X)) is None:
            cohort = self._validate_cohort(X, y, sample_weight)
            self.input_shape_ = cohort.X.shape[1:]
            return cohort
        array = validate_data(self, array, allow_nd=True, dtype=np.float32)
        self.input_shape_ = array.shape[1:]
        outcome, weight = self._validate_outcome(y, sample_weight, array)
        return merge_rows(array.reshape(len(array), -1), outcome, weight)

    def _curves(self, X: Any) -> SurvivalCurves:
        check_is_fitted(self)
        if (rows := _as_array(X)) is None and len(self.input_shape_) == 1:
            rows = self._validate_rows(X)
        elif (shape := np.shape(X)[1:]) != tuple(self.input_shape_):
            raise DataError(
                f"Each row of X must have the shape {tuple(self.input_shape_)}, as in fit; "
                f"got {shape}. One row on its own is X[i : i + 1]."
            )
        else:
            rows = validate_data(self, rows, reset=False, allow_nd=True, dtype=np.float32)
        if self.module_ is None:
            flat = standardise(rows.reshape(len(rows), -1).astype(np.float64), *self._scaling)
            outputs = Weights(*self._layers, None).outputs(flat)[0]
        else:
            from skinterp.adapters._skorch import predict_outputs

            outputs = predict_outputs(self.module_, _as_single(rows), self.batch_size, self.device)
        read = partial(_survival, self.loss_, self._observed_causes)
        return self._computed_curves(read, outputs + self.offset_)


def _as_array(X: Any) -> Any:
    """Return `X` as an array if it has more than two axes, and None if it may be a table."""
    if is_frame(X) or sparse.issparse(X):
        return None
    array = np.asarray(X)
    return array if array.ndim > 2 else None


def _as_single(X: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        single = np.ascontiguousarray(X, dtype=np.float32)
    if not np.isfinite(single).all():
        raise DataError("X holds numbers that are too large for float32. Scale it first.")
    return single


def _survival(loss: str, observed_causes: tuple[bool, ...], outputs: Floats) -> Source:
    model = with_causes(make_loss(loss), sum(observed_causes))
    return with_all_causes(*output_curves(model, outputs), observed_causes)
