"""The least that an estimator can be and still use the input layer."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from spamtree.inputs import read_table, read_training


class Reader(BaseEstimator):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def fit(self, X, y=None, sample_weight=None):
        self.sample_ = read_training(self, X, y, sample_weight)
        return self

    def read(self, X):
        return read_table(self, X).block()


class Mean(RegressorMixin, Reader):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags

    def predict(self, X):
        n_rows = len(self.read(X))
        mean = np.average(self.sample_.y, axis=0, weights=self.sample_.weights)
        return np.full((n_rows, *mean.shape), mean)


class Means(Mean):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class Commonest(ClassifierMixin, Reader):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def fit(self, X, y, sample_weight=None):
        self.classes_ = super().fit(X, y, sample_weight).sample_.classes
        return self

    def predict(self, X):
        n_rows = len(self.read(X))
        counts = np.bincount(self.sample_.y.astype(int), self.sample_.weights)
        return self.classes_[np.full(n_rows, counts.argmax())]


def table_of(X, sample_weight=None):
    return Reader().fit(X, sample_weight=sample_weight).sample_.table
