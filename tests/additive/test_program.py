"""The modelling layer against the oracle with the same additions, and as users meet it."""

import pickle
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from cvxpy.reductions.solvers.solving_chain import SolvingChain
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso

from spamtree import SparseAdditiveClassifier, SparseAdditiveRegressor
from spamtree.additive import AdditiveProgram, kernel_features
from spamtree.additive.conic import solvers
from spamtree.model_selection import fit_path
from tests.additive import cases, oracles
from tests.additive.cases import CASES, CONIC, X, y

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def make_program(case="squared", radius=None, **arguments):
    model, data = cases.estimator(case, **arguments)
    return AdditiveProgram(model, radius=radius, **data)


def assert_is_optimum(model, problem, optimum):
    assert -1e-7 < model.objective_ - optimum.objective <= model.duality_gap_ + 1e-8
    assert 0 <= model.duality_gap_ < 1e-5
    assert model.support_.tolist() == optimum.support.tolist()
    np.testing.assert_allclose(oracles.read_fit(problem, model)[1], optimum.components, atol=3e-3)


@pytest.fixture(scope="module")
def frame():
    table = pd.DataFrame({"dose": X[:, 0], "day": pd.Timestamp("2020") + pd.to_timedelta(100 * X[:, 1], "D")})
    table["site"], table["constant"] = np.array(list("abc"))[np.arange(len(X)) % 3], 1.0
    table.loc[::9, "dose"] = np.nan
    return table


@pytest.mark.parametrize("case", CASES)
def test_without_additions_it_solves_the_estimators_problem(case):
    program, problem = make_program(case), cases.problem(case)
    model = program.solve()
    assert_is_optimum(model, problem, cases.optimum(case))
    eta, components = oracles.read_fit(problem, model)
    np.testing.assert_allclose(program.predictor().value, eta.squeeze(), atol=1e-7)
    np.testing.assert_allclose(program.intercept.value, model.intercept_, atol=1e-7)
    np.testing.assert_allclose(program.component(1).value, components[:, 1].squeeze(), atol=1e-7)


@pytest.mark.parametrize("solver", CONIC)
@pytest.mark.parametrize("case", ["squared", "quantile", "poisson", "binary"])
def test_constraints_and_terms_give_the_oracles_optimum(case, solver):
    def additions(intercept, f, hilbert_norms):
        term = 0.2 * cp.sum_squares(f[1][:3] - 1) + 0.01 * hilbert_norms[0] ** 2
        return term, [f[3][0] >= 0.3, intercept + sum(f)[5] == 0.5]

    program = make_program(case, solver=solver)
    program.subject_to(program.component(3, X[0, 3]) >= 0.3, [program.predictor(X[5:6]) == 0.5])
    program.add_term(0.2 * cp.sum_squares(program.component("x1", X[:3, 1]) - 1))
    model = program.add_term(0.01 * program.hilbert_norm(0) ** 2).solve()
    assert_is_optimum(model, cases.problem(case), oracles.solve(cases.problem(case), additions))
    assert model.predict_components(X)[0, 3] > 0.3 - 1e-6


@pytest.mark.parametrize("solver", CONIC)
@pytest.mark.parametrize("radius", [1.0, {0: 2.0}])
def test_the_hilbert_ball(radius, solver):
    radii = radius if isinstance(radius, dict) else dict.fromkeys(range(4), radius)
    problem = replace(cases.problem("squared"), rho=0.0, alpha=0.5)
    optimum = oracles.solve(problem, lambda c, f, norms: (0, [norms[j] <= radii[j] for j in radii]))
    program = make_program(radius=radius, solver=solver)
    model = program.solve(0.5, 0.0)
    assert_is_optimum(model, problem, optimum)
    assert program.hilbert_norm(0).value == pytest.approx(radii[0], rel=1e-6)
    assert program.empirical_norm(0).value == pytest.approx(model.predict_components(X)[:, 0].std())


