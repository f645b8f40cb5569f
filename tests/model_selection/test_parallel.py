import threading

import numpy as np
import pytest
from joblib import parallel_config
from threadpoolctl import threadpool_info, threadpool_limits

from spamtree.model_selection import CrossValidation, StARS
from spamtree.model_selection.parallel import Workers, run

from .toy import ToyLasso, linear_data


def blas_threads(*_):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("n_jobs", [None, 2, -1])
def test_results_come_in_order_with_a_progress_bar(n_jobs, capsys):
    assert run(pow, range(5), shared=2, n_jobs=n_jobs, verbose=1, description="powers") == [1, 2, 4, 8, 16]
    assert "powers" in capsys.readouterr().err


def test_tasks_really_overlap_and_the_configured_jobs_are_used():
    with parallel_config(n_jobs=2):
        arrivals = run(lambda barrier, _: barrier.wait(timeout=60), range(2), shared=threading.Barrier(2))
    assert sorted(arrivals) == [0, 1]


@pytest.mark.parametrize("n_jobs", [0, "two"])
def test_bad_n_jobs_is_refused_even_if_nothing_runs_in_parallel(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        ToyLasso(alpha=0.1, n_jobs=n_jobs).fit(*linear_data())


def test_inner_loops_are_serial():
    assert run(lambda *_: Workers(None, 4).count, range(2), n_jobs=2) == [1, 1]


def test_blas_has_one_thread_until_the_last_of_overlapping_loops_ends():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert run(blas_threads, range(2), n_jobs=2) == [{1}, {1}]
        first, second = Workers(None, 2).__enter__(), Workers(None, 2).__enter__()
        first.__exit__()
        assert blas_threads() == {1}
        second.__exit__()
        assert blas_threads() == before


def test_an_error_in_a_task_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run(divmod, [1, 0], shared=1, n_jobs=2)


@pytest.mark.parametrize("selection", [CrossValidation(n_alphas=10), StARS(n_alphas=10, n_subsamples=4)])
def test_threads_give_the_serial_result(selection):
    serial, threaded = (
        ToyLasso(refits=(False, True), selection=selection, n_jobs=n_jobs).fit(*linear_data())
        for n_jobs in (1, 2)
    )
    assert serial.selection_.table.equals(threaded.selection_.table)
    np.testing.assert_array_equal(serial.coef_, threaded.coef_)
