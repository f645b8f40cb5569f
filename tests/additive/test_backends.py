"""All four back ends against the oracles, and what the conic ones do when things go wrong."""

import sys
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from spamtree import SparseAdditiveRegressor
from spamtree.additive.conic import formulation, solvers
from spamtree.datasets import make_additive
from spamtree.model_selection import fit_path
from tests.additive import cases, oracles
from tests.additive.cases import CASES, CONIC

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
SOLVERS = ["native", *CONIC]


def with_options(monkeypatch, name, **changes):
    monkeypatch.setitem(solvers.CONIC_SOLVERS, name, replace(solvers.CONIC_SOLVERS[name], **changes))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("case", CASES)
def test_a_fit_is_the_optimum_of_the_stated_problem(case, solver):
    problem, optimum, model = cases.problem(case), cases.optimum(case), cases.fit(case, solver=solver)
    assert model.objective_ == pytest.approx(oracles.objective_of(problem, model), rel=1e-7)
    assert -1e-7 < model.objective_ - optimum.objective <= model.duality_gap_ + 1e-8
    assert 0 <= model.duality_gap_ < 1e-6
    assert model.support_.tolist() == optimum.support.tolist()
    components = oracles.read_fit(problem, model)[1]
    assert not components[:, ~model.support_].any()
    np.testing.assert_allclose(components, optimum.components, atol=3e-3)
    for j, shape in problem.constraints.items():
        assert (oracles.shape_matrix(problem.X[:, j], shape) @ components[:, j]).min() > -1e-8
    if problem.loss != "quantile" and not problem.constraints:
        assert oracles.optimality_violation(problem, model) < 1e-5


def test_the_cases_both_keep_and_drop_columns():
    assert all(0 < cases.optimum(case).support.sum() < 4 for case in CASES)


@pytest.mark.parametrize("wrong", [{"alpha": 0.26}, {"rho": 0.011}, {"penalty_weights": {1: np.inf}}])
def test_the_optimality_check_rejects_a_fit_of_another_problem(wrong):
    assert oracles.optimality_violation(cases.problem("squared"), cases.fit("squared", **wrong)) > 1e-3


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("case", ["squared", "shapes", "huber", "quantile", "poisson", "multiclass"])
def test_a_loose_gap_still_bounds_the_error(case, solver):
    model = cases.fit(case, solver=solver, tol=0.05)
    error = oracles.objective_of(cases.problem(case), model) - cases.optimum(case).objective
    assert -1e-7 < error <= model.duality_gap_ + 1e-8


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "case", ["squared", "shapes", "huber", "quantile", "poisson", "binary", "multiclass"]
)
def test_the_model_is_empty_at_the_top_of_the_path_and_not_just_below(case, solver):
    model, data = cases.estimator(case, solver=solver, n_basis=5)
    path = fit_path(model, n_alphas=2, min_ratio=0.99, **data)
    assert [point.support_.sum() for point in path] == [0, 1]


@pytest.mark.parametrize("solver", CONIC)
def test_a_wide_path_has_the_native_supports(solver):
    data = make_additive(60, 80, correlation=0.5)
    settings = {"rho_ratio": 0.03, "n_basis": 4, "tol": 1e-8}
    native, conic = (
        fit_path(SparseAdditiveRegressor(solver=name, **settings), data.X, data.y, n_alphas=4)
        for name in ("native", solver)
    )
    assert not conic[0].support_.any()
    assert conic[-1].support_.sum() > 10
    for ours, theirs in zip(native, conic, strict=True):
        assert ours.support_.tolist() == theirs.support_.tolist()
        assert theirs.objective_ == pytest.approx(ours.objective_, rel=1e-7)


