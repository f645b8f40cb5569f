"""What must hold of a whole process: forking, Ctrl-C, an unwritable cache, and a cap on memory."""

import os
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os, signal, threading
import numpy as np
import spamtree
from spamtree.datasets import make_additive
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and POSIX signals")


def run(code, **environment):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    return subprocess.check_output(command, text=True, env=os.environ | environment, timeout=600).strip()


def test_a_forked_child_fits_what_its_parent_did():
    code = """
        data = make_additive(200, 6, correlation=0.5)

        def objectives():
            names = [name for name in spamtree.__all__ if name.endswith(("Regressor", "Model"))]
            return [getattr(spamtree, name)(n_jobs=2).fit(data.X, data.y).objective_ for name in names]

        expected = objectives()
        if os.fork() == 0:
            os._exit(0 if objectives() == expected else 1)
        print(len(expected), os.wait()[1])
    """
    assert run(code) == "5 0"


def test_ctrl_c_ends_a_long_fit_and_leaves_the_next_one_sound():
    code = """
        data = make_additive(200, 6)
        expected = spamtree.SparseAdditiveRegressor().fit(data.X, data.y).objective_
        long = make_additive(5_000, 500)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            spamtree.SparseAdditiveRegressor(loss="quantile", refit=False, n_jobs=2).fit(long.X, long.y)
        except KeyboardInterrupt:
            print(spamtree.SparseAdditiveRegressor().fit(data.X, data.y).objective_ == expected)
    """
    assert run(code) == "True"


def test_kernels_compile_where_no_cache_can_be_written():
    code = """
        import tempfile

        def refuse(*arguments, **options):
            raise PermissionError

        tempfile.TemporaryFile = refuse  # This is how numba tries each folder.
        from spamtree.additive.bases.coded import Coded, _sum_by_pair

        print(Coded.constant(3).totals(np.ones(3)), _sum_by_pair.stats.cache_path)
    """
    assert run(code) == "[3.] None"


def test_sizes_past_the_limits_are_refused_under_a_cap_on_memory():
    code = """
        import resource
        from spamtree import *
        from spamtree.additive import AdditiveProgram
        import pandas as pd

        rng = np.random.default_rng(0)
        long, wide, y = rng.random((50_000, 20)), rng.random((20, 30_000)), rng.random(50_000)
        shops = pd.DataFrame({"shop": pd.Categorical(np.arange(50_000) % 10_000)})
        requests = [
            lambda: SparseAdditiveRegressor(n_basis="full").fit(long, y),
            lambda: AdditiveProgram(SparseAdditiveRegressor(loss="quantile", n_basis=50), long, y),
            lambda: SparseAdditiveRegressor().fit(shops, y),
            lambda: DyadicTreeRegressor(degree=3, penalty_weights=0).fit(long, y),
            lambda: DyadicTreeRegressor(search="optimal", max_level=16).fit(long, y),
            lambda: CopulaGraphicalModel().fit(wide),
            lambda: AdditiveGraphicalModel().fit(wide),
        ]
        SparseAdditiveRegressor().fit(long[:300], y[:300])  # This loads numba, which maps much memory.
        with open("/proc/self/statm") as statm:
            cap = int(statm.read().split()[0]) * resource.getpagesize() + 2**30
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for request in requests:
            try:
                request()
            except ValueError as error:
                print(error)
    """
    limits = ["5,000 distinct", "20,000,000", "5,000", "holds 7", "max_level", "20,000", "2,000"]
    for message, limit in zip(run(code).splitlines(), limits, strict=True):
        assert limit in message
