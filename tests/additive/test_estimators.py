"""The additive estimators in scikit-learn's hands, and their arguments."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from spamtree import SparseAdditiveClassifier, SparseAdditiveRegressor
from tests.additive.problems import assert_same_fit, kept, make_data, make_model, penalties, predictor

BOTH = pytest.mark.parametrize("family", ["squared", "binary"])


def allowed_failures(estimator):
    if estimator.alpha is not None:
        return {}
    reason = "inner folds split a weighted row and its copies differently"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [
        SparseAdditiveRegressor(),
        SparseAdditiveClassifier(),
        SparseAdditiveRegressor(alpha=0.01, rho=0.001, tol=1e-14),
        SparseAdditiveClassifier(alpha=0.01, rho=0.001, tol=1e-14),
    ],
    expected_failed_checks=allowed_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@BOTH
def test_scikit_learns_check_of_column_names(family):
    model = make_model(family)
    check_dataframe_column_names_consistency(type(model).__name__, model)


@BOTH
def test_a_scaler_in_a_pipeline_changes_nothing(family):
    X, y = make_data(family)
    pipeline = make_pipeline(StandardScaler(), make_model(family)).fit(X, y)
    assert_same_fit(
        predictor(pipeline[-1], pipeline[0].transform(X)), predictor(make_model(family).fit(X, y), X), 1e-4
    )


@BOTH
def test_a_grid_search_rejects_a_penalty_that_empties_the_model(family):
    X, y = make_data(family)
    search = GridSearchCV(make_model(family, rho=0.001), {"alpha": [10.0, 0.05]}, cv=3).fit(X, y)
    assert search.best_params_ == {"alpha": 0.05}


@BOTH
def test_inspection_tools_find_the_true_columns(family):
    X, y = make_data(family, 400)
    X = pd.DataFrame(X, columns=list("abcde"))
    selector = SelectFromModel(make_model(family), threshold=1e-9).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["a", "b"]
    importances = permutation_importance(selector.estimator_, X, y, n_repeats=2, random_state=0)
    assert (importances.importances_mean[:2] > 0.02).all()
    assert not importances.importances_mean[2:].any()


@BOTH
def test_partial_dependence_is_the_component(family):
    X, y = make_data(family)
    model = make_model(family).fit(X, y)
    method = "auto" if family == "squared" else "decision_function"
    display = PartialDependenceDisplay.from_estimator(
        model, X, [0], grid_resolution=8, response_method=method
    )
    (result,) = display.pd_results
    component = model.predict_components(np.tile(result.grid_values[0][:, None], 5))[:, 0]
    assert_allclose(result.average[0], model.intercept_ + component, atol=1e-8)


@BOTH
def test_a_second_fit_leaves_nothing_of_the_first(family):
    X, y = make_data(family)
    other, other_y = make_data("multiclass", 90, 3, seed=1)
    model = make_model(family, penalty_weights={0: 0.5})
    before = clone(model).get_params()
    model.fit(pd.DataFrame(other, columns=list("abc")), other_y).fit(X, y)
    fresh = clone(model).fit(X, y)
    assert model.get_params() == before
    assert vars(model).keys() == vars(fresh).keys()
    assert_array_equal(predictor(model, X), predictor(fresh, X))


def test_a_pickle_predicts_the_same_in_a_new_process():
    X, y = make_data()
    model = SparseAdditiveRegressor().fit(X, y)
    script = (
        "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); "
        "pickle.dump((model.predict(X), *model.predict_interval(X)), sys.stdout.buffer)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps((model, X)))
    assert_allclose(pickle.loads(output), [model.predict(X), *model.predict_interval(X)], rtol=1e-12)


def test_a_fitted_model_does_not_grow_with_the_rows():
    models = (SparseAdditiveRegressor(n_basis=10).fit(*make_data(n_rows=n)) for n in (6_000, 60_000))
    small, large = (len(pickle.dumps(model)) for model in models)
    assert large < small + 60_000 // 2


@BOTH
def test_threads_give_the_serial_result(family):
    X, y = make_data(family)
    serial = predictor(make_model(family, refit=False).fit(X, y), X)
    with ThreadPoolExecutor(2) as pool:
        for model in pool.map(
            lambda n_jobs: make_model(family, refit=False, n_jobs=n_jobs).fit(X, y), [1, 2]
        ):
            assert_same_fit(predictor(model, X), serial, 1e-3)


def test_a_given_alpha_is_not_refitted_unless_asked():
    X, y = make_data()
    given = penalties("squared", X, y, 0.2)
    shrunk, refitted = (SparseAdditiveRegressor(**given, refit=refit).fit(X, y) for refit in ("auto", True))
    assert (shrunk.refit_, refitted.refit_, shrunk.selection_) == (False, True, None)
    assert kept(shrunk) == kept(refitted) == [0, 1]
    assert shrunk.objective_ == pytest.approx(refitted.objective_, rel=1e-2)
    assert shrunk.score(X, y) < refitted.score(X, y) - 0.01


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"alpha": -1}, r"alpha must be .* >= 0.*got -1"),
        ({"alpha": np.nan}, r"alpha must be .*got nan"),
        ({"alpha": "big"}, r"alpha must be .*got 'big'"),
        ({"rho": -0.5}, r"rho must be .*got -0.5"),
        ({"rho": 1, "rho_ratio": 1}, "rho=1 and rho_ratio=1 clash"),
        ({"loss": "l2"}, r"loss must be .*'squared'.*got 'l2'"),
        ({"loss": "quantile", "quantile": 90}, r"quantile must be .* < 1; got 90"),
        ({"loss": "huber", "huber_threshold": 0}, r"huber_threshold must be .* > 0"),
        ({"quantile": 0.9}, "quantile=0.9 needs loss='quantile'"),
        ({"loss": "poisson"}, "needs counts, but y goes down to -"),
        ({"kernel": "rbff"}, r"kernel.*'rbff'"),
        ({"kernel": ["linear"] * 2}, r"kernel has 2 .* 5"),
        ({"kernel": lambda s, t: -(np.abs(np.subtract.outer(s, t)) ** 3)}, "positive semi-definite"),
        ({"n_basis": 0}, r"n_basis must be .*'full'; got 0"),
        ({"n_basis": 10**6}, r"n_basis must be .*<= 1024"),
        ({"scaling": "standard"}, r"scaling must be .*got 'standard'"),
        ({"refit": "yes"}, r"refit must be .*got 'yes'"),
        ({"penalty_weights": [1, 1, -1, 1, 1]}, r"penalty_weights\['x2'\] must be"),
        ({"penalty_weights": {"x9": 0}}, "no column 'x9'"),
        ({"constraints": {0: "monotone"}}, r"constraints\['x0'\] must be .*'increasing'"),
        ({"extrapolation": "cubic"}, r"extrapolation must be .*got 'cubic'"),
        ({"solver": "mosek"}, r"solver must be .*'clarabel'.*got 'mosek'"),
        ({"tol": 0}, r"tol must be .* > 0"),
        ({"max_iter": 0.5}, "max_iter must be an integer"),
        ({"selection": "best"}, r"selection.*'best'"),
        ({"n_jobs": 0}, "n_jobs=0"),
    ],
)
def test_a_bad_argument_is_named_with_its_value(arguments, message):
    with pytest.raises(ValueError, match=message):
        SparseAdditiveRegressor(**arguments).fit(*make_data())


def test_the_full_basis_is_refused_on_too_many_values():
    with pytest.raises(ValueError, match=r"n_basis='full' .*'x0', which has 50,000 values. Use n_basis="):
        SparseAdditiveRegressor(n_basis="full").fit(*make_data(n_rows=50_000))


def test_a_factor_with_too_many_levels_is_refused():
    X = pd.DataFrame({"shop": pd.Categorical(np.arange(9_000) % 3_000)})
    with pytest.raises(ValueError, match=r"'shop' has 3,000 levels.*Merge"):
        SparseAdditiveRegressor().fit(X, np.arange(9_000))


def test_a_refit_of_more_columns_than_the_rows_allow_is_refused():
    with pytest.raises(ValueError, match=r"refit=True cannot smooth.*Raise alpha"):
        SparseAdditiveRegressor(alpha=1e-3, rho=1e-3, refit=True).fit(*make_data(n_rows=12, n_columns=300))


@pytest.mark.parametrize(
    "method", ["summary", "components", "plot", "predict_components", "component_bands", "predict_interval"]
)
@BOTH
def test_results_need_a_fit(family, method):
    arguments = [np.zeros((2, 5))] if "_" in method else []
    with pytest.raises(NotFittedError):
        getattr(make_model(family), method)(*arguments)
