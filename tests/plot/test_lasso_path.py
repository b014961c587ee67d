import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from skinterp import FineGray, LassoCox, RidgeCox, tabular_pipeline
from skinterp.plot import LassoPathDisplay
from skinterp.plot._canvas import as_svg

NAMES = [r"$\broken{$", "_hidden", "noise"]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: FineGray(tabular_pipeline(model)),
        lambda model: tabular_pipeline(FineGray(model)),
    ],
)
def test_lines_are_the_path_and_the_summed_gain_under_the_users_names(cohort, wrap):
    X, y = cohort
    model = wrap(LassoCox([500, 40, 12], cv=3)).fit(pd.DataFrame(X, columns=NAMES), y)
    display = LassoPathDisplay.from_estimator(model, ax=Figure().subplots(2), n_labels=2)
    assert [text.get_text() for text in display.ax_.get_legend().get_texts()] == NAMES[:2]
    drawn = next(line for line in display.ax_.lines if line.get_color() == "C0")
    assert_allclose(drawn.get_data(), [[500, 40, 12], display.coefficients[NAMES[0]]])
    assert drawn.get_ydata()[0] == 0 < drawn.get_ydata()[2]
    total, chosen = display.scores.sum(axis=1), display.score_ax_.lines[1]
    assert_allclose(display.score_ax_.lines[0].get_ydata(), total - total.iloc[0])
    assert chosen.get_xdata()[0] == total.idxmax()
    as_svg(display.figure_)
    counts = [label.get_text() for label in display.figure_.axes[-1].get_xticklabels()]
    assert counts == [str(n) for n in np.count_nonzero(display.coefficients, axis=1)]


def test_a_path_without_a_search_or_a_selection_has_one_panel(cohort):
    model = LassoCox([900, 800], cv=None).fit(*cohort)
    display = LassoPathDisplay.from_estimator(model, ax=Figure().subplots())
    assert (display.score_ax_, display.ax_.get_legend()) == (None, None)
    assert not np.any(display.coefficients)


@pytest.mark.parametrize(
    ("model", "message"), [(RidgeCox(1), "one fitted LassoCox"), (LassoCox(1), "two positive")]
)
def test_a_model_without_a_path_is_refused(cohort, model, message):
    with pytest.raises(ValueError, match=message):
        LassoPathDisplay.from_estimator(model.fit(*cohort))


def test_a_wrapper_of_a_fitted_model_shows_its_own_fit(cohort):
    X, y = cohort
    wrapper = FineGray(LassoCox([9, 3], cv=None).fit(X[:50], y[:50])).fit(X, y)
    display = LassoPathDisplay.from_estimator(wrapper, ax=Figure().subplots())
    assert_allclose(display.coefficients.T, wrapper.estimator_.coef_path_)
