import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from torch import nn

from skinterp import InterpolatedSurvival, KaplanMeier, TorchSurvival, compare, make_target, save
from skinterp.model_selection import cross_val_predict_survival

skorch = pytest.importorskip("skorch")

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(600, 1, 3, 3))
RATE = np.exp(IMAGES[:, 0, 1, 1])
TIME = RNG.exponential(1 / RATE)
Y = make_target(np.minimum(TIME, 2), TIME < 2)


def network(n_outputs, channels=2):
    return nn.Sequential(
        nn.Conv2d(1, channels, 3),
        nn.Flatten(),
        nn.BatchNorm1d(channels),
        nn.Linear(channels, n_outputs),
    )


def quick(**changes):
    arguments = {"n_anchors": 6, "learning_rate": 0.05, "max_epochs": 8, "random_state": 0}
    return TorchSurvival(**{"module": network} | arguments | changes)


@pytest.mark.parametrize("loss", ["logistic_hazard", "mtlr", "deephit", "pc_hazard"])
def test_a_convolution_recovers_the_truth(loss):
    model = quick(loss=loss, max_epochs=25).fit(IMAGES, Y)
    survival = model.predict_survival_function(IMAGES, times=0.5)[:, 0]
    assert np.abs(survival - np.exp(-RATE / 2)).mean() < 0.06
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(IMAGES), model.predict(IMAGES))


def test_training_stops_early_and_returns_to_its_best_epoch():
    model = quick(max_epochs=100, patience=2).fit(IMAGES, Y)
    losses = model.history_["validation_loss"]
    assert len(losses) == losses.argmin() + 3 < 100
    best = quick(max_epochs=losses.argmin() + 1).fit(IMAGES, Y)
    assert_array_equal(model.predict(IMAGES), best.predict(IMAGES))


def test_arguments_reach_the_module_and_skorch():
    callback = skorch.callbacks.LRScheduler("StepLR", step_size=1, gamma=0)
    options = {"module_params": {"channels": 5}, "validation_fraction": None, "batch_size": 599}
    frozen = quick(net_params={"callbacks": [callback]}, max_epochs=3, **options).fit(IMAGES, Y)
    once = quick(max_epochs=1, **options).fit(torch.tensor(IMAGES), Y)
    assert frozen.module_[0].out_channels == 5
    assert_array_equal(frozen.module_[0].weight.detach(), once.module_[0].weight.detach())


def test_a_search_over_method_and_anchors_and_a_comparison_take_images():
    grid = {"method": ["step_fwd", "linear"], "n_anchors": [1, 4]}
    search = GridSearchCV(InterpolatedSurvival(quick()), grid, cv=2, error_score="raise")
    assert search.fit(IMAGES, Y).best_params_ == {"method": "linear", "n_anchors": 4}
    assert len(cross_val_predict_survival(quick(), IMAGES, Y, cv=2)) == len(Y)
    scores = compare(
        {"images": quick(batch_size=32, max_epochs=15)}, IMAGES, Y, cv=2, random_state=0
    ).scores
    assert scores.loc["images", "concordance"] > 0.65


def test_training_starts_at_kaplan_meier():
    def silent(n_outputs):
        layer = nn.Linear(9, n_outputs, bias=False)
        nn.init.zeros_(layer.weight)
        return nn.Sequential(nn.Flatten(), layer)

    model = quick(module=silent, learning_rate=1e-12, max_epochs=1).fit(IMAGES, Y)
    rows = np.zeros((600, 1))
    expected = KaplanMeier().fit(rows, Y).predict_survival_function(rows, times=model.anchors_)
    assert_allclose(model.predict_survival_function(IMAGES).values, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"module": network(6)}, "not a network that is built"),
        ({"module": "cnn"}, "class or a function"),
        ({"module": lambda n_outputs: network(1)}, r"shape \(batch, 6\)"),
        ({"net_params": {"module__channels": 3}}, "module_params"),
        ({"learning_rate": 1e20}, "diverged"),
        ({"device": "tpu"}, "device"),
    ],
)
def test_refusals_in_fit(changes, message):
    with pytest.raises(ValueError, match=message):
        quick(**changes).fit(IMAGES, Y)


def test_other_shapes_are_refused_and_so_is_saving_code(tmp_path):
    model = quick(max_epochs=1).fit(IMAGES, Y)
    for rows in (IMAGES[0], IMAGES[:, :, :2], IMAGES.reshape(600, -1)):
        with pytest.raises(ValueError, match=r"shape \(1, 3, 3\)"):
            model.predict(rows)
    with pytest.raises((TypeError, ValueError), match="joblib"):
        save(model, tmp_path / "model")
