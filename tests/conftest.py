import subprocess
import sys
import textwrap

import pytest
from hypothesis import settings
from sksurv.datasets import load_gbsg2

from tests._cohorts import simulate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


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
