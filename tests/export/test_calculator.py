"""The page's own script, run in a JavaScript engine, against the model."""

import json
import re
from html.parser import HTMLParser

import dukpy
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skinterp import (
    CauseSpecific,
    DeepSurv,
    FineGray,
    InterpolatedSurvival,
    LassoCox,
    NeuralDiscreteSurvival,
    ParametricSurvival,
    RandomProjectionCox,
    RecalibratedSurvival,
    RidgeCox,
    StratifiedSurvival,
    SurvivalCurves,
    SurvivalForest,
    export,
    make_target,
    predict_survival_function,
    tabular_pipeline,
)
from skinterp.exceptions import DataError
from tests._estimators import SMALL
from tests.export._cohort import TIMES, cohort, spared

COX = tabular_pipeline(RidgeCox(1.0))


def network(loss="logistic_hazard"):
    return tabular_pipeline(NeuralDiscreteSurvival(loss, n_anchors=5, **SMALL))


def parametric(*arguments, **options):
    return tabular_pipeline(ParametricSurvival(*arguments, **options))


MODELS = {
    "terms": tabular_pipeline(
        RidgeCox(1.0), splines=True, interactions=[("age", "stage"), ("treated", "marker")]
    ),
    "lasso": tabular_pipeline(LassoCox(8.0)),
    "search": GridSearchCV(COX, {"model__alpha": [1.0]}, cv=2),
    **{
        f"projections, {name}": tabular_pipeline(
            RandomProjectionCox(20, activation=name, alpha=1.0, random_state=0)
        )
        for name in ("sigmoid", "tanh", "relu")
    },
    "lognormal": parametric("lognormal"),
    "time-varying odds": parametric(scale="odds", n_knots=1, time_varying=["age", "stage"]),
    "interpolated Weibull": InterpolatedSurvival(parametric("weibull"), anchors=[1, 3]),
    "pc_hazard": network("pc_hazard"),
    "mtlr": network("mtlr"),
    **{
        method: InterpolatedSurvival(COX, method=method, n_anchors=4)
        for method in ("step_fwd", "step_bwd", "linear", "pwe", "kaplan_meier")
    },
    "spline": InterpolatedSurvival(network(), method="spline"),
    "strata": StratifiedSurvival(COX, by="centre"),
    "strata outside": StratifiedSurvival(InterpolatedSurvival(COX, n_anchors=4), by="centre"),
    "recalibrated": RecalibratedSurvival(network("deephit"), cv=2),
    "causes": CauseSpecific(StratifiedSurvival(COX, by="centre")),
    "causes, Fine-Gray": FineGray(COX, cause="death"),
    "causes, network": network("deephit"),
    "causes, a network each": CauseSpecific(network()),
    "causes, parametric": CauseSpecific(parametric("weibull")),
    "causes, interpolated": InterpolatedSurvival(CauseSpecific(COX), method="spline", n_anchors=4),
    "causes, recalibrated": RecalibratedSurvival(CauseSpecific(COX), cv=2),
    "causes, recalibrated network": RecalibratedSurvival(network("mtlr"), method="baseline"),
}

# These are tried on 200 patients, and their variants on 20.
KINDS = {
    "lasso",
    "terms",
    "projections, sigmoid",
    "lognormal",
    "spline",
    "strata",
    "recalibrated",
    "causes",
}


class Page(HTMLParser):
    """A written calculator: its tags, its text, and its script without the part that draws."""

    def __init__(self, model, folder, times=TIMES, **options):
        super().__init__()
        export.calculator(model, folder / "page.html", times, **options)
        self.html, self.tags, self.text = (folder / "page.html").read_text("utf-8"), [], []
        self.feed(self.html)
        self._engine = dukpy.JSInterpreter()
        self._engine.evaljs(re.search(r'<script id="engine">(.*?)</script>', self.html, re.S)[1])
        self.fields = self._engine.evaljs("SPEC.fields")

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text.append(data.strip())

    def enter(self, rows):
        """Type or choose each row's cells, and return what the script makes of them."""

        def typed(field, cell):
            if pd.isna(cell):
                return ""
            texts = [text for text, _ in field.get("choices", [])]
            return str(texts.index(str(cell))) if texts else str(cell)

        cells = [list(map(typed, self.fields, row)) for row in rows.itertuples(index=False)]
        code = """JSON.stringify(dukpy.cells.map((typed) => assess(SPEC, typed)).map((one) =>
            ({...one, risks: one.risks?.map((curve) => SPEC.shown.map((i) => curve[i]))})))"""
        return json.loads(self._engine.evaljs(code, cells=cells))