def test_a_zero_that_would_break_a_constraint_is_not_set():
    program = make_program()
    model = program.subject_to(program.component(3, X[0, 3]) >= 1e-5).solve()
    assert model.support_.tolist() == [True, True, False, True]
    assert model.predict_components(X)[0, 3] == pytest.approx(1e-5, rel=1e-2)


def test_a_constraint_that_empties_a_column_gives_an_exact_zero():
    program = make_program()
    model = program.subject_to(program.component(0) >= 0).solve()
    without = cases.fit("squared", penalty_weights={0: np.inf})
    assert model.support_.tolist() == without.support_.tolist()
    assert model.objective_ == pytest.approx(without.objective_, rel=1e-6)


@pytest.mark.parametrize("solver", CONIC)
@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-8), (0, 1e8)])
def test_additions_are_in_the_users_units(solver, shift, factor):
    def predictions(shift, factor):
        model = SparseAdditiveRegressor(0.25 * factor, 0.01 * factor, n_basis=5, solver=solver)
        program = AdditiveProgram(model, X, shift + factor * y, radius=3 * factor)
        program.subject_to(program.predictor() <= shift + 1.4 * factor)
        program.add_term(factor * program.empirical_norm(1) / 10)
        return (program.solve().predict(X) - shift) / factor

    plain = predictions(0, 1)
    assert plain.max() == pytest.approx(1.4)
    np.testing.assert_allclose(predictions(shift, factor), plain, atol=1e-4)


def test_a_dual_value_is_the_price_of_the_users_own_parameter():
    program, floor = make_program(), cp.Parameter(value=2.0)
    constraint = program.intercept >= floor
    before = program.subject_to(constraint).solve().objective_
    price, floor.value = constraint.dual_value, 2.001
    assert (program.solve().objective_ - before) / 0.001 == pytest.approx(price, rel=1e-2)


@pytest.mark.parametrize("solver", CONIC)
def test_a_path_is_compiled_once_and_is_that_of_fit_path(solver, monkeypatch):
    compilations, apply = [], SolvingChain.apply
    monkeypatch.setattr(SolvingChain, "apply", lambda *given: compilations.append(1) or apply(*given))
    model = SparseAdditiveRegressor(rho_ratio=0.05, n_basis=5, tol=1e-7)
    native = fit_path(model, X, y, n_alphas=6)
    path = AdditiveProgram(model.set_params(solver=solver), X, y).path(n_alphas=6)
    assert len(compilations) == 1
    np.testing.assert_allclose(path.alphas, native.alphas)
    for ours, theirs in zip(native, path, strict=True):
        assert ours.support_.tolist() == theirs.support_.tolist()
        np.testing.assert_allclose(theirs.predict(X), ours.predict(X), atol=1e-3)


@pytest.mark.parametrize("extrapolation", ["flat", "linear"])
def test_components_take_dates_labels_gaps_and_far_points(frame, extrapolation):
    program = AdditiveProgram(SparseAdditiveRegressor(0.1, 0.003, extrapolation=extrapolation), frame, y)
    b, c = program.component("site", ["b", "c"])
    program.subject_to(b - c == 0.5, program.component("day", pd.Timestamp("2020-02-01")) == 0)
    model = pickle.loads(pickle.dumps(program.solve()))
    new = frame[:3].assign(
        dose=[np.nan, -1, 0.5], day=pd.to_datetime(["2020-02-01", "2019-01-01", "2021-01-01"])
    )
    components = model.predict_components(new)
    assert components[1, 2] - components[2, 2] == pytest.approx(0.5)
    assert components[0, 1] == pytest.approx(0, abs=1e-7)
    for j, name in enumerate(new):
        np.testing.assert_allclose(program.component(name, new[name]).value, components[:, j], atol=1e-9)
    np.testing.assert_allclose(program.predictor(new).value, model.predict(new))
    assert "site" in str(model.summary())


