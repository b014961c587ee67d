"""Public names and signatures are permanent; run this file to print the present list."""

import importlib
import inspect
import re
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator

MODULES = [
    "",
    ".comparison",
    ".datasets",
    ".exceptions",
    ".export",
    ".inference",
    ".inspection",
    ".metrics",
    ".model_selection",
    ".plot",
]
ROOT = Path(__file__).parents[1]


def exported():
    for module in (importlib.import_module(f"skinterp{suffix}") for suffix in MODULES):
        for name in sorted(set(module.__all__) - {"__version__"}):
            if module.__name__ != "skinterp.comparison" or name == "Comparison":
                yield f"{module.__name__}.{name}", getattr(module, name)
    yield "skinterp.neural.SurvivalLoss", importlib.import_module("skinterp.neural").SurvivalLoss


def public_objects():
    for name, value in exported():
        yield name, value
        for attribute, member in inspect.getmembers(value) if inspect.isclass(value) else ():
            home = getattr(getattr(member, "fget", member), "__module__", None) or ""
            if not attribute.startswith("_") and home.startswith("skinterp"):
                yield f"{name}.{attribute}", member


def describe(name, value):
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return name
    parameters = inspect.signature(value).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def test_names_and_signatures_are_pinned():
    pinned = (ROOT / "tests/public_api.txt").read_text().splitlines()
    assert [describe(*item) for item in public_objects()] == pinned


@pytest.mark.parametrize(
    ("name", "value"), list(public_objects()), ids=lambda v: v if type(v) is str else ""
)
def test_every_argument_is_documented(name, value):
    text = inspect.getdoc(value)
    assert text
    documented = ", ".join(re.findall(r"^([*\w, ]+?)(?: :.*)?$", text, re.M))
    arguments = inspect.signature(value).parameters if "(" in describe(name, value) else ()
    assert set(arguments) - {"self"} <= set(re.findall(r"\w+", documented))
    if inspect.isclass(value) and issubclass(value, BaseEstimator):
        assert ">>>" in text


def test_type_checkers_and_completion_see_the_names_that_load_on_first_use():
    import skinterp

    declared = re.findall(r"(\w+) as \1\b", inspect.getsource(skinterp))
    assert {*declared, "__version__"} == set(skinterp.__all__) <= set(dir(skinterp))


def test_subpackages_need_no_import_of_their_own(run_python):
    code = "import skinterp; print(skinterp.metrics.brier_score.__name__, hasattr(skinterp, 'no'))"
    assert run_python(code) == "brier_score False\n"


def test_the_reference_lists_every_name():
    listed = (ROOT / "docs/api.md").read_text().split()
    assert [name for name, _ in exported() if f"~{name}" not in listed] == []


if __name__ == "__main__":
    print(*(describe(*item) for item in public_objects()), sep="\n")
