"""The time of one adelie path for each column on all the others, from every eleventh column's."""

from time import perf_counter

import adelie
import numpy as np

from solvers.harness import serve
from solvers.peers.adelie_additive import arguments


def main(X):
    seconds = []
    for j in range(0, X.shape[1], 11):  # 11, so that each place in a simulated chain of five is met
        problem = arguments(np.delete(X, j, axis=1), X[:, j].copy(), "squared", 0.01)
        start = perf_counter()
        adelie.grpnet(**problem)
        seconds.append(perf_counter() - start)
    return {"seconds": np.mean(seconds) * X.shape[1]}


if __name__ == "__main__":
    serve(main)
