import pickle

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

from spamtree.datasets import make_additive, make_multivariate, make_polynomial, make_sobolev

SIMULATORS = [make_additive, make_multivariate, make_polynomial, make_sobolev]


def test_standard_truths_at_a_point_worked_by_hand():
    X = np.array([[0.5, 0.25, 0.25, 0.25]])
    assert make_additive().truth(X) == pytest.approx([2.5 + 0.75 + 4 + 6 * 0.9])
    X = np.array([[1.0, 0.5, 0.0, 0.25]])
    expected = {
        "linear": [4.75, 7.5],
        "additive": [np.e + 0.75, 3.75],
        "interacting": [np.e + 0.25, np.sin(0.5) + 0.5],
    }
    for model, values in expected.items():
        assert make_multivariate(model=model).truth(X)[0] == pytest.approx(values)


@pytest.mark.parametrize("simulator", SIMULATORS)
@pytest.mark.parametrize("correlation", [0.0, 0.5, 0.9])
def test_columns_and_noise_are_as_stated(simulator, correlation):
    data = simulator(20_000, 6, correlation=correlation, noise=0.7)
    assert np.corrcoef(data.X.T)[np.triu_indices(6, 1)] == pytest.approx(correlation, abs=0.03)
    assert 0 <= data.X.min() < data.X.max() <= 1
    assert np.std(data.y - data.truth(data.X)) == pytest.approx(0.7, rel=0.02)


@pytest.mark.parametrize("simulator", [*SIMULATORS, lambda n, d: make_sobolev(n, d, interacting=True)])
def test_the_truth_depends_on_exactly_its_support(simulator):
    data = pickle.loads(pickle.dumps(simulator(50, 7)))
    for j in range(7):
        X = data.X.copy()
        X[:, j] = X[::-1, j]
        assert np.allclose(data.truth(X), data.truth(data.X)) != data.support[j]


@pytest.mark.parametrize("smoothness", [0.75, 1, 2])
def test_a_sobolev_curve_has_the_stated_cosine_series(smoothness):
    x = (np.arange(8192) + 0.5) / 8192
    values = make_sobolev(5, 1, smoothness=smoothness, n_relevant=1).truth(x[:, None])
    k = np.arange(1, 65)
    coefficients = np.cos(np.pi * np.outer(k, x)) @ values
    assert np.polyfit(np.log(k), np.log(np.abs(coefficients)), 1)[0] == pytest.approx(
        -smoothness - 0.5, abs=0.01
    )
    assert values.var() == pytest.approx(1, abs=0.01)


def test_a_polynomial_truth_has_its_degree_and_unit_variance():
    x = np.linspace(0, 1, 4001)
    values = make_polynomial(5, 1, degree=4, n_relevant=1).truth(x[:, None])
    errors = [np.std(values - np.polyval(np.polyfit(x, values, degree), x)) for degree in (0, 3, 4)]
    assert errors == pytest.approx([1, 0.5, 0], abs=0.01)


@pytest.mark.parametrize("interacting", [False, True])
def test_only_an_interacting_truth_has_mixed_differences(interacting):
    data = make_sobolev(100, 2, n_relevant=2, interacting=interacting, n_responses=3)
    a, b = data.X[:50], data.X[50:]
    crossed = [np.column_stack([first[:, 0], second[:, 1]]) for first, second in [(a, b), (b, a)]]
    mixed = data.truth(a) + data.truth(b) - data.truth(crossed[0]) - data.truth(crossed[1])
    assert mixed.shape == (50, 3)
    assert (np.abs(mixed).max() > 1e-9) == interacting


def test_a_seed_fixes_the_truth_whatever_the_size():
    small, large = make_sobolev(10, 5, random_state=3), make_sobolev(99, 20, random_state=3)
    np.testing.assert_array_equal(small.truth(large.X), large.truth(large.X))


def test_new_rows_differ_from_the_training_rows_under_the_same_seed():
    data = make_additive(30, 5, random_state=1)
    assert not np.isin(data.draw(30, random_state=1).X, data.X).any()


def test_the_excess_risk_of_zero_is_the_signal_summed_over_responses():
    data = make_sobolev(10, 600, n_relevant=3, n_responses=2)
    zero = DummyRegressor(strategy="constant", constant=[0, 0]).fit(data.X, data.y)
    assert data.excess_risk(zero) == pytest.approx(6, rel=0.05)
    assert data.errors(np.arange(600) % 300 == 0) == (1, 2)


@pytest.mark.parametrize("bad", [{"n_features": 3}, {"correlation": 1}, {"noise": -1}, {"smoothness": 0}])
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_sobolev(**bad)
