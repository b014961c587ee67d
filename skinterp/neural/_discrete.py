"""Networks that predict survival at a fixed set of times."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats, check_number
from skinterp.curves import Average, Source, SurvivalCurves
from skinterp.neural._cause_losses import Causes, output_curves, with_causes
from skinterp.neural._discrete_time import MAX_ANCHORS, DiscreteTimeModel, with_all_causes
from skinterp.neural._ensemble import NeuralSurvivalEstimator
from skinterp.neural._labels import Labels, interval_labels, observed_intervals
from skinterp.neural._losses import DiscreteLoss, make_loss
from skinterp.neural._splits import heavy_row_pieces
from skinterp.neural._time_axis import SMALLEST_HAZARD, cosine_basis
from skinterp.neural._weights import Weights, row_by_row


class NeuralDiscreteSurvival(NeuralSurvivalEstimator, DiscreteTimeModel):
    """An ensemble of networks that predict survival at a set of anchor times.

    Each member gives one number per interval between anchors,
    ``z = offset_ + network(x) @ basis_``. The offset is the Kaplan-Meier curve and the basis is
    smooth in time, so the size of the network does not depend on the number of anchors.
    `loss` says how ``z`` becomes a curve. Hazards need not be proportional.

    With competing causes, one network gives a number per cause and interval, and starts at the
    Aalen-Johansen curves. Their log-sum-exp is ``z``, and their softmax shares out each
    interval's events. A cause without events has an incidence of 0.

    Parameters
    ----------
    loss : {"logistic_hazard", "mtlr", "deephit", "pc_hazard"}, default="logistic_hazard"
        - ``"logistic_hazard"``: ``S_k = prod(1 - sigmoid(z_j) for j <= k)``.
        - ``"pc_hazard"``: ``S_k = exp(-sum(softplus(z_j) for j <= k))``, with a constant
          hazard inside each interval.
        - ``"deephit"``: the chances of failing in each interval, or later, are
          ``softmax(z_1, ..., z_K, 0)``. A ranking term is added to the likelihood.
        - ``"mtlr"``: the same softmax of the sums ``z_k + ... + z_K``.
    n_anchors : int, default=20
        Number of anchors, at most 10,000. Fewer remain where there are few distinct times.
    anchors : {"quantile", "uniform"} or array-like, default="quantile"
        Quantiles of the event times, even steps up to the longest time, or the times
        themselves, in which case `n_anchors` is not read.
    time_basis : int or None, default=5
        Number of cosines along which the effect of the columns may change over time. None
        gives every interval a free output, which overfits when there are many.
    ranking_weight : float, default=0.02
        Weight of DeepHit's ranking term beside the likelihood, whose weight is 1. Large
        values give up calibration.
    ranking_sigma : float, default=0.1
        Scale of that term, at least 0.02: a pair costs ``exp((F_j - F_i) / sigma)``, where
        ``F = 1 - S`` is read at the event of ``i``, which ``j`` outlives.
    hidden_layer_sizes : tuple of int, default=(32, 32)
        Units in each ReLU layer; ``()`` gives a linear model.
    dropout : float, default=0.1
        Share of the hidden units left out of each training step.
    linear_path : bool, default=True
        Add a linear function of the columns to the output of the hidden layers.
    alpha : float, default=4.0
        L2 penalty: ``alpha / 2`` times the squared weights is added to the loss summed over
        the subjects, so it fades as the cohort grows.
    n_estimators : int, default=10
        Members of the ensemble. Their curves are averaged.
    init : {"null", "random"}, default="null"
        Start at the Kaplan-Meier curve, or with a random last layer and no offset.
    learning_rate : float, default=0.01
        Step size of Adam. A layer with ``d > 64`` inputs takes ``64 / d`` of it.
    batch_size : int or "auto", default="auto"
        Most rows per step. ``"auto"`` is an eighth of them, between 128 and 1,024.
    max_epochs : int, default=300
        Most passes over the training rows.
    patience : int, default=10
        A member stops after this many epochs without a better validation loss, and goes back
        to its best weights.
    validation_fraction : float or None, default=0.2
        Share of the rows that each member holds out, stratified by cause and time; a
        subject's rows stay together. None trains on all rows for `max_epochs`.
    device : str, default="cpu"
        Where to train: ``"cpu"``, ``"cuda"`` or ``"cuda:<index>"``. Prediction needs no GPU.
    random_state : int, RandomState or None, default=None
        Seeds the weights, splits, batches and dropout.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    anchors_ : ndarray of shape (n_anchors,)
        The positive anchor times.
    unique_times_ : ndarray of shape (n_intervals,)
        The same, after time 0 if there were events at it.
    end_ : float
        Where the curves end: the end of follow-up, or the last anchor if events came after it.
    causes_ : tuple of str
        The causes of ``y``; empty for one kind of event.
    loss_ : str
        The loss that was trained.
    method_ : str
        How the anchors are joined: ``"linear"``, or ``"pwe"`` for ``"pc_hazard"``.
    offset_ : ndarray of shape (n_intervals,)
        The outputs at which training started; with causes, one such run per cause with events.
    basis_ : ndarray of shape (time_basis, n_intervals) or None
        The time basis; with causes, both axes grow as `offset_` does, and the softmax losses
        have one more row per cause.
    history_ : dict of ndarray of shape (n_epochs, n_estimators)
        ``"train_loss"`` and, with early stopping, ``"validation_loss"``: the mean loss per
        subject without the penalty, NaN once a member has stopped.
    best_epoch_ : ndarray of shape (n_estimators,)
        The number of epochs behind each member's weights; 0 if training never helped it.
    n_epochs_ : int
        Epochs until the last member stopped.
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, with the member as the first axis.
    linear_coefs_ : ndarray of shape (n_estimators, n_features, n_outputs) or None
        The linear path.
    mean_, scale_ : ndarray of shape (n_features,)
        The standardisation of the columns.
    n_features_in_ : int
        Number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    See Also
    --------
    InterpolatedSurvival : Chooses how the curve runs between the anchors.

    Examples
    --------
    >>> import numpy as np
    >>> from skinterp import NeuralDiscreteSurvival, make_target
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 2))
    >>> time = rng.exponential(np.exp(-X[:, 0]))
    >>> y = make_target(np.minimum(time, 3), time < 3)
    >>> model = NeuralDiscreteSurvival(random_state=0).fit(X, y)
    >>> curves = model.predict_survival_function([[-1, 0], [1, 0]])
    >>> curves([1.0]).ravel() > 0.5
    array([ True, False])
    >>> curves.spread([0.5, 1.0, 2.0]).shape
    (2, 3)
    """

    def __init__(
        self,
        loss: str = "logistic_hazard",
        *,
        n_anchors: int = 20,
        anchors: str | ArrayLike = "quantile",
        time_basis: int | None = 5,
        ranking_weight: float = 0.02,
        ranking_sigma: float = 0.1,
        hidden_layer_sizes: tuple[int, ...] = (32, 32),
        dropout: float = 0.1,
        linear_path: bool = True,
        alpha: float = 4.0,
        n_estimators: int = 10,
        init: str = "null",
        learning_rate: float = 0.01,
        batch_size: int | str = "auto",
        max_epochs: int = 300,
        patience: int = 10,
        validation_fraction: float | None = 0.2,
        device: str = "cpu",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.n_anchors = n_anchors
        self.anchors = anchors
        self.time_basis = time_basis
        self.ranking_weight = ranking_weight
        self.ranking_sigma = ranking_sigma
        self.hidden_layer_sizes = hidden_layer_sizes
        self.dropout = dropout
        self.linear_path = linear_path
        self.alpha = alpha
        self.n_estimators = n_estimators
        self.init = init
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the anchors and train the ensemble.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numeric columns, on any scale.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events, with causes, entry times and subjects if there are any; see
            `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights. Whole numbers are counts: a weight of 2 is the row given twice. If any
            is fractional they are sampling weights, whose sum does not matter.

        Returns
        -------
        self
            The fitted model.
        """
        self._forget_fit()
        loss = make_loss(self.loss, self.ranking_weight, self.ranking_sigma)
        self._check_arguments()
        cohort = self._validate_cohort(X, y, sample_weight).with_unit_weights()
        null, ends = self._discretise(cohort)
        labels = interval_labels(null, ends, by_mass=loss.by_mass)
        model, hazard = with_causes(loss, len(null.outcome.causes)), null.chances_to(ends)
        offset = model.outputs_for(hazard) if self.init == "null" else _blank(model, hazard, labels)
        basis = None
        if self.time_basis is not None:
            events = np.bincount(labels.interval, labels.weight * labels.event, len(ends))
            basis = model.directions(cosine_basis(events, self.time_basis), hazard)

        from skinterp.neural._wide import choose_head

        n_outputs = len(offset) if basis is None else len(basis)
        pieces = heavy_row_pieces(cohort.weight)
        head = partial(choose_head, model, offset, basis, labels)
        self._train(cohort, labels, pieces, n_outputs, head)
        self.loss_, self.offset_, self.basis_ = self.loss, offset, basis
        self.method_, self.unique_times_ = loss.method, ends
        return self

    def _upgrade(self, state: dict[str, Any]) -> dict[str, Any]:
        if "loss_" in state:
            state.setdefault("method_", "pwe" if state["loss_"] == "pc_hazard" else "step_fwd")
            state.setdefault("end_", np.inf)
        return state

    def _check_arguments(self) -> None:
        self._check_anchor_count()
        if self.time_basis is not None:
            name = "time_basis, unless None,"
            check_number(name, self.time_basis, low=1, high=MAX_ANCHORS, integer=True)
        self._check_training_arguments()

    def _batch_sizes(self, n_rows: int) -> tuple[int, int]:
        return int(np.clip(-(-n_rows // 8), 128, 1024)), 1024

    def _curves(self, X: Any) -> SurvivalCurves:
        rows = self._standardised_rows(X)
        network = self._weights(), make_loss(self.loss_), self.offset_, self.basis_
        members = partial(_member_curves, *network, observed_causes=self._observed_causes)
        return self._computed_curves(members, rows, len(self.best_epoch_))


def _blank(model: DiscreteLoss | Causes, hazard: Floats, labels: Labels) -> Floats:
    """Return the offset of a random start: 0, unless entry leaves an interval without rows.

    Nothing would correct a random hazard there, so it starts at none.
    """
    n_intervals = hazard.shape[-1]
    if labels.entry is None or (seen := observed_intervals(labels, n_intervals)).all():
        return np.zeros(hazard.size)
    even = np.where(seen, 1 / (hazard.size + 1), SMALLEST_HAZARD)
    return model.outputs_for(np.broadcast_to(even, hazard.shape))


def _member_curves(
    weights: Weights,
    loss: DiscreteLoss,
    offset: Floats,
    basis: Floats | None,
    rows: Floats,
    observed_causes: tuple[bool, ...] = (),
) -> Source:
    outputs = weights.outputs(rows)
    outputs = (outputs if basis is None else row_by_row(outputs, basis)) + offset
    model = with_causes(loss, sum(observed_causes))
    return Average(
        [with_all_causes(*output_curves(model, each), observed_causes) for each in outputs]
    )
