import subprocess
import sys

import pytest

import spamtree

HEAVY = {"cvxpy", "matplotlib", "networkx", "polars", "tqdm"}


def modules_after(code):
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_package_alone_loads_nothing():
    assert not modules_after("import spamtree") & {"numpy", "numba", "sklearn", "pandas", *HEAVY}


@pytest.mark.parametrize(
    ("estimator", "others"),
    [
        ("SparseAdditiveRegressor", {"spamtree.tree", "spamtree.graph"}),
        ("DyadicTreeRegressor", {"spamtree.additive", "spamtree.graph"}),
        ("CopulaGraphicalModel", {"spamtree.tree"}),
    ],
)
def test_a_family_loads_no_other_and_nothing_heavy(estimator, others):
    assert not modules_after(f"from spamtree import {estimator}") & (others | HEAVY)


def test_every_public_name_exists():
    assert [
        getattr(spamtree, name).__name__.rpartition(".")[2] for name in spamtree.__all__
    ] == spamtree.__all__
    with pytest.raises(AttributeError, match="Lasso"):
        _ = spamtree.Lasso