def risks_of(model, X, times=TIMES):
    curves = predict_survival_function(model, X)
    return np.stack([curves.incidence(times, cause) for cause in curves.causes or [None]], axis=1)


@pytest.mark.parametrize("name", MODELS)
def test_the_script_gives_the_models_risks(name, tmp_path):
    X, y = cohort(200, causes=name.startswith("causes"))
    model = clone(MODELS[name]).fit(X, y)
    X = X if name in KINDS else X[:20]
    found = Page(model, tmp_path).enter(X)
    assert_allclose([each["risks"] for each in found], risks_of(model, X), rtol=0, atol=2e-5)


@pytest.mark.parametrize("model", [COX, StratifiedSurvival(COX, by="centre")])
def test_numbered_choices_are_in_the_order_of_their_numbers(model, tmp_path):
    X, y = cohort()
    X["centre"] = np.resize(["site 10", "site 2", "site 1"], len(X))
    page = Page(model := clone(model).fit(X, y), tmp_path)
    assert [text for text in page.text if "site" in text[:4]] == ["site 1", "site 2", "site 10"]
    found = [each["risks"] for each in page.enter(X[:6])]
    assert_allclose(found, risks_of(model, X[:6]), rtol=0, atol=2e-5)


@pytest.fixture(scope="module")
def fitted():
    X, y = cohort()
    return clone(COX).fit(X, y), X.dropna(subset=["age", "marker", "stage"])[:1].astype(object)


@pytest.mark.filterwarnings("ignore::skinterp.exceptions.DataQualityWarning")
@pytest.mark.parametrize("options", [{}, {"unfamiliar": "predict"}, {"as_is": ["age"]}], ids=str)
def test_it_refuses_the_values_that_the_model_refuses(options, fitted, tmp_path):
    model, patient = tabular_pipeline(RidgeCox(1.0), **options).fit(*cohort()), fitted[1]
    ages = [-999, -9, -1, 0, 3, 8, 25, 99, 150, 200, 230, 720, 999, np.nan]
    rows = pd.concat([*(patient.assign(age=age) for age in ages), patient.assign(treated=np.nan)])

    def predicts(i):
        try:
            model.predict(rows[i : i + 1])
        except DataError:
            return False
        return True

    expected = list(map(predicts, range(len(rows))))
    assert ["risks" in found for found in Page(model, tmp_path).enter(rows)] == expected
    assert not all(expected)


def test_numbers_as_people_type_them(fitted, tmp_path):
    model, patient = fitted
    page = Page(model, tmp_path)
    for text in ("20,5", " 20.5 ", "+20,50", "2.05e1"):
        (found,) = page.enter(patient.assign(marker=text))
        assert_allclose(found["risks"], risks_of(model, patient.assign(marker=20.5))[0])
    for text in ("20,500", "20 mg", "2 0", "0x14", "1,2,3", "Infinity", "-"):
        (found,) = page.enter(patient.assign(marker=text))
        assert "risks" not in found
        assert "Write" in found["read"][2]["error"]


def test_it_says_which_blanks_it_filled_and_with_what(fitted, tmp_path):
    model, patient = fitted
    page = Page(model, tmp_path, labels={"age": "Age in years"})
    assert page.enter(patient)[0]["filled"] == []
    of_age, of_stage = page.enter(patient.assign(age=np.nan, stage=None))[0]["filled"]
    assert of_stage.startswith("stage was left blank")
    age = float(re.match(r"Age in years was left blank, and is taken as ([\d.]+)\. ", of_age)[1])
    terms = [model["prepare"].transform(patient.assign(age=a, stage=None)) for a in (age, np.nan)]
    assert terms[0][0, 0] == pytest.approx(terms[1][0, 0], abs=1e-3)
    assert "risks" not in page.enter(patient.map(lambda _: None))[0]


