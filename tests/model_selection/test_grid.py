import numpy as np
import pytest

from spamtree.model_selection.grid import Descent, Grid


def follow(scores, negligible=0.0, **settings):
    descent = Descent(Grid(**settings), negligible)
    for score in scores:
        descent.add(score)
        if not descent.points_needed:
            break
    return descent


def test_a_path_is_abandoned_after_enough_rises():
    descent = follow([5, 3, 1, 2, 3, 4, 0], patience=3)
    assert (descent.best, len(descent.scores)) == (2, 6)


def test_neither_ties_nor_falls_use_up_patience():
    assert follow([5, 1, 1, 1, 1, 4, 4, 4, 3, 2, 1.5, 0.5], patience=2).best == 11


def test_rounding_does_not_break_a_tie():
    descent = follow([2, 1, 1 - 1e-14, 1 + 1e-14, 3])
    assert (descent.best, descent.last_tied) == (1, 3)


def test_without_patience_the_whole_grid_is_seen_and_no_more():
    assert len(follow(range(100), n_alphas=20, patience=None).scores) == 20


def test_a_best_point_at_the_end_extends_the_grid():
    descent = follow(np.abs(np.arange(30) - 14), n_alphas=10)
    assert (descent.best, len(descent.scores)) == (14, 18)


def test_a_step_that_reaches_the_end_extends_the_grid():
    assert follow([9] + [5] * 12 + [1, 2, 3, 4], n_alphas=10).best == 13


def test_negligible_gains_do_not_extend_it():
    assert len(follow(1 - 1e-6 * np.arange(30), 1e-3, n_alphas=10).scores) == 10


def test_nan_is_never_best():
    assert follow([np.nan, 2, np.nan, 3]).best == 1


def test_the_points_said_to_be_needed_are_needed():
    rng = np.random.default_rng(0)
    for _ in range(200):
        descent, promised = Descent(Grid(n_alphas=12, patience=3)), 0
        while descent.points_needed and len(descent.scores) < 36:
            promised = max(promised, len(descent.scores) + descent.points_needed)
            descent.add(float(rng.integers(6)))
        assert promised <= len(descent.scores)


@pytest.mark.parametrize("bad", [{"n_alphas": 0}, {"min_ratio": 1.0}, {"patience": 0}])
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Grid(**bad)
