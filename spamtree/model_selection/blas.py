"""Holds BLAS to one thread while our own threads run, so that the cores are not oversubscribed."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _thread_pools() -> ThreadpoolController:
    """Cached, since finding the libraries takes longer than a small fit."""
    return ThreadpoolController()


class _BlasLimit:
    """Counts its users: the limit is process-wide, so only the last loop to finish may lift it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit = ExitStack()

    @contextmanager
    def single_threaded(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.close()


single_threaded_blas = _BlasLimit().single_threaded
