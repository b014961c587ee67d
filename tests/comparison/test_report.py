import copy
import xml.etree.ElementTree as ElementTree
from base64 import b64decode
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sksurv.nonparametric import kaplan_meier_estimator

import skinterp
from skinterp import KaplanMeier, RidgeCox, compare, make_target, tabular_pipeline, validate
from skinterp.exceptions import ModelFailedWarning
from skinterp.plot import ContrastDisplay
from tests._cohorts import simulate

NAMES = ["<b>x</b>", "$a_b$", '_"模型" & $\\oops{$']
# The report drops matplotlib's warning of a missing glyph, but an "error" filter acts before it.
pytestmark = pytest.mark.filterwarnings("default:Glyph")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.links = set(), [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data.strip())

    def figures(self):
        sources = (
            b64decode(link.removeprefix("data:image/svg+xml;base64,")) for link in self.links
        )
        return [set(ElementTree.fromstring(source).itertext()) for source in sources]


@pytest.fixture(scope="module")
def result():
    X, y = simulate()
    table = pd.DataFrame({"<i>age</i>": X[:, 0], "<u>$t$</u>": X[:, 1]})
    models = {name: RidgeCox(10**i) for i, name in enumerate(NAMES)} | {"<script>": None}
    with pytest.warns(ModelFailedWarning):
        return compare(models, table, y, times=[5, 10, 30], cv=3, random_state=0, verbose=False)


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    result.to_html(path, title="<s>Trial</s> $1")
    return Page(path.read_text(encoding="utf-8"))


def test_the_page_stands_alone(page):
    assert len(page.links) == 4
    assert all(link.startswith("data:") for link in page.links)
    assert not page.tags & {"script", "link"}
    assert pyplot.get_fignums() == []


def test_names_appear_as_typed_in_tables_and_figures(page, result):
    for view in (page, Page(result._repr_html_())):
        assert set(NAMES) <= set(view.text)
        assert not view.tags & {"i", "u", "s", "script"}
        assert "Model '<script>' failed" in " ".join(view.text)
    assert {"<s>Trial</s> $1", "<i>age</i>, <u>$t$</u>"} <= set(page.text)
    assert all(set(NAMES) <= figure for figure in page.figures())
    assert all(name in repr(result) for name in NAMES)


def test_the_page_reports_the_cohort_the_scores_and_the_versions(page, result):
    y, after = result.y, dict(zip(page.text, page.text[1:], strict=False))
    times, followed = kaplan_meier_estimator(y["event"], y["time"], reverse=True)
    assert after["Subjects"] == "120"
    assert after["Events"].startswith(f"{y['event'].sum()} ")
    assert float(after["Median follow-up (reverse Kaplan-Meier)"]) == times[followed <= 0.5][0]
    row = result.intervals.loc[(NAMES[0], "auc")]
    assert after[f"{row['estimate']:.3f}"] == f"({row['lower']:.3f}, {row['upper']:.3f})"
    assert f"skinterp {skinterp.__version__}" in " ".join(page.text)


def test_plot_draws_the_results_against_the_chosen_reference(result):
    figure = result.plot(reference=NAMES[1])
    pyplot.close(figure)
    brier, auc, *_, forest = figure.axes
    assert_allclose([line.get_ydata() for line in brier.lines], result.brier.T)
    assert_allclose([line.get_ydata() for line in auc.lines], result.auc.T)
    assert forest.get_title() == f"Against {NAMES[1]}"
    display = ContrastDisplay.from_comparison(result, metric="ipa", ax=Figure().subplots())
    gaps = (result.scores["ipa"] - result.scores.loc["Ridge Cox", "ipa"]).drop("Ridge Cox")
    assert_allclose(display.points_.get_offsets()[:, 0], gaps)


def test_one_model_one_time_and_few_groups_still_make_a_report():
    X, y = simulate(40)
    alone = compare(
        {"only": KaplanMeier()},
        X,
        y,
        times=10,
        cv=2,
        groups=np.arange(40) % 4,
        baselines=False,
        verbose=False,
    )
    text = " ".join(Page(alone.to_html()).text)
    assert "With only 4 groups, each is left out" in text
    assert "Differences" not in text
    assert alone.contrasts.empty
    assert "at time 10" in repr(alone)
    pyplot.close(alone.plot())