def test_markup_stays_text_and_the_page_stands_alone(tmp_path):
    nasty = """</script><!--<img src=x onerror="alert('é')">{{ 1 }}&amp;"""
    X, y = cohort()
    X = X.replace({"stage": {"II": nasty}, "smoker": {"x": nasty}}).rename(columns={"age": nasty})
    model = clone(COX).fit(X, y)
    page = Page(model, tmp_path, title=nasty, time_unit=nasty, labels={"marker": nasty})
    assert page.text.count(nasty) == 5  # the title twice, two labels and a choice
    assert (page.tags.count("script"), page.tags.count("img")) == (2, 0)
    assert not re.search(r"https?:|//\w+\.\w+/|fetch\(|<link", page.html)
    assert_allclose([each["risks"] for each in page.enter(X[:20])], risks_of(model, X[:20]))


def test_the_page_holds_no_row_and_no_rare_name(tmp_path):
    X, y = cohort()
    names = [f"Dr. Common {i % 31}" for i in range(280)] + [f"Dr. Rare {i}" for i in range(20)]
    X = X.assign(surgeon=names, marker=np.random.default_rng(0).random(300))
    model = clone(COX).fit(X, y)
    page = Page(model, tmp_path)
    assert "Dr. Rare" not in page.html
    held = [str(value) in page.html for value in X["marker"]]
    assert sorted(X["marker"][held]) == [X["marker"].min(), X["marker"].max()]
    (found,) = page.enter(X[-1:].assign(surgeon="(any other)"))
    assert_allclose(found["risks"], risks_of(model, X[-1:])[0])


@pytest.mark.parametrize("tail", ["exponential", "hold"])
@pytest.mark.parametrize("causes", [False, True])
def test_a_chosen_tail(tail, causes, tmp_path):
    X, y = cohort(causes=causes)
    model = InterpolatedSurvival(CauseSpecific(COX), n_anchors=6, extrapolation=tail).fit(X, y)
    found = Page(model, tmp_path, [5, 20]).enter(X[:20])
    assert_allclose([each["risks"] for each in found], risks_of(model, X[:20], [5, 20]), atol=1e-9)


@pytest.mark.parametrize(
    ("method", "causes", "anchors"),
    [
        ("step_fwd", False, [1, 3]),
        ("step_bwd", True, [1, 3]),
        ("linear", True, "quantile"),
        ("pwe", False, [1, 3]),
        ("kaplan_meier", True, [1, 3]),
        ("spline", True, [1, 3]),
        ("spline", False, "quantile"),  # which is flat from its last event to its end
    ],
    ids=str,
)
def test_a_tail_to_zero(method, causes, anchors, tmp_path):
    (X, y), times = cohort(100, causes=causes), [2, 8, 20, 60, 200]
    options = {"anchors": anchors, "n_anchors": 4 if anchors == "quantile" else None}
    model = InterpolatedSurvival(CauseSpecific(COX), method=method, extrapolation="to_zero")
    model.set_params(**options).fit(X, y)
    found = Page(model, tmp_path, times).enter(X[:10])
    assert_allclose([each["risks"] for each in found], risks_of(model, X[:10], times), atol=1e-9)


def test_a_recalibrated_step_that_a_time_misses_by_round_off(tmp_path):
    X, y = cohort(100)
    y = make_target(np.ceil(y["time"] * 10) / 10, y["event"])
    model = RecalibratedSurvival(COX, method="baseline").fit(X, y)
    times = np.unique(y["time"][y["event"]])[:5] * (1 - 1e-15)
    found = Page(model, tmp_path, times).enter(X[:5])
    assert_allclose([each["risks"] for each in found], risks_of(model, X[:5], times), atol=1e-9)


@pytest.mark.parametrize(
    "inner",
    [
        parametric("weibull"),
        CauseSpecific(parametric("weibull")),
        InterpolatedSurvival(CauseSpecific(parametric("weibull")), anchors=[1, 3]),
    ],
    ids=["plain", "causes", "interpolated causes"],
)
def test_a_recalibrated_parametric_model_goes_past_follow_up(inner, tmp_path):
    X, y = cohort(100, causes=not isinstance(inner, Pipeline))
    model, times = RecalibratedSurvival(inner, method="baseline").fit(X, y), [2, 12, 30]
    found = [each["risks"] for each in Page(model, tmp_path, times).enter(X[:10])]
    assert_allclose(found, risks_of(model, X[:10], times), rtol=0, atol=2e-5)


