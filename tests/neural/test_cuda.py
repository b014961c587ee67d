"""Training on a GPU. Every test skips where there is none."""

import pickle
from functools import partial

import joblib
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from skinterp import DeepSurv, NeuralDiscreteSurvival, TorchSurvival, make_target
from skinterp.neural._losses import LOSSES, DeepHit
from tests.neural import _oracles as oracles

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

MODELS = {loss: partial(NeuralDiscreteSurvival, loss, random_state=0) for loss in LOSSES}
MODELS |= {ties: partial(DeepSurv, ties=ties, random_state=0) for ties in ("breslow", "auto")}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
X, Y = oracles.cohort(600)
Y["time"] = np.ceil(Y["time"] * 20)
WEIGHT = np.random.default_rng(0).uniform(0.5, 2, len(X))


def values(model):
    return model.predict_survival_function(X, return_array=True)


@pytest.mark.parametrize("loss", [*(make() for make in LOSSES.values()), DeepHit(1.0, 0.1)])
def test_discrete_losses_match_the_cpu(loss):
    data = (loss, X, Y["time"], Y["event"], WEIGHT, np.array([2.5, 10, 30]))
    on_gpu, on_cpu = oracles.discrete_loss(*data, "cuda"), oracles.discrete_loss(*data)
    for found, expected in zip(on_gpu, on_cpu, strict=True):
        assert_allclose(found, expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("ties", ["breslow", "efron", "auto"])
def test_partial_likelihood_matches_the_cpu(ties):
    data = (ties, X[:, 0], Y["time"], Y["event"], WEIGHT)
    for found, expected in zip(
        oracles.cox_loss(*data, "cuda"), oracles.cox_loss(*data), strict=True
    ):
        assert_allclose(found, expected, rtol=1e-8, atol=1e-8)


@each_model
def test_a_few_epochs_follow_the_cpu(make):
    # Both devices get the same random draws, so only rounding separates them.
    short = partial(make, max_epochs=3, batch_size=128, validation_fraction=None)
    torch.cuda.reset_peak_memory_stats()
    idle = torch.cuda.max_memory_allocated()
    on_gpu = short(device="cuda").fit(X, Y, sample_weight=WEIGHT)
    assert torch.cuda.max_memory_allocated() > idle
    on_cpu = short().fit(X, Y, sample_weight=WEIGHT)
    assert_allclose(on_gpu.history_["train_loss"], on_cpu.history_["train_loss"], rtol=1e-3)
    assert np.abs(values(on_gpu) - values(on_cpu)).mean() < 1e-3


@each_model
def test_a_whole_fit_is_as_good_as_on_the_cpu_and_leaves_the_generator_alone(make):
    state = torch.cuda.get_rng_state()
    on_gpu, on_cpu = make(device="cuda:0").fit(X, Y), make().fit(X, Y)
    assert torch.equal(torch.cuda.get_rng_state(), state)
    assert on_gpu.n_epochs_ < on_gpu.max_epochs
    assert np.abs(values(on_gpu) - values(on_cpu)).mean() < 0.01


@pytest.mark.parametrize("loss", LOSSES)
def test_replayed_steps_follow_the_cpu_with_causes_and_entry_while_members_leave(loss):
    cause = Y["event"] * (1 + np.arange(len(Y)) % 2)
    y = make_target(Y["time"], cause, causes=[1, 2], entry=Y["time"] // 4 * (X[:, 2] > 1))
    make = partial(NeuralDiscreteSurvival, loss, max_epochs=8, patience=1, random_state=0)
    on_gpu, on_cpu = make(device="cuda").fit(X, y), make().fit(X, y)
    assert np.isnan(on_cpu.history_["train_loss"]).any()
    for name, losses in on_cpu.history_.items():
        assert_allclose(on_gpu.history_[name], losses, rtol=1e-3)


def test_fits_in_threads_and_one_after_another_leave_no_memory_behind():
    def fit(_):
        return values(MODELS["mtlr"](device="cuda", max_epochs=5).fit(X, Y))

    expected = fit(0)
    for found in joblib.Parallel(3, prefer="threads")(map(joblib.delayed(fit), range(6))):
        assert_allclose(found, expected, atol=1e-3)
    before = torch.cuda.memory_reserved()
    list(map(fit, range(20)))
    assert torch.cuda.memory_reserved() - before < 100e6


def convolution(n_outputs):
    return torch.nn.Sequential(
        torch.nn.Conv1d(1, 4, 3), torch.nn.Flatten(), torch.nn.Linear(4, n_outputs)
    )


@pytest.mark.parametrize(("module", "rows"), [(None, X), (convolution, X[:, None])])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_network_of_ones_own_trains_and_predicts_there(module, rows, loss):
    pytest.importorskip("skorch")
    state = torch.cuda.get_rng_state()
    model = TorchSurvival(module, loss=loss, learning_rate=0.02, max_epochs=10, random_state=0)
    torch.cuda.reset_peak_memory_stats()
    idle = torch.cuda.max_memory_allocated()
    risk = model.set_params(device="cuda").fit(rows, Y, WEIGHT).predict(rows)
    assert torch.cuda.max_memory_allocated() > idle
    assert torch.equal(torch.cuda.get_rng_state(), state)
    assert np.corrcoef(risk, X[:, 0])[0, 1] > 0.8
    assert_allclose(model.set_params(device="cpu").predict(rows), risk, atol=1e-3)


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="diverged"):
        NeuralDiscreteSurvival(device="cuda", learning_rate=1e20).fit(X, Y)


def test_a_model_trained_on_a_gpu_predicts_without_one(tmp_path, run_python, monkeypatch):
    models = [MODELS[name](device="cuda").fit(X, Y) for name in ("deephit", "auto")]
    (tmp_path / "models").write_bytes(pickle.dumps((models, X, list(map(values, models)))))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    run_python("""
        import pickle, torch
        assert not torch.cuda.is_available()
        models, X, expected = pickle.load(open("models", "rb"))
        for model, values in zip(models, expected):
            assert (model.predict_survival_function(X).values == values).all()
    """)
