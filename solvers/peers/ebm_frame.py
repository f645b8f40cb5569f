"""An explainable boosting machine without interactions, on a raw frame. Seconds are processor time."""

from time import process_time

from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

from solvers.harness import serve


def main(X, y, X_test, loss):
    if loss == "logistic":
        model = ExplainableBoostingClassifier(interactions=0, n_jobs=1)
    else:
        objective = {"squared": "rmse", "poisson": "poisson_deviance"}[loss]
        model = ExplainableBoostingRegressor(interactions=0, n_jobs=1, objective=objective)
    start = process_time()
    model.fit(X, y)
    seconds = process_time() - start
    predictions = model.predict_proba(X_test)[:, 1] if loss == "logistic" else model.predict(X_test)
    return {"predictions": predictions, "seconds": seconds}


if __name__ == "__main__":
    serve(main)
