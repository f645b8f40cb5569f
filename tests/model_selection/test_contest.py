import numpy as np
import pytest
from sklearn.model_selection import KFold, cross_val_score

from spamtree.model_selection import CrossValidation, Evidence, EvidenceOrFolds, select

from .toy import LassoProblem, ToyLasso, lasso_problem, linear_data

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


def test_a_refit_that_wins_keeps_its_own_held_out_loss():
    X, y = linear_data(100, 60, seed=1)
    contest = EvidenceOrFolds(CONTEST.evidence, CrossValidation(KFold(4), n_alphas=10))
    selection = select(lasso_problem(X, y, refits=(False, True)), contest)
    refit = ToyLasso(refits=(True,), selection=contest.evidence)
    scores = cross_val_score(refit, X, y, cv=KFold(4), scoring="neg_mean_squared_error")
    assert selection.details["held-out loss"] == pytest.approx(-scores.mean())


@pytest.mark.parametrize(("lead", "refit"), [(0.2, True), (0.3, False)])
def test_the_penalised_fit_must_win_by_half_a_paired_standard_error(lead, refit):
    X, y = linear_data(100)

    class Rigged(LassoProblem):
        """The refit's loss exceeds the other's by ``lead`` on average, with a standard error of 0.5."""

        def solve(self, alphas, variant):
            for fit in super().solve(alphas, variant):
                fit.is_refit = variant["refit"]
                yield fit

        def scorer(self, held_out):
            if held_out is self.sample:
                return super().scorer(held_out)
            return lambda fit: 5 + fit.is_refit * (lead + (0.5 if held_out.y[0] == y[0] else -0.5))

    contest = EvidenceOrFolds(CONTEST.evidence, CrossValidation(KFold(2), n_alphas=3))
    assert select(Rigged(lasso_problem(X, y).sample, (False, True)), contest).variant == {"refit": refit}


@pytest.mark.parametrize(("refit", "criterion"), [(True, "the evidence"), (False, "5-fold cross-validation")])
def test_one_kind_of_variant_needs_no_contest(refit, criterion):
    assert select(lasso_problem(*linear_data(), refits=(refit,)), CONTEST).criterion == criterion
