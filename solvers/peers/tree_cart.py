"""scikit-learn's CART, with its cost-complexity price tuned by 5-fold cross-validation."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeRegressor

from solvers.harness import serve

PRICES = np.geomspace(1e-5, 3e-2, 8)
"""As shares of the response's variance."""


def tuned_cart(X, y):
    return (
        GridSearchCV(
            DecisionTreeRegressor(min_samples_leaf=3, random_state=0),
            {"ccp_alpha": np.var(y, axis=0).mean() * PRICES},
            scoring="neg_mean_squared_error",
            cv=KFold(5, shuffle=True, random_state=0),
        )
        .fit(X, y)
        .best_estimator_
    )


def main(X, y, fold):
    predictions, used = np.empty(y.shape), []
    parts = [pd.get_dummies(X[[name]]) for name in X]
    columns = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    values = pd.concat(parts, axis=1).to_numpy(float)
    for k in np.unique(fold):
        model = tuned_cart(values[fold != k], y[fold != k])
        predictions[fold == k] = model.predict(values[fold == k])
        used.append(np.bincount(columns, model.feature_importances_) > 0)
    return {"predictions": predictions, "used": used}


if __name__ == "__main__":
    serve(main)
