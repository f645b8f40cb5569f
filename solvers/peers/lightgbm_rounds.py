"""The time of 100 rounds of LightGBM with its default settings."""

from lightgbm import LGBMRegressor

from solvers.harness import measure, serve


def main(X, y):
    model = LGBMRegressor(n_estimators=100, n_jobs=1, verbose=-1)
    return {"seconds": measure(lambda: model.fit(X, y), warm_up=False).best}


if __name__ == "__main__":
    serve(main)
