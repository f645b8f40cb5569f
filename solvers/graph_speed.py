"""The graphs' speed beside pyhuge and adelie, from raw X on one thread.

Cases: neighborhood, glasso and stars (each on the simulated graph, and with --data on the stock returns),
and additive.
"""

import numpy as np

from solvers.graph_checks import CHECKED_POINTS, MIN_RATIO, N_ALPHAS, glasso_violation
from solvers.harness import Peers, Report, make_parser, measure, ratio, stock_returns
from spamtree import AdditiveGraphicalModel, CopulaGraphicalModel
from spamtree.datasets import make_graph, make_nonlinear_graph
from spamtree.model_selection import StARS, fit_path


def timed_path(X, **settings):
    model = CopulaGraphicalModel(**settings)
    return measure(lambda: fit_path(model, X, n_alphas=N_ALPHAS, min_ratio=MIN_RATIO))


def wrong_edges(X, alphas, graphs, correlation):
    """How many pairs differ from neighbourhoods solved to rounding."""
    exact = (CopulaGraphicalModel(alpha, correlation=correlation, tol=1e-11).fit(X) for alpha in alphas)
    return sum(
        int((model.adjacency_ != graph).sum()) // 2 for model, graph in zip(exact, graphs, strict=True)
    )


def neighborhood(X, peers):
    ours, peer = timed_path(X), peers.run("peers", "graph_pyhuge.py", X=X, method="mb", task="path")
    graphs = [ours.result[i].adjacency_ for i in CHECKED_POINTS]
    error = wrong_edges(X, ours.result.alphas[CHECKED_POINTS], graphs, "normal_scores")
    peer_error = wrong_edges(peer["scores"], peer["alphas"], peer["graphs"], "pearson") if peer else None
    yield row("wrong edges", ours.best, error, peer.get("seconds"), peer_error)


def glasso(X, peers):
    """At the default tolerance, and if that is less accurate than pyhuge, at the first that is not."""
    peer = peers.run("peers", "graph_pyhuge.py", X=X, method="glasso", task="path")
    for tol in (None, 1e-11, 1e-12, 1e-13, 1e-14):
        ours = timed_path(X, method="glasso", tol=tol)
        models = (ours.result[i] for i in CHECKED_POINTS)
        error = max(glasso_violation(model.correlation_, model.precision_, model.alpha_) for model in models)
        is_matched = error <= peer.get("violation", np.inf)
        if tol is None or is_matched or tol == 1e-14:
            yield row(f"violation, {tol=}", ours.best, error, peer.get("seconds"), peer.get("violation"))
        if is_matched:
            return


def stars(X, peers):
    model = CopulaGraphicalModel(selection=StARS(n_alphas=N_ALPHAS, min_ratio=MIN_RATIO))
    model.fit(X[:, :20])
    ours = measure(lambda: model.fit(X), warm_up=False)
    peer = peers.run("peers", "graph_pyhuge.py", X=X, method="mb", task="stars")
    edges = int(peer["adjacency"].sum()) // 2 if peer else None
    yield row("edges", ours.best, int(model.adjacency_.sum()) // 2, peer.get("seconds"), edges)


def additive(tiny, peers):
    """Beside d times adelie's path for one column on the rest, whose basis is built only once."""
    data = make_nonlinear_graph(*((100, 10) if tiny else (500, 200)))
    AdditiveGraphicalModel().fit(data.X[:, :10])
    ours = measure(lambda: AdditiveGraphicalModel().fit(data.X), warm_up=False)
    peer = peers.run("adelie", "graph_adelie.py", X=data.X)
    return row("F1", ours.best, data.f1(ours.result.adjacency_), peer.get("seconds"), None)


def row(measured, seconds, value, peer_seconds, peer_value):
    times = {"seconds": seconds, "peer seconds": peer_seconds, "ratio": ratio(peer_seconds, seconds)}
    return times | {"measure": measured, "ours": value, "peer's": peer_value}


ON_TABLES = {case.__name__: case for case in (neighborhood, glasso, stars)}
CASES = [*ON_TABLES, "additive"]


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument(
        "--tables", nargs="+", choices=["simulated", "stocks"], default=["simulated", "stocks"]
    )
    options = parser.parse_args()
    peers, report = Peers(options), Report("graph_speed", options.output)
    tables = {"simulated": make_graph(*((100, 30) if options.tiny else (500, 1000))).X}
    if options.data is not None:
        tables["stocks"] = stock_returns(options.data)[0].to_numpy()[:, : 30 if options.tiny else None]
    for case in options.cases:
        if case == "additive":
            report.add({"case": case, "data": "chains"} | additive(options.tiny, peers))
            continue
        for name in (name for name in options.tables if name in tables):
            for cells in ON_TABLES[case](tables[name], peers):
                report.add({"case": case, "data": name} | cells)


if __name__ == "__main__":
    main()
