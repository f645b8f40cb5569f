"""Run where the wheel is installed without extras: it holds the package alone, and each family fits."""

import sys
from importlib.metadata import files
from pathlib import Path

import spamtree
from spamtree.datasets import make_additive

installed = {path.as_posix() for path in files("spamtree")}
assert Path(spamtree.__file__).is_relative_to(sys.prefix), spamtree.__file__
assert {path.split("/")[0] for path in installed} == {
    "spamtree",
    f"spamtree-{spamtree.__version__}.dist-info",
}
assert "spamtree/py.typed" in installed

data = make_additive(500, 20)
for model in (spamtree.SparseAdditiveRegressor(), spamtree.DyadicTreeRegressor()):
    model.fit(data.X, data.y)
    assert data.excess_risk(model) < 0.5 * data.y.var()
    print(model.summary())
    model.plot()

data.X[:, 1] += data.X[:, 0]
assert spamtree.CopulaGraphicalModel().fit(data.X).adjacency_[0, 1]
