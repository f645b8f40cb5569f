import numpy as np
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from spamtree import DyadicForestRegressor, DyadicTreeRegressor
from tests.tree.oracles import standard_data

ESTIMATORS = [DyadicTreeRegressor(), DyadicForestRegressor()]


@parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", [DyadicTreeRegressor, DyadicForestRegressor])
def test_works_inside_scikit_learns_tools(estimator):
    X, y = standard_data()
    pipeline = make_pipeline(StandardScaler(), estimator())
    name = f"{estimator.__name__.lower()}__alpha"
    assert GridSearchCV(pipeline, {name: [1e3, 0.02]}, cv=2).fit(X, y).best_params_ == {name: 0.02}
    assert SelectFromModel(estimator(), threshold=0.01).fit(X, y).get_support(indices=True).tolist() == [0, 1]
    model = estimator().fit(X, y)
    assert permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean.argmax() == 0
    grid, curve = (
        PartialDependenceDisplay.from_estimator(model, X, [1], grid_resolution=5).lines_[0, 0].get_data()
    )
    assert np.polyfit(grid, curve, 1)[0] == pytest.approx(1, abs=0.15)
