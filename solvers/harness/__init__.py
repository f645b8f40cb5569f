"""What the benchmark scripts share. It does not import spamtree, so peers' environments can use it too."""

from solvers.harness.data import PADDED, folds, load, noise_columns, padded, read, stock_returns
from solvers.harness.exchange import serve
from solvers.harness.options import make_parser
from solvers.harness.peers import Peers
from solvers.harness.report import Report
from solvers.harness.timing import Timing, measure, ratio

__all__ = [
    "PADDED",
    "Peers",
    "Report",
    "Timing",
    "folds",
    "load",
    "make_parser",
    "measure",
    "noise_columns",
    "padded",
    "ratio",
    "read",
    "serve",
    "stock_returns",
]
