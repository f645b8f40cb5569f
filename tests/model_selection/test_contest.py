import numpy as np
import pytest

from spamtree.model_selection import CrossValidation, Evidence, EvidenceOrFolds, select

from .toy import LassoProblem, lasso_problem, linear_data

CONTEST = EvidenceOrFolds(Evidence(n_alphas=10), CrossValidation(n_alphas=10))


class Trusting(LassoProblem):
    def doubts(self, fit):
        return False


def many_weak_effects():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 30))
    return X, 0.2 * X.sum(axis=1) + rng.standard_normal(100)


def test_without_doubts_no_fold_is_fitted():
    problem = Trusting(lasso_problem(*many_weak_effects()).sample, (False, True))
    assert select(problem, CONTEST).criterion == "the evidence"
    assert {len(y) for y, _ in problem.log} == {100}


@pytest.mark.parametrize(
    ("data", "refit"), [(many_weak_effects(), False), (linear_data(100, 60, seed=1), True)]
)
def test_in_doubt_the_better_predictor_wins(data, refit):
    selection = select(lasso_problem(*data, refits=(False, True)), CONTEST)
    assert selection.variant == {"refit": refit}
    assert "cross-validation" in selection.criterion


@pytest.mark.parametrize(("refit", "criterion"), [(True, "the evidence"), (False, "5-fold cross-validation")])
def test_one_kind_of_variant_needs_no_contest(refit, criterion):
    assert select(lasso_problem(*linear_data(), refits=(refit,)), CONTEST).criterion == criterion
