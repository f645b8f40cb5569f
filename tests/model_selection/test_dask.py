"""On a real cluster of worker processes, reached over loopback."""

import os
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from joblib import parallel_config

from spamtree import (
    AdditiveGraphicalModel,
    CopulaGraphicalModel,
    DyadicForestRegressor,
    SparseAdditiveRegressor,
)
from spamtree.datasets import make_additive, make_nonlinear_graph
from spamtree.model_selection import EBIC, CrossValidation, StARS, compare, rate_study, stability_selection
from spamtree.model_selection.parallel import Workers

from .toy import ToyLasso

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("dask")
DATA, GRAPH = make_additive(300, 8), make_nonlinear_graph(200, 8)
X, y = DATA.X, DATA.y


@pytest.fixture(scope="module")
def client():
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with (
        # By default the cluster gives up on a worker whose replacement takes 15 s to start.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        # This deletes spare copies of data, by default every 2 s.
        dask.config.set({"distributed.scheduler.active-memory-manager.interval": "20ms"}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    client.wait_for_workers(2, timeout=180)
    return partial(parallel_config, backend="dask", client=client)


def folds():
    model = SparseAdditiveRegressor(rho_ratio=0.03, selection=CrossValidation(n_alphas=8))
    return model.fit(X, y).selection_.table


def subsamples():
    return stability_selection(SparseAdditiveRegressor(), X, y, n_pairs=4, max_selected=5).frequencies


def forest():
    return DyadicForestRegressor(10, degree=1).fit(X, y).predict(X)


def additive_nodes():
    return AdditiveGraphicalModel().fit(GRAPH.X).selection_.table


def study():
    estimators, sizes = [SparseAdditiveRegressor()], [100, 200]
    simulator = partial(make_additive, n_features=8)
    return rate_study(estimators, simulator, "n_samples", sizes, n_replicates=3, verbose=0).table["risk"]


def copula_nodes():
    return (
        CopulaGraphicalModel(method="neighborhood", selection=EBIC(n_alphas=5)).fit(GRAPH.X).selection_.table
    )


def stars():
    return CopulaGraphicalModel(selection=StARS(n_alphas=8, n_subsamples=4)).fit(GRAPH.X).selection_.table


def comparison():
    return compare([ToyLasso(selection=CrossValidation(2, n_alphas=5))], X, y).folds["loss"]


@pytest.mark.parametrize("job", [copula_nodes, stars, comparison])
def test_a_cluster_gives_the_serial_result(on_cluster, job):
    serial = job()
    with on_cluster():
        np.testing.assert_array_equal(job(), serial)


class Mortal(distributed.WorkerPlugin):
    """The first worker to start a second task takes the token and dies, without a word."""

    def __init__(self, token):
        self.token, self.n_started = token, 0

    def transition(self, key, start, finish, **details):
        self.n_started += finish == "executing"
        if self.n_started == 2:
            with suppress(FileNotFoundError):
                self.token.unlink()
                os._exit(1)


@pytest.mark.parametrize("job", [folds, subsamples, forest, additive_nodes, study])
def test_losing_a_worker_midway_changes_nothing(on_cluster, client, tmp_path, job):
    serial, token = job(), tmp_path / "one life"
    token.touch()
    client.register_plugin(Mortal(token), name="mortal")
    with on_cluster():
        remote = job()
    assert not token.exists()
    np.testing.assert_array_equal(remote, serial)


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
