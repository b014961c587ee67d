"""From a raw frame to a comparison, a file and a colleague's process."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sksurv.datasets import load_flchain

from skinterp import (
    InterpolatedSurvival,
    LifelinesSurvival,
    NeuralDiscreteSurvival,
    compare,
    make_target,
    save,
    tabular_pipeline,
)


def flchain():
    X, y = load_flchain()
    return X.drop(columns="chapter"), y


def lung():
    table = pytest.importorskip("lifelines.datasets").load_lung()
    return table.drop(columns=["time", "status"]), make_target(table["time"], table["status"])


def support2():
    table = pytest.importorskip("SurvSet.data").SurvLoader().load_dataset("support2")["df"]
    return table.drop(columns=["pid", "time", "event"]), make_target(table["time"], table["event"])


# Real tables have outliers, and support2 has a column recorded after the start of follow-up.
@pytest.mark.filterwarnings("ignore::skinterp.exceptions.DataQualityWarning")
@pytest.mark.filterwarnings("ignore:.*fac_sfdm2:skinterp.exceptions.LeakageWarning")
@pytest.mark.filterwarnings("ignore:numpy.core.numeric:DeprecationWarning")  # SurvSet's pickles
@pytest.mark.parametrize("load_cohort", [flchain, lung, support2])
def test_frame_to_comparison_to_file_to_new_process(load_cohort, tmp_path, run_python):
    X, y = load_cohort()
    assert X.isna().any(axis=None)
    network = NeuralDiscreteSurvival(n_estimators=3, patience=2)
    model = InterpolatedSurvival(tabular_pipeline(network), random_state=0)
    scores = compare({"network": model}, X, y, cv=3, random_state=0).scores
    assert len(scores) == 4
    assert scores.loc["network", "ipa"] > 0

    save(model.fit(X, y), tmp_path / "model.skops")
    assert model.estimator_[-1].n_epochs_ < network.max_epochs  # it stopped early
    X.to_pickle(tmp_path / "rows.pkl")
    run_python("""
        import numpy, pandas, skinterp
        model, X = skinterp.load("model.skops"), pandas.read_pickle("rows.pkl")
        numpy.savez("out", model.predict(X), model.predict_survival_function(X, times=[30, 700]))
    """)
    with np.load(tmp_path / "out.npz") as out:
        assert_array_equal(out["arr_0"], model.predict(X))
        assert_array_equal(out["arr_1"], model.predict_survival_function(X, times=[30, 700]))


def test_a_missing_extra_gives_the_command_that_installs_it(cohort, monkeypatch):
    monkeypatch.setitem(sys.modules, "lifelines", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[lifelines\]"'):
        LifelinesSurvival().fit(*cohort)
