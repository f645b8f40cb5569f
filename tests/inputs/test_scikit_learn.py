"""The input layer alone satisfies scikit-learn, whatever model stands behind it."""

import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from tests.inputs.readers import Commonest, Mean, Means


@pytest.mark.parametrize("estimator", [Mean(), Means(), Commonest()], ids=repr)
def test_estimator_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert {
        result["check_name"]: result["exception"] for result in results if result["status"] == "failed"
    } == {}
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
