import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from spamtree.inputs import Sample
from spamtree.model_selection.splits import complementary_halves, make_splits, subsamples


def folds(n, cv=5, weights=None, classes=None, groups=None):
    return make_splits(cv, np.ones(n) if weights is None else weights, None, classes, groups, 0)


def test_folds_are_shuffled_and_partition_the_counted_rows():
    weights = np.arange(60.0) % 3
    splits = folds(60, weights=weights)
    assert sorted(np.concatenate([test for _, test in splits])) == list(np.flatnonzero(weights))
    for train, test in splits:
        assert sorted([*train, *test]) == list(np.flatnonzero(weights))
        assert np.ptp(test) > 20


def test_every_training_set_holds_every_class():
    classes = np.repeat([0, 1, 2, 3], [50, 10, 2, 1])
    for train, test in folds(63, classes=classes):
        assert set(classes[train]) == {0, 1, 2, 3}
        assert list(np.bincount(classes[test])[:2]) == [10, 2]


def test_tiny_samples_get_as_many_folds_as_they_can():
    assert [len(folds(n)) for n in (2, 3, 4, 9)] == [0, 3, 4, 5]


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_whole(cv):
    groups = np.array(list("abcdefg"))[np.arange(70) % 7]
    splits = folds(70, cv, groups=groups)
    assert len(splits) == 3
    assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)


def test_a_time_series_is_not_shuffled():
    assert all(train.max() < test.min() for train, test in folds(40, TimeSeriesSplit(3)))


def test_explicit_splits_may_be_masks():
    mask = np.arange(6) < 4
    ((train, test),) = folds(6, [(mask, ~mask)])
    assert (list(train), list(test)) == ([0, 1, 2, 3], [4, 5])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cv": 1}, "2 or more"),
        ({"cv": []}, "no split"),
        ({"cv": [([0, 1], [10])]}, "from 0 to 9"),
        ({"cv": [0, 1] * 5}, "pairs"),
        ({"cv": 0.2}, "pairs"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "disjoint"),
        ({"cv": GroupKFold(2)}, "groups=groups"),
        ({"groups": [1, 2]}, "one for each row"),
        ({"groups": [1] * 10}, "single value"),
        ({"groups": ["a", None] * 5}, "missing"),
    ],
)
def test_bad_splits_are_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        folds(10, **settings)


def test_subsamples_are_uniform_distinct_and_stratified():
    y = np.repeat([0.0, 1.0, 0.0], [30, 10, 5])
    sample = Sample(None, y, np.repeat([1.0, 0.0], [40, 5]), classes=np.array([0, 1]))
    draws = subsamples(sample, 12, 1000, 0)
    assert all(len(set(rows)) == 12 and y[rows].sum() == 3 for rows in draws)
    assert np.bincount(np.concatenate(draws)) / 1000 == pytest.approx(np.full(40, 0.3), abs=0.06)
    first, second = complementary_halves(sample, 1, 0)
    assert sorted([*first, *second]) == list(range(40))
    assert y[first].sum() == 5
