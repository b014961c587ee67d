"""A proportional-hazards model whose log risk is a network."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skinterp._cox import TIES, log_baseline_hazard, require_baseline, resolve_ties
from skinterp._nesting import SurvivalTags
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Floats, check_choice
from skinterp.curves import Average, ProportionalHazards, SurvivalCurves, thin_risk_sets
from skinterp.neural._ensemble import NeuralSurvivalEstimator
from skinterp.neural._splits import heavy_row_pieces
from skinterp.neural._weights import standardise

_LARGEST_AUTOMATIC_BATCH = 8192


class DeepSurv(NeuralSurvivalEstimator):
    """An ensemble of proportional-hazards networks (Katzman et al. 2018).

    Each member predicts ``S(t | x) = exp(-H0(t) exp(network(x)))``. The network minimises
    minus Cox's log partial likelihood, and ``H0`` is then estimated from all training rows.
    As a Cox-type model, it can go inside `StratifiedSurvival` and `FineGray`.

    Parameters
    ----------
    ties : {"auto", "breslow", "efron"}, default="auto"
        The rule for events at the same time, in the loss and in the baseline hazard, as in
        `RidgeCox`. ``"auto"`` is Efron's, with a whole-number weight counted as that many rows.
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
        Start with the same risk for everyone, or with a random last layer.
    learning_rate : float, default=0.01
        Step size of Adam. A layer with ``d > 64`` inputs takes ``64 / d`` of it.
    batch_size : int or "auto", default="auto"
        Most rows per step; they are each other's risk sets. ``"auto"`` takes all rows, up to
        8,192.
    max_epochs : int, default=300
        Most passes over the training rows.
    patience : int, default=10
        A member stops after this many epochs without a better validation loss, and goes back
        to its best weights.
    validation_fraction : float or None, default=0.2
        Share of the rows that each member holds out, stratified by event and time; a
        subject's rows stay together. None trains on all rows for `max_epochs`.
    device : str, default="cpu"
        Where to train: ``"cpu"``, ``"cuda"`` or ``"cuda:<index>"``. Prediction needs no GPU.
    random_state : int, RandomState or None, default=None
        Seeds the weights, splits, batches and dropout.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    unique_times_ : ndarray of shape (n_times,)
        The distinct training times.
    log_baseline_hazards_ : ndarray of shape (n_estimators, n_times)
        Each member's ``log H0`` at those times.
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

    Examples
    --------
    >>> import numpy as np
    >>> from skinterp import DeepSurv, make_target
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 2))
    >>> time = rng.exponential(np.exp(-X[:, 0]))
    >>> y = make_target(np.minimum(time, 3), time < 3)
    >>> model = DeepSurv(random_state=0).fit(X, y)
    >>> model.predict([[-1, 0], [1, 0]]) > 0
    array([False,  True])
    """

    _survival_tags = SurvivalTags({"entry", "subject", "stratum", "competing"}, cox_type=True)

    def __init__(
        self,
        *,
        ties: str = "auto",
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
        self.ties = ties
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
        """Train the ensemble, then estimate each member's baseline hazard from all rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numeric columns, on any scale.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events, with entry times and subjects if there are any; see `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights. Whole numbers are counts: a weight of 2 is the row given twice. If any
            is fractional they are sampling weights, whose sum does not matter.

        Returns
        -------
        self
            The fitted model.
        """
        self._forget_fit()
        check_choice("ties", self.ties, TIES)
        self._check_training_arguments()
        if self.batch_size == 1:
            raise ValueError(
                "batch_size must be at least 2 for DeepSurv, whose loss compares the rows of a "
                "batch with each other; got 1."
            )
        cohort = self._validate_cohort(X, y, sample_weight).with_unit_weights()

        from skinterp.neural._cox_loss import CoxLoss, slot_labels

        ties, pieces = resolve_ties(self.ties, cohort.has_counts), heavy_row_pieces(cohort.weight)
        count = {"auto": cohort.weight / pieces, "efron": cohort.count / pieces, "breslow": None}
        labels = slot_labels(cohort.outcome, cohort.weight, count[ties])
        order = None if cohort.outcome.stratum is None else np.argsort(labels.stop, kind="stable")
        self._train(cohort, labels, pieces, 1, lambda _: CoxLoss(), order)
        log_risks = self._centre(cohort)
        baselines = [log_baseline_hazard(cohort, log_risk, ties) for log_risk in log_risks]
        self.log_baseline_hazards_ = np.stack([log_hazard for _, log_hazard in baselines])
        self._gaps = thin_risk_sets(cohort.outcome, cohort.weight)
        self.unique_times_ = baselines[0][0]
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the log risk, averaged over the members and centred on the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher means an earlier event.
        """
        log_risks = self._log_risks(X)
        # Member by member, so that a row is summed alike on its own and in a batch.
        return sum(log_risks[1:], log_risks[0]) / len(log_risks)

    def _centre(self, cohort: Cohort) -> Floats:
        """Give each member a mean of 0 over the cohort, and return its log risks there."""
        rows = standardise(cohort.X, self.mean_, self.scale_)
        log_risks = self._weights().outputs(rows)[..., 0]
        centre = np.average(log_risks, axis=1, weights=cohort.weight)
        self.intercepts_[-1] -= centre[:, None, None]
        return log_risks - centre[:, None]

    def _batch_sizes(self, n_rows: int) -> tuple[int, int]:
        return _LARGEST_AUTOMATIC_BATCH, _LARGEST_AUTOMATIC_BATCH

    def _log_risks(self, X: Any) -> Floats:
        rows = self._standardised_rows(X)
        return self._weights().outputs(rows)[..., 0]

    def _curves(self, X: Any) -> SurvivalCurves:
        log_risks = self._log_risks(X)
        require_baseline(self.log_baseline_hazards_)
        members = list(map(ProportionalHazards, self.log_baseline_hazards_, log_risks))
        return SurvivalCurves._from_source(self.unique_times_, Average(members), gaps=self._gaps)
