import subprocess
import sys
import textwrap
from contextlib import suppress
from fnmatch import fnmatch
from importlib import import_module
from pkgutil import walk_packages

import pytest
from hypothesis import settings
from sksurv.datasets import load_gbsg2

import skinterp
from tests._cohorts import simulate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# What `make test-quick` leaves out, beside each test that starts a process through `run_python`.
SLOW = [
    "test_docs.py::*",
    "test_gallery.py::*",
    "test_cluster_page.py::*",
    "test_sklearn_checks.py::*",
    "test_studies.py::*",
    "test_faults.py::test_awkward_cohorts*",
    "test_explain.py::*",
    "test_cluster.py::*",
    "test_released_*",
    "test_memory.py::*",
    "test_foreign.py::*",
    "test_report.py::*",
    "test_calculator.py::test_the_script_gives*",
    "test_outcomes.py::*",
    "test_scale.py::*",
    "*::test_input_types_give_the_same_fit*",
    "*::test_the_mean_curve_follows_kaplan_meier*",
    "*::test_incidences_rise_and_sum*",
    "*::test_no_fold_is_lost*",
    "*::test_gradcheck*",
    "*::test_a_seed_gives_the_same_result_on_each_backend*",
    "*::test_a_convolution_recovers*",
    "test_compare.py::test_a_seed_gives_the_same_result_on_each_backend*",
    "test_compare.py::test_a_warning_of_every_fold*",
    "test_foreign.py::*",
    "test_memory.py::*",
    "test_calculator.py::test_the_script_gives*",
    "test_standardize.py::test_means_are_the_models_own*",
    "test_standardize.py::test_a_large_cohort*",
    "test_properties.py::*",
    "test_scale.py::*",
    "test_causes.py::test_incidences_rise_and_sum*",
    "test_lifelines.py::*",
    "test_torch.py::*",
    "test_report.py::*",
    "test_bootstrapped.py::test_the_width*",
    "test_interpolated.py::test_on_four_even_anchors*",
    "test_released_pickles.py::test_a_pickle_answers*",
]


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out by `make test-quick`")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        name = f"{item.path.name}::{item.name}"
        if "run_python" in item.fixturenames or any(fnmatch(name, each) for each in SLOW):
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def same_examples_in_any_run(request):
    """Hypothesis also draws the constants of the modules imported so far, so import them all."""
    if request.node.get_closest_marker("hypothesis"):
        for module in walk_packages(skinterp.__path__, "skinterp."):
            with suppress(ImportError):  # of an extra
                import_module(module.name)


@pytest.fixture
def gbsg2():
    return load_gbsg2()


@pytest.fixture
def cohort():
    return simulate()


@pytest.fixture
def run_python(tmp_path):
    """Run code in a new process, in the test's folder, and return what it printed."""

    def run(code):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
