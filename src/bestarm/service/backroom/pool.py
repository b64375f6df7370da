"""The processes of the backroom. A thread would hold Python's lock, and a crash there would be ours."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from functools import cache
from typing import Any, TypeVar

from bestarm.service.backroom.orphans import end_with_the_parent
from bestarm.service.refusals import Refusal, unavailable
from bestarm.service.storage.database import Database, is_an_outage
from bestarm.service.storage.threads import finished

Result = TypeVar("Result")
_PROCESSES, _MOST_WAITING, _MOST_SECONDS = 2, 200, 300


def processes() -> Executor:
    """They start when they are first needed."""
    return ProcessPoolExecutor(_PROCESSES, multiprocessing.get_context("spawn"), step_back)


class Backroom:
    def __init__(self, address: str, new_pool: Callable[[], Executor] = processes) -> None:
        self._address, self._new_pool, self._pool = address, new_pool, new_pool()
        self._waiting = 0

    async def run(self, job: Callable[..., Result], *arguments: Any) -> Result:
        """Call `job` in a transaction that reads, with that connection first."""
        if self._waiting >= _MOST_WAITING:
            raise Refusal(429, "Too many pages and exports are waiting. Try again in a moment.")
        self._waiting += 1
        try:
            for _ in range(2):  # the process may have died of another job
                pool = self._pool
                try:
                    return await finished(
                        pool.submit(_do, self._address, job, arguments), _MOST_SECONDS
                    )
                except BrokenExecutor:
                    self._pool = self._new_pool() if pool is self._pool else self._pool
        finally:
            self._waiting -= 1
        raise Refusal(503, "The process that analyzes has stopped. Check the machine's memory.")

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _do(address: str, job: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    try:
        return database_at(address).run(job, *arguments, writes=False)
    except Exception as error:
        if is_an_outage(error):
            raise unavailable() from None
        raise


@cache
def database_at(address: str) -> Database:
    return Database(address)


def step_back() -> None:
    """Leave the processor to the traffic, and the signals to the server; and end when it does."""
    if hasattr(os, "nice"):
        os.nice(19)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_the_parent()