@pytest.mark.parametrize("solver", CONIC)
@pytest.mark.parametrize("loss", ["squared", "huber", "quantile"])
@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-8), (0, 1e8)])
def test_the_units_of_y_do_not_matter(solver, loss, shift, factor):
    def fit(solver, shift, factor):
        unit = 1 if loss == "quantile" else factor
        model = SparseAdditiveRegressor(0.25 * unit, 0.01 * unit, loss=loss, n_basis=5, solver=solver)
        return model.fit(cases.X, shift + factor * cases.y)

    plain, moved = fit("native", 0, 1), fit(solver, shift, factor)
    assert moved.support_.tolist() == plain.support_.tolist()
    np.testing.assert_allclose((moved.predict(cases.X) - shift) / factor, plain.predict(cases.X), atol=3e-3)


@pytest.mark.parametrize("solver", CONIC)
def test_awkward_columns_give_the_native_fit(solver):
    frame = pd.DataFrame(cases.X).add_prefix("x").assign(constant=1.0, flag=cases.X[:, 0] > 0.5)
    frame["group"] = np.array(list("abc"))[np.digitize(cases.y, [0.5, 1.5])]
    frame.loc[::7, "x1"] = np.nan
    weights = np.arange(len(frame)) % 3
    native, conic = (
        SparseAdditiveRegressor(0.1, 0.003, solver=name).fit(frame, cases.y, weights)
        for name in ("native", solver)
    )
    assert conic.support_.tolist() == native.support_.tolist()
    np.testing.assert_allclose(conic.predict(frame), native.predict(frame), atol=1e-3)


@pytest.mark.parametrize("solver", CONIC)
def test_a_missing_solver_says_how_to_install_it(solver, monkeypatch):
    monkeypatch.setitem(sys.modules, solver, None)
    with pytest.raises(ImportError, match=f"solver='{solver}' is not installed. Run `pip install .*{solver}"):
        cases.fit("squared", solver=solver)


@pytest.mark.parametrize(
    ("solver", "limit"),
    [("clarabel", {"max_iter": 2}), ("ecos", {"max_iters": 2}), ("scs", {"max_iters": 8})],
)
def test_a_solver_that_stops_short_warns_and_is_not_rescued_by_the_polish(solver, limit, monkeypatch):
    with_options(monkeypatch, solver, attempts=(limit,))
    with pytest.warns(ConvergenceWarning, match=f"solver='{solver}' stopped .* duality gap of"):
        model = cases.fit("squared", solver=solver)
    assert 1e-6 < model.objective_ - cases.optimum("squared").objective <= model.duality_gap_


def test_a_solver_that_fails_warns_with_the_gap_of_its_start(monkeypatch):
    with_options(monkeypatch, "clarabel", statuses={})
    with pytest.warns(ConvergenceWarning):
        model = cases.fit("squared", solver="clarabel")
    assert 0.1 < model.objective_ - cases.optimum("squared").objective <= model.duality_gap_


def test_the_polish_proves_a_solution_that_ecos_cannot(monkeypatch):
    with_options(monkeypatch, "ecos", finest=1e-7)
    assert cases.fit("squared", solver="ecos", tol=1e-12).duality_gap_ < 1e-12


@pytest.mark.parametrize(("solver", "key"), [("ecos", "exitFlag"), ("scs", "status_val")])
def test_ctrl_c_that_a_solver_caught_is_raised(solver, key, monkeypatch):
    module = pytest.importorskip(solver)
    solve, code = module.solve, module.SIGINT if solver == "scs" else -4

    def interrupted(*arguments, **options):
        raw = solve(*arguments, **options)
        raw["info"][key] = code
        return raw

    monkeypatch.setattr(module, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cases.fit("squared", solver=solver)


def test_a_program_past_the_limit_is_refused_before_it_is_built(monkeypatch):
    monkeypatch.setattr(formulation, "MAX_ENTRIES", 100)
    monkeypatch.delattr(cp, "Variable")
    with pytest.raises(ValueError, match=r"the limit is 100\. Use solver='native'"):
        cases.fit("squared", solver="scs")
