"""pyhuge on truncated normal scores: a 30-point path, perhaps followed by its StARS. Times run from raw X."""

import numpy as np
import pyhuge
from scipy import sparse

from solvers.graph_checks import CHECKED_POINTS, MIN_RATIO, N_ALPHAS, glasso_violation
from solvers.harness import measure, serve


def path(X, method):
    scores = pyhuge.huge_npn(X, npn_func="truncation")
    return pyhuge.huge(scores, nlambda=N_ALPHAS, lambda_min_ratio=MIN_RATIO, method=method)


def main(X, method, task):
    if task == "stars":
        timing = measure(
            lambda: pyhuge.huge_select(path(X, method), "stars", stars_thresh=0.1, rep_num=20), warm_up=False
        )
        return {"seconds": timing.best, "adjacency": timing.result.refit.toarray()}
    timing = measure(lambda: path(X, method), warm_up=False)
    fit = timing.result
    result = {"seconds": timing.best}
    if method == "mb":
        graphs = np.array([sparse.csr_array(fit.path[i]).toarray() for i in CHECKED_POINTS])
        return result | {"graphs": graphs, "alphas": fit.lambda_path[CHECKED_POINTS], "scores": fit.data}
    # pyhuge penalises the diagonal too, which is the same as adding alpha to that of the correlation.
    correlation, identity = np.corrcoef(fit.data.T), np.eye(X.shape[1])
    pairs = [(fit.lambda_path[i], fit.icov[i]) for i in CHECKED_POINTS]
    return result | {"violation": max(glasso_violation(correlation + a * identity, P, a) for a, P in pairs)}


if __name__ == "__main__":
    serve(main)
