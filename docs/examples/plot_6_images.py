"""
Predict survival from images
============================

`skinterp.TorchSurvival` trains any torch network. Here the images are scikit-learn's digits, and
the times are simulated: the higher the digit, the earlier the event. The network sees the pixels
and the censored times, never the digit. It needs the ``skorch`` extra.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from torch import nn

from skinterp import TorchSurvival, make_target

digits, rng = load_digits(), np.random.default_rng(0)
images = digits.images[:, None] / 16  # rows x channels x height x width, from 0 to 1
rate = 0.2 * np.exp((digits.target - 4.5) / 3)
event_time, censoring = rng.exponential(1 / rate), rng.uniform(0, 20, len(rate))
y = make_target(np.minimum(event_time, censoring), event_time <= censoring)


def network(n_outputs):
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(144, 32), nn.ReLU(), nn.Linear(32, n_outputs)),
    )


is_new = np.arange(len(y)) % 4 == 0
model = TorchSurvival(network, n_anchors=10, random_state=0).fit(images[~is_new], y[~is_new])
print(f"Concordance on new images: {model.score(images[is_new], y[is_new]):.2f}")

times = np.linspace(0, 10, 101)
survival = model.predict_survival_function(images[is_new], times=times)
figure, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
for ax, digit in zip(axes, (0, 4, 9), strict=True):
    own = survival[digits.target[is_new] == digit]
    ax.plot(times, own.T, color="C0", alpha=0.2)
    ax.plot(times, np.exp(-rate[digits.target == digit][0] * times), "k--", label="Truth")
    ax.set(title=f"New images of a {digit}", xlabel="Time", ylim=(0, 1))
axes[0].set(ylabel="Survival")
axes[0].legend(frameon=False)
