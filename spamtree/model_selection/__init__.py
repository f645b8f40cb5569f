"""The one place where models are tuned and compared."""

from spamtree.model_selection.cross_validation import CrossValidation
from spamtree.model_selection.estimator import PathEstimator
from spamtree.model_selection.information import AIC, BIC, EBIC, GCV, Evidence
from spamtree.model_selection.path import Path, fit_path
from spamtree.model_selection.protocol import Fit, PathProblem, Variant
from spamtree.model_selection.result import Curve, Selection
from spamtree.model_selection.scoring import Minimize, Point, ScoreCriterion, ValidationSet
from spamtree.model_selection.search import Criterion, Search
from spamtree.model_selection.stars import StARS
from spamtree.model_selection.tuning import select

__all__ = [
    "AIC",
    "BIC",
    "EBIC",
    "GCV",
    "Criterion",
    "CrossValidation",
    "Curve",
    "Evidence",
    "Fit",
    "Minimize",
    "Path",
    "PathEstimator",
    "PathProblem",
    "Point",
    "ScoreCriterion",
    "Search",
    "Selection",
    "StARS",
    "ValidationSet",
    "Variant",
    "fit_path",
    "select",
]
