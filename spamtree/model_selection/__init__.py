"""The one place where models are tuned and compared."""

from spamtree.model_selection.adaptive import AdaptiveEBIC
from spamtree.model_selection.comparison import Comparison, compare
from spamtree.model_selection.contest import EvidenceOrFolds
from spamtree.model_selection.cross_validation import CrossValidation
from spamtree.model_selection.estimator import PathEstimator
from spamtree.model_selection.in_turn import InTurn
from spamtree.model_selection.information import AIC, BIC, EBIC, GCV, Evidence
from spamtree.model_selection.path import Path, fit_path
from spamtree.model_selection.protocol import Fit, PathProblem, Variant
from spamtree.model_selection.rates import (
    additive_minimax_rate,
    critical_rate,
    kernel_complexity,
    kernel_eigenvalues,
    minimax_exponent,
    tree_minimax_rate,
)
from spamtree.model_selection.result import Curve, Selection
from spamtree.model_selection.scoring import Minimize, Point, ScoreCriterion, ValidationSet
from spamtree.model_selection.search import Criterion, Search
from spamtree.model_selection.stability import Stability, stability_selection
from spamtree.model_selection.stars import StARS
from spamtree.model_selection.study import RateStudy, rate_study
from spamtree.model_selection.theory import Theory
from spamtree.model_selection.tuning import select

__all__ = [
    "AIC",
    "BIC",
    "EBIC",
    "GCV",
    "AdaptiveEBIC",
    "Comparison",
    "Criterion",
    "CrossValidation",
    "Curve",
    "Evidence",
    "EvidenceOrFolds",
    "Fit",
    "InTurn",
    "Minimize",
    "Path",
    "PathEstimator",
    "PathProblem",
    "Point",
    "RateStudy",
    "ScoreCriterion",
    "Search",
    "Selection",
    "StARS",
    "Stability",
    "Theory",
    "ValidationSet",
    "Variant",
    "additive_minimax_rate",
    "compare",
    "critical_rate",
    "fit_path",
    "kernel_complexity",
    "kernel_eigenvalues",
    "minimax_exponent",
    "rate_study",
    "select",
    "stability_selection",
    "tree_minimax_rate",
]
