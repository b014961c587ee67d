import subprocess
import sys
import textwrap
from unittest.mock import patch

import pytest
from hypothesis import settings
from sksurv.datasets import load_gbsg2

from tests._cohorts import simulate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever local modules a worker has imported so far,
# so a seed alone does not fix the examples. It has no setting that turns this off.
patch("hypothesis.internal.conjecture.providers.is_local_module_file", lambda path: False).start()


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
