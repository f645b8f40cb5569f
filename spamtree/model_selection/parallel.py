"""The one parallel loop: threads by default, or whichever joblib backend the caller has chosen."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from joblib import Parallel, delayed, parallel_config
from joblib.parallel import ThreadingBackend, get_active_backend

from spamtree.inputs.checks import check_number
from spamtree.model_selection.blas import single_threaded_blas

Item = TypeVar("Item")
Result = TypeVar("Result")


def run(
    function: Callable[[Any, Item], Result],
    tasks: Iterable[Item],
    *,
    shared: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    description: str = "",
) -> list[Result]:
    """Return ``[function(shared, task) for task in tasks]``, computed in parallel.

    ``shared`` reaches each worker once, and must not be modified. Loops inside a task run serially.
    """
    with Workers(shared, n_jobs) as workers:
        return workers.map(function, tasks, verbose=verbose, description=description)


def check_n_jobs(n_jobs: Any) -> None:
    """Refuse anything but None or a count as joblib reads it."""
    if check_number(n_jobs, "n_jobs", integer=True, allow=[None]) == 0:
        raise ValueError("n_jobs=0 means nothing; use 1 for one thread, or -1 for all of them.")


def progress(
    items: Iterable[Item], verbose: int, description: str, total: int | None = None
) -> Iterable[Item]:
    """``items``, behind a progress bar if ``verbose``."""
    if not verbose:
        return items
    from tqdm.auto import tqdm

    return tqdm(items, desc=description, total=total, leave=False)


class Workers:
    """Workers that hold ``shared`` over several calls of ``map``, inside a ``with`` block.

    Attributes
    ----------
    count : how many tasks run at once.
    share_memory : whether tasks run in this process, so that what they change in their arguments lasts.
    """

    def __init__(self, shared: Any, n_jobs: int | None) -> None:
        check_n_jobs(n_jobs)
        self._backend = get_active_backend(prefer="threads")[0]
        self._n_jobs = n_jobs or get_active_backend()[1] or self._backend.default_n_jobs
        self._parcel = _Parcel(shared)
        self._sent: Any = self._parcel
        self._threads: ThreadPoolExecutor | None = None
        self._cleanup = ExitStack()
        self.count: int = 1 if self._n_jobs == 1 else self._backend.effective_n_jobs(self._n_jobs)
        self.share_memory: bool = self.count == 1 or getattr(self._backend, "uses_threads", False)

    def __enter__(self) -> Self:
        if self.count == 1:
            return self
        if self.share_memory:
            self._cleanup.enter_context(single_threaded_blas())
        if type(self._backend) is ThreadingBackend:
            # joblib looks for results every 10 ms, which is longer than many of a search's rounds last.
            self._threads = ThreadPoolExecutor(self.count)
            self._cleanup.callback(self._threads.shutdown, wait=False, cancel_futures=True)
        elif hasattr(self._backend, "client"):
            self._broadcast(self._backend.client)
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def _broadcast(self, client: Any) -> None:
        """Put a copy on every Dask worker. joblib would put it on one, and it would be lost with that."""
        if client.amm.running():  # The memory manager would delete all copies but one between rounds.
            client.amm.stop()
            self._cleanup.callback(client.amm.start)
        self._sent = client.scatter(self._parcel, broadcast=True, hash=False)
        self._cleanup.callback(self._sent.release)

    def map(
        self,
        function: Callable[[Any, Item], Result],
        tasks: Iterable[Item],
        *,
        verbose: int = 0,
        description: str = "",
    ) -> list[Result]:
        """Return ``[function(shared, task) for task in tasks]``."""
        tasks = list(tasks)
        results: Iterable[Result]
        if self.count == 1:
            results = (function(self._parcel.content, task) for task in tasks)
        elif self._threads:
            results = self._threads.map(lambda task: _call_alone(function, self._parcel, task), tasks)
        else:
            streams = verbose and self._backend.supports_return_generator
            loop = Parallel(self._n_jobs, prefer="threads", return_as="generator" if streams else "list")
            results = loop(delayed(_call)(_Job(function, task, self._parcel), self._sent) for task in tasks)
        return list(progress(results, verbose, description, len(tasks)))


class _Parcel:
    """Hides its content from Dask, which would look inside containers and scatter arrays on its own."""

    def __init__(self, content: Any) -> None:
        self.content = content


class _Job:
    """A task. Until it travels it holds the data too: joblib runs it here if one Dask worker is left."""

    def __init__(self, function: Callable[..., Any], task: Any, at_home: _Parcel | None = None) -> None:
        self.function, self.task, self.at_home = function, task, at_home

    def __reduce__(self) -> tuple[Any, ...]:
        return _Job, (self.function, self.task)


def _call(job: _Job, sent: _Parcel) -> Any:
    return _call_alone(job.function, job.at_home or sent, job.task)


def _call_alone(function: Callable[[Any, Item], Result], parcel: _Parcel, task: Item) -> Result:
    with parallel_config(backend="sequential"):
        return function(parcel.content, task)
