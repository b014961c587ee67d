import json
import pickle
import re
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal
from scipy.stats import loguniform
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GridSearchCV,
    GroupShuffleSplit,
    HalvingGridSearchCV,
    KFold,
    RandomizedSearchCV,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.metrics import as_concordance_index_ipcw_scorer
from sksurv.preprocessing import OneHotEncoder

from skinterp import (
    InterpolatedSurvival,
    KaplanMeier,
    LifelinesSurvival,
    RandomNonlinearProjection,
    RandomProjectionCox,
    RidgeCox,
    describe,
    load,
    predict_survival_function,
    save,
    tabular_pipeline,
)
from skinterp.exceptions import VersionMismatchWarning
from skinterp.metrics import make_survival_scorer
from skinterp.model_selection import SurvivalKFold
from tests._cohorts import simulate
from tests._estimators import OWN, each_of, needs_lifelines

ROWS, Y = simulate()
X = pd.DataFrame(ROWS, columns=["age", "dose", "size"])
own_model = each_of(OWN)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skops"


@pytest.fixture
def saved(path):
    save(tabular_pipeline(RidgeCox(1)).fit(X, Y), path)
    return path


def round_trip(model, path):
    save(model, path)
    loaded = load(path)
    assert type(loaded) is type(model)
    assert_array_equal(loaded.predict(X), model.predict(X))
    curves = [predict_survival_function(each, X).values for each in (loaded, model)]
    assert_array_equal(*curves)
    return loaded


def rewrite(path, member, change):
    with ZipFile(BytesIO(path.read_bytes())) as old, ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, change(old.read(name).decode()) if name == member else old.read(name)
            )


