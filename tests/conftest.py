import os
import sys
from importlib.util import find_spec

import pytest

# Set before NumPy loads: the tests run in parallel processes, which threaded BLAS would only slow down.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["MPLBACKEND"] = "Agg"


def pytest_runtest_setup(item):
    if "ecos" in item.name and find_spec("ecos") is None:
        pytest.skip("ECOS is not installed")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
