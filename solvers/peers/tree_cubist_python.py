"""The time of a fit by Cubist's Python package."""

from cubist import Cubist

from solvers.harness import measure, serve


def main(X, y, committees):
    model = Cubist(n_committees=committees)
    return {"seconds": measure(lambda: model.fit(X, y), repeats=3, budget=0.5, warm_up=False).best}


if __name__ == "__main__":
    serve(main)
