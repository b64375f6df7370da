"""A process of its own, with limits, so that no upload can hold up traffic or its analyses."""

import asyncio
import multiprocessing
import signal
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from bestarm.service.backroom.pool import step_back
from bestarm.service.refusals import Refusal

Result = TypeVar("Result")
MOST_SECONDS, MOST_GIGABYTES, _MOST_WAITING = 120, 8, 5


class Workshop:
    """It does one job at a time, and starts when it is first needed."""

    def __init__(self) -> None:
        self._pool, self._turn, self._waiting = _new_pool(), asyncio.Lock(), 0

    async def run(self, job: Callable[..., Result], *arguments: Any) -> Result:
        if self._waiting >= _MOST_WAITING:
            raise Refusal(429, "Several analyses are under way. Try again in a minute.")
        self._waiting += 1
        try:
            async with self._turn:
                return await self._run(job, arguments)
        finally:
            self._waiting -= 1

    def warm_up(self, job: Callable[[], None]) -> None:
        """Start it while a person is still choosing their file."""
        try:
            self._pool.submit(job)
        except BrokenExecutor:
            self._pool = _new_pool()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    async def _run(self, job: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        try:
            return await asyncio.wrap_future(self._pool.submit(_do, job, arguments, MOST_SECONDS))
        except (BrokenExecutor, MemoryError):
            self._pool = _new_pool()
            raise Refusal(
                413,
                f"This was stopped, at the limit of {MOST_SECONDS} seconds or of {MOST_GIGABYTES} GB "
                "of memory. Export fewer columns, or totals by day; the bestarm command has no such limit.",
            ) from None


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_limits)


def _set_limits() -> None:
    step_back()
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # its limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_GIGABYTES << 30, MOST_GIGABYTES << 30))
        with suppress(OSError):  # a machine with less memory is to end this process first
            Path("/proc/self/oom_score_adj").write_text("1000")


def _do(job: Callable[..., Result], arguments: tuple[Any, ...], seconds: int) -> Result:
    """The alarm ends the process, wherever it is."""
    alarm: Callable[[int], object] = getattr(signal, "alarm", lambda _: None)
    alarm(seconds)
    try:
        return job(*arguments)
    finally:
        alarm(0)