def test_a_classifier_keeps_its_labels_and_the_given_estimator_is_untouched():
    estimator = SparseAdditiveClassifier(0.1)
    model = AdditiveProgram(estimator, X, np.where(y > 1, "high", "low")).solve()
    assert ((model.predict(X) == "high") == (y > 1)).mean() > 0.8
    assert vars(estimator) == vars(SparseAdditiveClassifier(0.1))


@pytest.mark.parametrize("solver", CONIC)
def test_nothing_to_fit_gives_the_intercept(solver):
    estimator = SparseAdditiveRegressor(0.1, solver=solver)
    for table, response in (X, np.full(len(X), 7.0)), (np.ones_like(X), y):
        model = AdditiveProgram(estimator, table, response).solve()
        assert not model.support_.any()
        assert model.intercept_ == pytest.approx(response.mean())


@pytest.mark.parametrize("solver", CONIC)
def test_infeasible_and_unbounded_programs_are_errors(solver):
    program = make_program(solver=solver)
    with pytest.raises(ValueError, match="infeasible"):
        program.subject_to(program.component(0) >= 1).solve()
    program = make_program("quantile", solver=solver)
    with pytest.raises(ValueError, match="unbounded"):
        program.add_term(10 * program.intercept).solve()


@pytest.mark.parametrize(
    ("solver", "limit"),
    [("clarabel", {"max_iter": 4}), ("ecos", {"max_iters": 4}), ("scs", {"max_iters": 30})],
)
def test_stopping_short_warns_with_a_gap_that_bounds_the_error(solver, limit, monkeypatch):
    monkeypatch.setitem(
        solvers.CONIC_SOLVERS, solver, replace(solvers.CONIC_SOLVERS[solver], attempts=(limit,))
    )
    with pytest.warns(ConvergenceWarning, match="duality gap of"):
        model = make_program(solver=solver).solve()
    assert 1e-6 < model.objective_ - cases.optimum("squared").objective <= model.duality_gap_


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda p: p.component("dos"), "Did you mean 'dose'"),
        (lambda p: p.component("site", ["z"]), "unseen levels in 'site'"),
        (lambda p: p.component("dose", [[0.1, 0.2]]), "values of one column"),
        (lambda p: p.component("dose", [np.inf]), "dose"),
        (lambda p: p.subject_to(True), "takes cvxpy constraints"),
        (lambda p: p.subject_to(p.hilbert_norm("dose") >= 1), "not convex"),
        (lambda p: p.add_term(p.component("dose")), "one number"),
        (lambda p: p.add_term(-p.hilbert_norm("dose")), "not convex"),
        (lambda p: p.solve(), "does not tune itself"),
        (lambda p: p.solve(-1), "alpha must be"),
        (lambda p: AdditiveProgram(Lasso(), X, y), "not additive"),
        (lambda p: make_program(refit=True), "refit=True would discard"),
        (lambda p: make_program(radius=-1), "radius must be"),
    ],
)
def test_mistakes_are_named(frame, action, message):
    with pytest.raises((TypeError, ValueError), match=message):
        action(AdditiveProgram(SparseAdditiveRegressor(), frame, y))


def test_a_program_past_the_limit_is_refused():
    wide = np.random.default_rng(0).random((1_000, 3_000))
    with pytest.raises(ValueError, match="the limit is 20,000,000"):
        AdditiveProgram(SparseAdditiveRegressor(n_basis=10), wide, wide[:, 0])


def test_kernel_features_reproduce_the_centred_kernel():
    features = kernel_features(SparseAdditiveRegressor(**oracles.FULL_KERNEL), X, y)
    for ours, root in zip(features, cases.problem("squared").roots, strict=True):
        centred = ours - ours.mean(axis=0)
        np.testing.assert_allclose(centred @ centred.T, root @ root.T, atol=1e-10)
