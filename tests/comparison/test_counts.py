"""Tables of counts, against the patients that they count and against sampled patients."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.sparse import csr_array
from sklearn.model_selection import KFold

from skinterp import RidgeCox, compare, make_target, validate
from skinterp.exceptions import DataError
from skinterp.model_selection import cross_val_predict_survival

COX = {"Cox": RidgeCox(1)}


def patients(seed, n_rows=1500, *, yearly=True):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(0, [2, 3, 3], (n_rows, 3)), columns=["arm", "stage", "site"])
    time = rng.exponential(8 * np.exp(0.4 * table.arm - 0.5 * table.stage))
    end = rng.uniform(1, 8 - 2 * table.stage)  # dropout depends on the risk
    seen = np.minimum(time, end)
    return table.assign(time=np.ceil(seen) if yearly else seen, event=time < end)


def parts(table):
    return table[["arm", "stage", "site"]], make_target(table.time, table.event)


def counted(table):
    cells = table.value_counts().reset_index()
    return *parts(cells), cells["count"].to_numpy().copy()


@pytest.fixture(scope="module")
def model():
    return RidgeCox(1).fit(*parts(patients(1, yearly=False)))


@pytest.mark.parametrize("given", ["estimator", "risks", "groups"])
def test_validate_scores_the_patients_that_a_table_counts(model, given):
    X, y, counts = counted(patients(0))
    counts[5] = 0
    rows = np.repeat(np.arange(len(y)), counts)
    risk = 1 - model.predict_survival_function(X, times=[3])[:, 0]

    def run(rows, **weights):
        groups = X.site.iloc[rows] if given == "groups" else None
        models = risk[rows] if given == "risks" else model
        return validate(models, X.iloc[rows], y[rows], horizon=3, groups=groups, **weights)

    table, listed = run(slice(None), sample_weight=counts), run(rows)
    assert table.censoring == listed.censoring == "conditional"
    for part in ("intervals", "at_horizon", "horizon_contrasts"):
        assert_frame_equal(getattr(table, part), getattr(listed, part))
    assert_frame_equal(table.by(X.site), listed.by(X.site.iloc[rows]))
    assert repr(table) == repr(listed)
    assert_allclose(table.horizon_risks["Model"], risk)
    assert {len(one) for one in (table.folds, table.y, *table.predictions.values())} == {len(y)}


@pytest.mark.parametrize("cv", [5, KFold(3), [(np.arange(60), np.arange(60, 120))]])
def test_folds_never_hold_out_whole_cells(cv):
    X, y, counts = counted(patients(0))
    with pytest.raises(DataError, match=r"may count 1,500 patients. compare gives.*np\.repeat"):
        compare(COX, X, y, cv=cv, sample_weight=counts)
    with pytest.raises(DataError, match="may count 1,500 patients"):
        cross_val_predict_survival(COX["Cox"], csr_array(X), y, cv=cv, sample_weight=counts)


def test_a_group_is_held_out_whole_however_it_is_listed():
    X, y, counts = counted(patients(0))
    rows = np.repeat(np.arange(len(y)), counts)
    options = {"times": [2], "cv": 3}
    table = cross_val_predict_survival(
        COX["Cox"], X, y, groups=X.site, sample_weight=counts, **options
    )
    listed = cross_val_predict_survival(
        COX["Cox"], X.iloc[rows], y[rows], groups=X.site.iloc[rows], **options
    )
    assert_allclose(table[rows], listed)


@pytest.mark.parametrize("yearly", [True, False])
@pytest.mark.parametrize("by", ["event", "arm"])
def test_sampled_patients_with_coarse_features_are_not_taken_for_counts(model, yearly, by):
    table = patients(0, 300, yearly=yearly)
    weight = np.where(table[by], 1, 25)
    with pytest.raises(DataError, match=r"does not show.*sample_weight / sample_weight.mean"):
        validate(model, *parts(table), horizon=3, sample_weight=weight)
    result = validate(model, *parts(table), horizon=3, sample_weight=weight / weight.mean())
    assert result.study["n_subjects"] == 300


def test_whole_sampling_weights_leave_distinct_patients_one_unit_each(model):
    X, y = parts(table := patients(0, 300, yearly=False))
    X, weight = X + np.random.default_rng(0).normal(0, 0.1, X.shape), np.where(table.event, 1, 25)
    whole, scaled = (
        validate(model, X, y, horizon=3, sample_weight=one).intervals
        for one in (weight, weight / weight.mean())
    )
    assert_frame_equal(whole, scaled)
    result = compare(COX, X, y, horizon=3, sample_weight=weight, baselines=False, random_state=0)
    assert result.study["n_subjects"] == 300


def test_millions_of_patients_are_refused_with_a_line_that_draws_fewer(model):
    X, y, counts = counted(patients(0))
    line = r"binomial\(sample_weight, 0.03\)"
    with pytest.raises(DataError, match=f"counts 15,000,000 patients.*{line}"):
        validate(model, X, y, horizon=3, sample_weight=10_000 * counts)
    with pytest.raises(DataError, match=line):
        compare(COX, X, y, sample_weight=10_000 * counts)
