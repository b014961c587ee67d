"""Settings shared by the tests and the docstring examples."""

import os
from importlib.util import find_spec

# Read when the libraries are imported. Without SCIPY_ARRAY_API scikit-learn skips a check.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ["MPLBACKEND"] = "Agg"
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

collect_ignore = [] if find_spec("lifelines") else ["skinterp/adapters/_lifelines.py"]
collect_ignore += [] if find_spec("skorch") else ["skinterp/adapters/_torch.py"]