def test_each_estimator_comes_back_whole(own_model, path):
    loaded = round_trip(own_model.fit(X, Y), path)
    assert repr(loaded) == repr(own_model)
    assert vars(loaded).keys() == vars(own_model).keys()
    assert_array_equal(loaded.fit(X, Y).predict(X), own_model.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(
            InterpolatedSurvival(tabular_pipeline(RidgeCox(1))),
            [{"method": ["pwe"], "n_anchors": range(3, 5)}, {"estimator": [KaplanMeier()]}],
            cv=SurvivalKFold(2, shuffle=True, random_state=0),
        ),
        GridSearchCV(
            RidgeCox(),
            {"alpha": np.logspace(0, 1, 2)},
            scoring={
                name: make_survival_scorer(name) for name in ("concordance", "cumulative_auc")
            },
            refit="concordance",
            cv=KFold(2),
        ),
        RandomizedSearchCV(RidgeCox(), {"alpha": [1, 2]}, n_iter=1, cv=2),
        HalvingGridSearchCV(RidgeCox(), {"alpha": [1, 2]}, cv=2),
        as_concordance_index_ipcw_scorer(RidgeCox(1)),
        make_pipeline(RandomNonlinearProjection(4), RidgeCox([1, 2], cv=SurvivalKFold(2))),
        make_pipeline(
            make_column_transformer((PolynomialFeatures(), make_column_selector("age"))),
            RidgeCox(1),
        ),
        RandomProjectionCox(4, alpha=1, random_state=np.random.RandomState(0)),
        InterpolatedSurvival(FrozenEstimator(RidgeCox(1).fit(X, Y)), anchors=np.array([3.0, 9])),
        InterpolatedSurvival(CoxPHSurvivalAnalysis(), n_anchors=4),
        InterpolatedSurvival(CoxnetSurvivalAnalysis(alphas=[0.1], fit_baseline_model=True)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_compositions(model, path):
    loaded = round_trip(model.fit(X, Y), path)
    if hasattr(model, "best_estimator_"):
        assert repr(loaded.cv_results_["params"]) == repr(model.cv_results_["params"])
        assert loaded.score(X, Y) == model.score(X, Y)


def test_routing_requests(path):
    with config_context(enable_metadata_routing=True):
        model = InterpolatedSurvival(make_pipeline(StandardScaler(), RidgeCox(1)))
        loaded = round_trip(model.fit(X, Y, sample_weight=np.arange(len(Y))), path)
        assert loaded.estimator_[-1].get_metadata_routing().consumes("fit", ["sample_weight"])


@pytest.mark.parametrize("wrap", [lambda folder: folder, lambda f: joblib.Memory(f, verbose=0)])
def test_a_cache_is_saved_as_its_path(wrap, path, tmp_path):
    memory = wrap(tmp_path / "cache")
    model = InterpolatedSurvival(RidgeCox(1), memory=memory).fit(X, Y)
    assert round_trip(model, path).memory == str(tmp_path / "cache")
    assert model.memory is memory


def test_the_file_names_no_module_that_could_move(saved):
    schema = ZipFile(saved).read("schema.json").decode()
    assert set(re.findall(r'"__module__": "(skinterp[^"]*)"', schema)) == {"skinterp._stored"}


@pytest.mark.parametrize("splitter", [StratifiedKFold(2), TimeSeriesSplit(2), GroupShuffleSplit(2)])
def test_splitters(splitter, path):
    model = GridSearchCV(RidgeCox(), {"alpha": [1]}, cv=2).fit(X, Y).set_params(cv=splitter)
    assert repr(round_trip(model, path).cv) == repr(splitter)


def test_the_encoder_of_scikit_survival(gbsg2, path):
    table, y = gbsg2
    model = make_pipeline(OneHotEncoder(), RidgeCox(1)).fit(table, y)
    save(model, path)
    assert_array_equal(load(path).predict(table), model.predict(table))
    assert_array_equal(load(path).fit(table, y).predict(table), model.predict(table))


def test_a_link_stays_and_its_target_is_replaced(saved):
    link = saved.with_name("current")
    link.symlink_to(saved.name)
    save(KaplanMeier().fit(X, Y), link)
    assert link.is_symlink()
    assert isinstance(load(saved), KaplanMeier)


def test_describe_builds_no_model(saved):
    note = {"cohort": "Åland", "years": [2001, 2020]}
    save(load(saved), saved, description=note)
    rewrite(saved, "schema.json", lambda text: text.replace("skinterp._stored", "elsewhere"))
    about = describe(saved)
    assert about.pop("versions")["numpy"] == np.__version__
    assert list(about.pop("schema")) == list(X)
    assert about == {"format": 3, "description": note, "columns": list(X)}


@pytest.mark.parametrize("description", [{1: "one"}, {"rows": np.arange(2)}, Path("notes")])
def test_a_description_that_would_not_come_back(description, saved):
    with pytest.raises(ValueError, match="description must be"):
        save(load(saved), saved, description=description)


def test_a_failed_load_gives_both_versions(saved):
    rewrite(saved, "skinterp.json", lambda text: text.replace(np.__version__, "1.0"))
    rewrite(saved, "schema.json", lambda text: text.replace('"shape"', '"outline"'))
    with pytest.raises(ValueError, match=rf"cannot be opened.*numpy 1\.0 \(now {np.__version__}"):
        load(saved)


def test_serving_a_network_loads_neither_torch_nor_skops(path, run_python):
    model = tabular_pipeline(clone(OWN["logistic_hazard"])).fit(ROWS, Y)
    save(model, path)
    printed = run_python("""
        import sys, skinterp
        print(skinterp.load("model.skops").predict([[0, 1, 2]])[0])
        print(*{"torch", "skops", "matplotlib"} & set(sys.modules))
    """)
    assert float(printed) == pytest.approx(model.predict([[0, 1, 2]])[0])


def double(rows):
    return 2 * rows


@pytest.mark.parametrize(
    ("model", "culprit"),
    [
        pytest.param(LifelinesSurvival(), "lifelines CoxPHFitter", marks=needs_lifelines),
        (RandomizedSearchCV(RidgeCox(), {"alpha": loguniform(1, 9)}, n_iter=1), "scipy rv_"),
        (InterpolatedSurvival(RidgeCox(1), anchors=pd.Series([3, 9])), "pandas Series"),
        (InterpolatedSurvival(RandomSurvivalForest(2)), "RandomSurvivalForest"),
        (make_pipeline(FunctionTransformer(double), RidgeCox(1)), "double"),
    ],
)
def test_what_cannot_be_held_is_refused_by_name(model, culprit, saved):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match=f"{culprit}.*joblib"):
        save(model.fit(X, Y), saved)
    assert saved.read_bytes() == before


def test_an_unfitted_model_and_swapped_arguments_are_refused(path):
    with pytest.raises(NotFittedError):
        save(RidgeCox(), path)
    with pytest.raises(TypeError, match="not an estimator"):
        save(path, RidgeCox())


def test_an_interrupted_save_leaves_the_earlier_file(saved, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(KaplanMeier().fit(X, Y), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def flip_a_byte(data):
    return data[:400] + bytes([data[400] ^ 1]) + data[401:]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[: len(data) // 2], "truncated or damaged"),
        (lambda data: data[:-1], "truncated or damaged"),
        (flip_a_byte, "truncated or damaged"),
        (lambda _: b"", "empty"),
        (lambda _: b"time,event\n", r"not written by skinterp\.save"),
        (lambda _: pickle.dumps(KaplanMeier()), r"not written by skinterp\.save"),
        (lambda _: skops.io.dumps(StandardScaler()), r"not written by skinterp\.save"),
    ],
)
def test_spoilt_and_foreign_files(saved, spoil, message):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(ValueError, match=rf"model\.skops cannot be opened.*{message}"):
        load(saved)


def test_a_newer_format(saved):
    rewrite(saved, "skinterp.json", lambda text: json.dumps(json.loads(text) | {"format": 99}))
    with pytest.raises(ValueError, match=r"format 99.*upgrade skinterp"):
        load(saved)


def test_a_type_outside_the_list_is_named(saved):
    rewrite(saved, "schema.json", lambda text: text.replace("skinterp._stored", "elsewhere"))
    with pytest.raises(ValueError, match=r"not trusted: elsewhere\.RidgeCox"):
        load(saved)


def test_other_library_versions_warn(saved):
    rewrite(saved, "skinterp.json", lambda text: text.replace(np.__version__, "1.0"))
    with pytest.warns(VersionMismatchWarning, match=r"numpy 1\.0 \(now"):
        assert load(saved).predict(X).shape == (len(X),)


def test_a_search_over_listed_splits_that_selects_columns_by_type(cohort, tmp_path):
    table, y = pd.DataFrame(cohort[0], columns=list("abc")), cohort[1]
    numbers = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include=np.number))
    )
    splits = list(KFold(2).split(table))
    search = GridSearchCV(make_pipeline(numbers, RidgeCox()), {"ridgecox__alpha": [1]}, cv=splits)
    save(search.fit(table, y), tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(table), search.predict(table))


def test_a_private_file_stays_private_and_a_missing_folder_is_named(cohort, tmp_path):
    model, path = KaplanMeier().fit(*cohort), tmp_path / "model"
    path.touch(0o600)
    mode = path.stat().st_mode
    save(model, path)
    assert path.stat().st_mode == mode
    with pytest.raises(FileNotFoundError, match=r"no folder .*absent\.$"):
        save(model, tmp_path / "absent" / "model")


def test_a_pickle_names_no_module_that_could_move(own_model):
    data = pickle.dumps(tabular_pipeline(own_model).fit(X, Y))
    assert set(re.findall(rb"skinterp[a-z_.]*", data)) == {b"skinterp._stored"}


class OwnCox(RidgeCox):
    pass


def test_a_users_subclass_is_pickled_as_itself():
    model = pickle.loads(pickle.dumps(OwnCox(1).fit(X, Y)))
    assert type(model) is OwnCox
    assert_array_equal(model.predict(X), RidgeCox(1).fit(X, Y).predict(X))
