"""LightGBM with its default settings, and its rounds tuned by early stopping on a fifth of the rows.

Given folds it returns held-out predictions, and otherwise the time of one tuned fit.
"""

import lightgbm
import numpy as np
from sklearn.model_selection import train_test_split

from solvers.harness import measure, serve

SETTINGS = {"objective": "regression", "num_threads": 1, "verbose": -1}


def tuned_lightgbm(X, y):
    rows = lightgbm.Dataset(X, y, params=SETTINGS)
    train, valid = (
        rows.subset(part) for part in train_test_split(range(len(y)), test_size=0.2, random_state=0)
    )
    stop = lightgbm.early_stopping(30, verbose=False)
    rounds = lightgbm.train(SETTINGS, train, 2000, valid_sets=[valid], callbacks=[stop]).best_iteration
    return lightgbm.train(SETTINGS, rows, rounds)


def main(X, y, fold=None):
    if fold is None:
        return {"seconds": measure(lambda: tuned_lightgbm(X, y), repeats=3, budget=0.5, warm_up=False).best}
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    predictions, used = np.empty(len(y)), []
    for k in np.unique(fold):
        model = tuned_lightgbm(X[fold != k], y[fold != k])
        predictions[fold == k] = model.predict(X[fold == k])
        used.append(model.feature_importance() > 0)
    return {"predictions": predictions, "used": used}


if __name__ == "__main__":
    serve(main)
