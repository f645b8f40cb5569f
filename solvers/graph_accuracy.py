"""The graphs' accuracy.

Cases: published (the simulation of Liu, Lafferty and Wasserman), default (F1 beside the best point of the
path), additive (beside the copula), and with --data, stocks and sachs beside huge.
"""

import numpy as np

from solvers.harness import Peers, Report, make_parser, read, stock_returns
from spamtree import AdditiveGraphicalModel, CopulaGraphicalModel
from spamtree.datasets import GraphData, make_graph, make_nonlinear_graph, make_nonparanormal
from spamtree.model_selection import fit_path

# Mean false positives and false negatives of the graphical lasso at its best alpha, as the paper prints them.
PUBLISHED = {
    (1000, "cdf"): ("0.10 / 0.05", "3.73 / 7.24"),
    (500, "cdf"): ("0.58 / 1.10", "3.18 / 17.54"),
    (200, "cdf"): ("2.03 / 7.13", "0.01 / 24.03"),
    (1000, "cube"): ("0.27 / 0.35", "2.89 / 4.97"),
    (500, "cube"): ("1.17 / 2.56", "4.00 / 13.09"),
    (200, "cube"): ("2.82 / 14.53", "0.37 / 24.01"),
}
CHOICES = {
    "default": CopulaGraphicalModel(),
    "AND rule": CopulaGraphicalModel(rule="and"),
    "glasso": CopulaGraphicalModel(method="glasso"),
    "StARS": CopulaGraphicalModel(selection="stars"),
}


def fewest_errors(data, correlation):
    model = CopulaGraphicalModel(method="glasso", correlation=correlation)
    path = fit_path(model, data.X, n_alphas=50, min_ratio=0.15)
    return min((data.errors(point.adjacency_) for point in path), key=sum)


def published(options):
    for (n, transform), printed in PUBLISHED.items():
        runs = [
            make_nonparanormal(n, transform=transform, random_state=s)
            for s in range(2 if options.tiny else 100)
        ]
        cells = {"n": n, "map": transform}
        for name, correlation, paper in zip(
            ("copula", "Pearson"), ("normal_scores", "pearson"), printed, strict=True
        ):
            errors = np.array([fewest_errors(data, correlation) for data in runs])
            cells |= {name: "{:.2f} / {:.2f}".format(*errors.mean(axis=0)), f"{name}, paper": paper}
            if name == "copula":
                cells["standard error of the sum"] = errors.sum(axis=1).std(ddof=1) / np.sqrt(len(runs))
        yield cells


def default_and_best(data):
    model = CopulaGraphicalModel().fit(data.X)
    # The default's own grid, down to well below the noise level.
    top, floor = model.selection_.table["alpha"].iloc[0], 2.3 / np.sqrt(len(data.X))
    steps = max(int(49 * np.log10(top / floor)), 1)
    path = fit_path(CopulaGraphicalModel(), data.X, n_alphas=steps + 1, min_ratio=10 ** (-steps / 49))
    return data.f1(model.adjacency_), max(data.f1(point.adjacency_) for point in path)


def default(options):
    sizes = (
        [(200, 30, 1)] if options.tiny else [(500, 1000, 3), (500, 200, 10), (2000, 100, 10), (100, 300, 5)]
    )
    for n, d, n_seeds in sizes:
        for structure in ("random", "hub", "band", "scale_free"):
            runs = (make_graph(n, d, structure=structure, random_state=100 + s) for s in range(n_seeds))
            chosen, best = np.mean([default_and_best(data) for data in runs], axis=0)
            yield {
                "n x d": f"{n} x {d}",
                "graph": structure,
                "default": chosen,
                "best": best,
                "loss": best - chosen,
            }


def additive(options):
    n, d, n_seeds = (100, 10, 1) if options.tiny else (500, 50, 5)
    for name, make in {"non-monotone chains": make_nonlinear_graph, "random copula": make_graph}.items():
        runs = [make(n, d, random_state=100 + seed) for seed in range(n_seeds)]
        models = {"additive": AdditiveGraphicalModel(), "copula": CopulaGraphicalModel()}
        yield {"truth": name} | {
            label: np.mean([data.f1(model.fit(data.X).adjacency_) for data in runs])
            for label, model in models.items()
        }


def graphs_of(X, options, choices):
    theirs = Peers(options).cached("r", "graph_huge.R", X=X)
    ours = {name: model.fit(X).adjacency_ for name, model in choices.items()}
    return ours | {f"huge, {name}": theirs[name] != 0 for name in ("ric", "stars", "ebic") if theirs}


def stocks(options):
    returns, sectors = stock_returns(options.data)
    d = 30 if options.tiny else len(sectors)
    same = np.equal.outer(*[sectors.to_numpy(dtype=object)[:d]] * 2)
    for name, adjacency in graphs_of(returns.to_numpy()[:, :d], options, CHOICES).items():
        yield {"model": name, "edges": int(adjacency.sum()) // 2, "within a sector": same[adjacency].mean()}


def sachs(options):
    table, edges = read("sachs", options.data), read("sachs_edges", options.data)
    truth = np.zeros((table.shape[1],) * 2, dtype=bool)
    truth[table.columns.get_indexer(edges["source"]), table.columns.get_indexer(edges["target"])] = True
    data = GraphData(table.to_numpy(), truth | truth.T, None)
    graphs = graphs_of(data.X, options, CHOICES)
    graphs["best on our path"] = max(
        (m.adjacency_ for m in fit_path(CHOICES["default"], data.X)), key=data.f1
    )
    for name, adjacency in graphs.items():
        yield {"model": name, "edges": int(adjacency.sum()) // 2, "F1": data.f1(adjacency)}


CASES = {case.__name__: case for case in (published, default, additive, stocks, sachs)}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    options = parser.parse_args()
    for name in options.cases:
        if options.data is not None or name not in ("stocks", "sachs"):
            report = Report(f"graph_{name}", options.output)
            for cells in CASES[name](options):
                report.add(cells)


if __name__ == "__main__":
    main()
