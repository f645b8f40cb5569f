"""On a real cluster of worker processes, reached over loopback."""

import os
from functools import partial

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.linear_model import LinearRegression

from spamtree.datasets import make_sobolev
from spamtree.model_selection import CrossValidation, StARS, compare, rate_study, stability_selection
from spamtree.model_selection.parallel import Workers

from .toy import LassoProblem, ToyLasso, linear_data

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("dask")
X, y = linear_data(400)


@pytest.fixture(scope="module")
def client():
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    client.wait_for_workers(2)
    return partial(parallel_config, backend="dask", client=client)


JOBS = {
    "folds": lambda: (
        ToyLasso(refits=(False, True), selection=CrossValidation(n_alphas=8)).fit(X, y).selection_.table
    ),
    "stars": lambda: ToyLasso(selection=StARS(n_alphas=12, n_subsamples=4)).fit(X, y).selection_.table,
    "stability": lambda: stability_selection(ToyLasso(), X, y, n_pairs=3, max_selected=5).table,
    "compare": lambda: compare([ToyLasso(selection=CrossValidation(2, n_alphas=5))], X, y).folds["loss"],
    "study": lambda: rate_study(
        [LinearRegression()], make_sobolev, "n_samples", [150, 300], n_replicates=2, n_test=50, verbose=0
    ).table["risk"],
}


@pytest.mark.parametrize("job", JOBS)
def test_a_cluster_gives_the_serial_result(on_cluster, job):
    with on_cluster():
        remote = JOBS[job]()
    assert remote.equals(JOBS[job]())


class Tracked:
    """Data that notes each process in which it is unpacked."""

    def __init__(self, log):
        self.log, self.values = log, np.arange(100_000)

    def __setstate__(self, state):
        vars(self).update(state)
        with self.log.open("a") as file:
            print(os.getpid(), file=file)


def look_up(shared, index):
    return shared.values[index], os.getpid()


def test_data_reaches_each_worker_once(on_cluster, client, tmp_path):
    log = tmp_path / "arrivals"
    with on_cluster(), Workers(Tracked(log), None) as workers:
        values, processes = zip(
            *workers.map(look_up, range(20)), *workers.map(look_up, range(20, 40)), strict=True
        )
    assert list(values) == list(range(40))
    assert os.getpid() not in processes
    assert sorted(map(int, log.read_text().split())) == sorted(client.run(os.getpid).values())


class FatalProblem(LassoProblem):
    """The first worker to reach the middle of a fold's path dies there, without a word."""

    def subset(self, rows):
        problem = super().subset(rows)
        problem.token = self.token
        return problem

    def solve(self, alphas, variant):
        for index, fit in enumerate(super().solve(alphas, variant)):
            if index == 3 and os.getpid() != self.token[1]:
                try:
                    self.token[0].unlink()
                except FileNotFoundError:
                    pass
                else:
                    os._exit(1)
            yield fit


def test_losing_a_worker_midway_changes_nothing(on_cluster, tmp_path):
    token = tmp_path / "one life"
    token.touch()
    model = ToyLasso(selection=CrossValidation(8, n_alphas=10))
    problem = FatalProblem(model._problem(X, y, None).sample)
    problem.token = (token, os.getpid())
    with on_cluster():
        remote = model._fit(problem).selection_.table
    assert not token.exists()
    assert remote.equals(model.fit(X, y).selection_.table)
