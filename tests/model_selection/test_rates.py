from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression
from sklearn.tree import ExtraTreeRegressor

from spamtree.datasets import make_polynomial, make_sobolev
from spamtree.model_selection import (
    additive_minimax_rate,
    critical_rate,
    kernel_complexity,
    kernel_eigenvalues,
    minimax_exponent,
    rate_study,
    tree_minimax_rate,
)
from spamtree.model_selection.study import _slope

LINES = partial(make_polynomial, n_features=8, degree=1)


def test_first_order_sobolev_eigenvalues_are_those_of_the_cosines():
    assert kernel_eigenvalues("sobolev1")[:10] == pytest.approx((np.pi * np.arange(1, 11)) ** -2.0, rel=1e-3)


def test_eigenvalues_from_data_are_those_of_the_centred_gram_matrix():
    x = np.random.default_rng(0).exponential(size=80).round(1)
    scaled = (x - x.min()) / np.ptp(x)
    centring = np.eye(80) - 1 / 80
    expected = np.linalg.eigvalsh(centring @ np.minimum.outer(scaled, scaled) @ centring / 80)[::-1]
    assert kernel_eigenvalues(np.minimum.outer, x)[:10] == pytest.approx(expected[:10])
    assert critical_rate(np.minimum.outer, x=x) == pytest.approx(critical_rate(expected.clip(0), 80))


def test_the_critical_rate_solves_its_equation():
    eigenvalues = np.arange(1.0, 500) ** -2
    nu = critical_rate(eigenvalues, 300)
    assert 40 * nu**2 == pytest.approx(np.sqrt(np.minimum(nu**2, eigenvalues).sum() / 300))
    assert kernel_complexity([4, 1], [0.5, 1.5, 3], 2) == pytest.approx(np.sqrt([0.25, 1.625, 2.5]))
    assert critical_rate("polynomial", 1000) ** 2 == pytest.approx(3 / 1000 / 40**2)
    assert critical_rate("linear", x=[2, 2, 2]) == 0


@pytest.mark.parametrize(("kernel", "exponent"), [("sobolev1", -2 / 3), ("sobolev2", -4 / 5)])
def test_critical_rates_fall_at_the_minimax_exponent(kernel, exponent):
    eigenvalues = kernel_eigenvalues(kernel)
    ratio = critical_rate(eigenvalues, 1e5) / critical_rate(eigenvalues, 1e3)
    assert np.log10(ratio) == pytest.approx(exponent, abs=0.015)


def test_minimax_rates_worked_by_hand():
    assert additive_minimax_rate(1000, 40, 4, smoothness=1) == pytest.approx(0.004 * np.log(10) + 0.04)
    assert additive_minimax_rate(1000, 4, 4, rank=5) == pytest.approx(0.02)
    assert tree_minimax_rate(10_000, 2, 2, smoothness=1, n_responses=3) == pytest.approx(0.03)
    assert minimax_exponent(np.inf) == -1
    with pytest.raises(ValueError, match="smoothness or rank"):
        additive_minimax_rate(1000, 40, 4)


def test_a_study_of_least_squares_finds_its_known_risk_and_rate():
    study = rate_study(
        [LinearRegression()], LINES, "n_samples", [100, 400, 1600], n_replicates=30, n_test=500, verbose=0
    )
    means = study.table.groupby("n_samples")["risk"].mean()
    assert list(means * means.index) == pytest.approx([9, 9, 9], rel=0.25)
    row = study.exponents.loc["LinearRegression"]
    assert row["low"] < row["theory"] == -1 < row["high"] < row["low"] + 0.25
    assert set(study.table["noise_columns"]) == {4}
    ax = study.plot()
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    np.testing.assert_allclose(np.array(ax.lines[0].get_ydata(), float), means)
    plt.close(ax.figure)


def test_the_interval_of_an_exponent_covers():
    rng, sizes = np.random.default_rng(0), np.geomspace(100, 10_000, 5)
    draws = (sizes**-0.8 * rng.gamma(8, size=(10, 5)) * rng.gamma(8, size=(10, 1)) for _ in range(1000))
    slopes, margins = np.transpose([_slope(np.log(sizes), risks) for risks in draws])
    assert 0.93 < np.mean(np.abs(slopes + 0.8) < margins) < 0.97


def test_a_study_is_the_same_for_any_number_of_workers_even_with_an_unseeded_estimator():
    simulator = partial(make_sobolev, n_features=5, n_relevant=3, interacting=True)
    serial, threaded = (
        rate_study(
            [ExtraTreeRegressor()],
            simulator,
            "n_samples",
            [30, 60],
            n_replicates=2,
            n_test=50,
            n_jobs=n_jobs,
            verbose=0,
        )
        for n_jobs in (1, 2)
    )
    assert serial.table["risk"].equals(threaded.table["risk"])
    assert serial.theory == pytest.approx(-4 / 7)


class Interrupted(BaseEstimator):
    fits_left = 0

    def fit(self, X, y):
        if Interrupted.fits_left == 0:
            raise KeyboardInterrupt
        Interrupted.fits_left -= 1
        self.predict = LinearRegression().fit(X, y).predict
        return self


def test_an_interrupted_study_resumes(tmp_path):
    study = partial(
        rate_study, simulator=LINES, vary="n_samples", values=[20, 40], n_replicates=3, n_test=50, verbose=0
    )
    Interrupted.fits_left = 4
    with pytest.raises(KeyboardInterrupt):
        study([Interrupted()], cache=tmp_path)
    Interrupted.fits_left = 2
    assert (
        study([Interrupted()], cache=tmp_path).table["risk"].equals(study([LinearRegression()]).table["risk"])
    )
