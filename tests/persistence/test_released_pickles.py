"""Estimators pickled by an earlier release open, whole, under equal library versions."""

import json
import pickle
import re
from importlib.metadata import distributions
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skinterp import load, save
from skinterp.exceptions import DataError, DataQualityWarning
from tests.persistence.write_pickles import RAW, answers, fit

HERE = Path(__file__).parent
# The first archive also holds curves and a result, which no later release need open.
NO_ESTIMATOR = re.compile("curves_|one_curve|cumulative_hazards|comparison")
INSTALLED = {each.name: each.version for each in distributions()}
# The small, untidy table draws these, as it is meant to.
pytestmark = pytest.mark.filterwarnings(
    "ignore::skinterp.exceptions.DataQualityWarning",
    "ignore::skinterp.exceptions.VersionMismatchWarning",
)


def by_question(name, expected):
    """Sort the flat answers of the first release, whose last time was past follow-up."""
    if isinstance(expected, dict):
        return expected
    if len(expected) == 30 and name != "projection":
        survival = np.reshape(expected[6:], (6, 4))[:, :3]
        return {"predict": expected[:6], "survival": survival.ravel()}
    question = {"projection": "transform", "folds": "split", "scorer": "score"}
    return {question.get(name, "predict"): expected}


def members(suffix):
    for path in sorted(HERE.glob("pickles_*.zip")):
        with ZipFile(path) as archive:
            versions = json.loads(archive.read("versions.json"))
            for name, expected in json.loads(archive.read("answers.json")).items():
                if name + suffix not in archive.namelist() or NO_ESTIMATOR.match(name):
                    continue
                needed = [each for each in versions if each != "lifelines" or each in name]
                other = [each for each in needed if INSTALLED.get(each) != versions[each]]
                skip = pytest.mark.skipif(
                    suffix == ".pickle" and bool(other), reason=f"pickled with another {other}"
                )
                stored = (name, archive.read(name + suffix), by_question(name, expected))
                yield pytest.param(*stored, marks=skip, id=f"{path.stem}/{name}")


def assert_answers(name, stored, expected):
    found = answers(name, stored)
    for question, values in expected.items():
        assert_allclose(found[question], values, atol=1e-9, rtol=1e-9, err_msg=question)


@pytest.mark.parametrize(("name", "data", "expected"), list(members(".pickle")))
def test_a_pickle_answers_as_it_did_and_is_stored_again(name, data, expected, tmp_path):
    stored = pickle.loads(data)
    assert_answers(name, stored, expected)
    assert_answers(name, pickle.loads(pickle.dumps(stored)), expected)
    assert repr(stored)
    if not hasattr(stored, "fit"):
        return
    if "lifelines" not in name and name != "interpolated_forest":
        save(stored, tmp_path / "again")
        assert_answers(name, load(tmp_path / "again"), expected)
    if name != "default_stack":  # for time alone; "stack" is refitted
        assert_answers(name, fit(name, stored), answers(name, fit(name, clone(stored))))


@pytest.mark.parametrize(("name", "data", "expected"), list(members(".skops")))
def test_files_of_an_untidy_table(name, data, expected, tmp_path):
    (tmp_path / "old").write_bytes(data)
    assert_answers(name, load(tmp_path / "old"), expected)


@pytest.mark.parametrize(
    ("name", "data", "expected"), [each for each in members(".pickle") if "/forest" in each.id]
)
def test_a_pickle_finds_a_moved_module_before_skinterp_is_imported(
    name, data, expected, run_python, tmp_path
):
    (tmp_path / name).write_bytes(data)
    assert "SurvivalForest" in run_python(
        f"import pickle; print(pickle.load(open({name!r}, 'rb')))"
    )


def of_a_raw_table(suffix):
    return [each for each in members(suffix) if each.id.endswith("/raw_ridge_cox")]


@pytest.mark.parametrize(("name", "data", "expected"), of_a_raw_table(".skops"))
def test_an_old_file_refuses_an_unseen_level(name, data, expected, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(DataError, match="moon"):
        load(tmp_path / name).predict(RAW[4:5].assign(site="moon"))


@pytest.mark.parametrize(("name", "data", "expected"), of_a_raw_table(".pickle"))
def test_an_old_pickle_warns_of_it_as_it_did(name, data, expected):
    with pytest.warns(DataQualityWarning, match="moon"):
        pickle.loads(data).predict(RAW[4:5].assign(site="moon"))