def test_a_mismatch_is_refused_with_its_size_and_time(tmp_path):
    class Halved(InterpolatedSurvival):
        def _curves(self, X):
            return SurvivalCurves([1, 2], np.tile([1, 0.5], (len(X), 1)))

    X, y = spared(["I", "II"])
    model = Halved(tabular_pipeline(RidgeCox(1e9))).fit(X, y)
    with pytest.raises(ValueError, match=r"\(Halved, .* off by up to 0.\d, first at time 1.$"):
        export.calculator(model, tmp_path / "page", 2)
    assert not list(tmp_path.iterdir())


def test_a_frozen_model_of_an_array_and_a_parametric_tail(tmp_path):
    X, y = cohort()
    rows = X[["age", "marker"]].to_numpy()
    model = FrozenEstimator(parametric("loglogistic").fit(rows, y))
    found = Page(model, tmp_path, [50]).enter(pd.DataFrame(rows[:3]).fillna(40))
    assert_allclose(
        [f["risks"] for f in found], risks_of(model, np.nan_to_num(rows[:3], nan=40), 50)
    )


@pytest.mark.parametrize(
    ("model", "times", "message"),
    [
        (tabular_pipeline(SurvivalForest(2)), 2, "cannot hold SurvivalForest"),
        (InterpolatedSurvival(tabular_pipeline(DeepSurv(**SMALL))), 2, "cannot hold DeepSurv"),
        (make_pipeline(StandardScaler(), RidgeCox(1.0)), 2, "behind StandardScaler"),
        (RidgeCox(1.0), 2, "behind tabular_pipeline"),
        (COX, 1825, "Time 1,?825 lies past the end"),
        (InterpolatedSurvival(COX, extrapolation="nan"), [2, 20], "by time 20 is NaN"),
        (COX, np.linspace(0, 1, 51), "1 to 50 times"),
    ],
)
def test_refusals_leave_no_file(model, times, message, tmp_path):
    X, y = cohort(100, blanks=False)
    with pytest.raises(ValueError, match=message):
        export.calculator(clone(model).fit(X[["age", "marker"]], y), tmp_path / "page", times)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"Age": "years"}}, r"labels names \['Age'\]"),
        ({"labels": ["Age", "Centre"]}, "labels must be a dict"),
        ({"labels": {"age": None}}, r"labels\['age'\] must be text"),
        ({"labels": {"age": " "}}, r"labels\['age'\] must be text"),
        ({"title": ["Risk"]}, "title must be text"),
        ({"time_unit": 365.25}, "time_unit must be text"),
    ],
    ids=str,
)
def test_bad_texts_are_refused(options, message, fitted, tmp_path):
    with pytest.raises(ValueError, match=message):
        export.calculator(fitted[0], tmp_path / "page", 2, **options)


def test_a_patient_with_no_box_ticked_has_a_risk(tmp_path):
    X, y = cohort()
    X = X[["smoker", "empty"]]
    model = clone(COX).fit(X, y)
    found = [each["risks"] for each in Page(model, tmp_path).enter(X[:20])]
    assert_allclose(found, risks_of(model, X[:20]))


def test_the_range_of_a_long_number_is_written_out(tmp_path):
    X, y = cohort(blanks=False)
    model = clone(COX).fit(X[["age"]].assign(platelets=1_500_001 + np.arange(300) % 40), y)
    assert "1500001 to 1500040" in Page(model, tmp_path).text


@pytest.mark.filterwarnings("ignore:The Cox fit at alpha=0")
@pytest.mark.parametrize("stages", [["I"], ["II"], ["III"], ["I", "III"]], ids=str)
def test_a_level_without_events_spoils_no_risk(stages, tmp_path):
    X, y = spared(stages)
    model = tabular_pipeline(RidgeCox(0)).fit(X, y)
    found = [each["risks"] for each in Page(model, tmp_path).enter(X[:20])]
    assert_allclose(found, risks_of(model, X[:20]), rtol=0, atol=1e-9)