@pytest.fixture(scope="module")
def validation():
    rng = np.random.default_rng(0)
    place = np.repeat(["<i>North</i>", "$South$", "West"], [800, 800, 4])
    log_rate = rng.normal(size=len(place))
    time, other = rng.exponential(np.exp(-log_rate)), rng.exponential(1e3, len(place))
    status = np.select([np.minimum(time, other) > 1, time < other], ["", "<u>relapse</u>"], "death")
    causes = {"causes": ["<u>relapse</u>", "death"], "censored_value": "alive"}
    y = make_target(
        np.minimum(time, other).clip(max=1), np.where(status, status, "alive"), **causes
    )
    hazards = {"low": log_rate - 1, "high": log_rate + 1, "bold": 2 * log_rate, "true": log_rate}
    risks = {name: -np.expm1(-np.exp(values)) for name, values in hazards.items()}
    return validate(risks, None, y, horizon=1), place


def verdict_of(page):
    lines = [text for text in page.text[page.text.index("Verdict") + 1 :] if text]
    return lines[: next(i for i, text in enumerate(lines) if text.startswith("A claim is made"))]


def test_the_verdict_follows_from_the_numbers_and_names_the_unit(validation):
    result, place = validation
    page = Page(result.to_html(by=place, time_unit="years"))
    after = dict(zip(page.text[::-1][1:], page.text[::-1], strict=False))
    skill, differences, level, spread = verdict_of(page)
    ipa = result.at_horizon.loc[("true", "ipa"), "estimate"]
    assert skill.startswith("true has the lowest error, and predicts better than one risk")
    assert f"IPA at 1 year {ipa:.0%}" in skill
    assert differences == "Higher error than true: low, high and bold."
    assert level.startswith("By 1 year, the risks of low and bold run low;")
    assert "; the risks of high run high (observed / expected 0." in level
    assert spread == "By both slopes, the risks of bold are too extreme."
    assert {"Scores at 1 year", "Time in years"} <= set(page.text)
    assert "time 1" not in " ".join(page.text)
    assert any(text.endswith("by 1 year") for text in page.figures()[1])
    assert after["At risk"] == "1,604"
    assert after["Events (<u>relapse</u>)"].startswith(
        f"{result.y['cause:<u>relapse</u>'].sum():,}"
    )
    assert "West: too few events by the horizon (2)." in page.text
    assert not page.tags & {"i", "u"}
    assert {"<i>North</i>", "$South$", "pooled"} <= page.figures()[-1] & set(page.text)


def test_the_verdict_names_a_subgroup_that_differs_but_no_fault_of_one_slope(validation):
    result, _ = validation
    at_horizon = result.at_horizon.copy()
    at_horizon.loc[("bold", "hazard_slope"), "upper"] = 1.01
    result = copy.copy(result)
    vars(result)["at_horizon"] = at_horizon
    ended_early = np.where(result.y["time"] < 0.5, "early", "late")
    *others, places = verdict_of(Page(result.to_html(by=ended_early, time_unit="<i>$d$</i>")))
    assert places == "By subgroup, the risks of true run high in 'late'."
    assert "By 1 <i>$d$</i>, the risks" in others[-1]


def test_the_page_lists_the_blanks_and_what_each_model_made_of_them():
    X, y = simulate(300)
    gaps = np.arange(300) % 5 == 0
    table = pd.DataFrame(
        {"age": X[:, 0], "<i>lab</i>": np.where(gaps, np.nan, X[:, 0] + X[:, 1] / 2)}
    )
    table["smoker"] = np.where(X[:, 2] > 0.5, "x", None)
    table["stage"] = np.where(np.roll(gaps, 1), " ", np.where(X[:, 1] > 0, "early", "late"))
    encode = make_column_transformer((SimpleImputer(), ["age", "<i>lab</i>"]))
    models = {"ours": tabular_pipeline(RidgeCox(1)), "own": make_pipeline(encode, RidgeCox(1))}
    result = compare(models, table, y, times=10, cv=2, baselines=False, verbose=False)
    blanks = result.study["blanks"]
    counts = {"<i>lab</i>": 60, "smoker": np.sum(X[:, 2] <= 0.5), "stage": 60}
    assert {column: blank["count"] for column, blank in blanks.items()} == counts
    assert blanks["<i>lab</i>"]["handling"] == {
        "Filled in from the row's other columns, with an indicator": ["ours"],
        "Handed to the model as they are": ["own"],
    }
    page = Page(result.to_html())
    assert "i" not in page.tags
    assert {"Missing values", "<i>lab</i>", "(20.0%)"} <= set(page.text)
    assert 'Read as "no", as in a tick box (ours)' in " ".join(page.text)
