"""Serve all waiting requests together: one flush to disk then serves many, and none is answered early."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, Generic, TypeVar

from bestarm.service.refusals import Outcome, Refusal
from bestarm.service.storage.database import is_an_outage
from bestarm.service.storage.threads import finished

Work = TypeVar("Work")
_MOST_AT_ONCE, _MOST_WAITING = 4000, 50_000  # items


class Batcher(Generic[Work]):
    """`serve` does many works in one transaction, on the `thread`, or else on the event loop."""

    def __init__(
        self, serve: Callable[[Sequence[Work]], list[Outcome]], thread: Executor | None
    ) -> None:
        self._serve, self._thread = serve, thread
        self._waiting: deque[tuple[Work, int, asyncio.Future[list[Any]]]] = deque()
        self._items = 0
        self._draining: asyncio.Task[None] | None = None

    def submit(self, work: Work, items: int = 1) -> "asyncio.Future[list[Any]]":
        if self._items > _MOST_WAITING:
            raise Refusal(429, "Too many requests are waiting. Try again in a moment.")
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((work, items or 1, future))
        self._items += items or 1
        self._draining = self._draining or asyncio.create_task(self._drain())
        return future

    async def close(self) -> None:
        if self._draining:
            await self._draining

    async def _drain(self) -> None:
        while self._waiting:
            works, futures, size = [], [], 0
            while self._waiting and size < _MOST_AT_ONCE:
                work, items, future = self._waiting.popleft()
                works.append(work)
                futures.append(future)
                size += items
            self._items -= size
            outcomes = await self._served(works)
            for future, outcome in zip(futures, outcomes, strict=True):
                if future.done():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
        self._draining = None

    async def _served(self, works: list[Work]) -> list[Outcome]:
        if self._thread is None:
            return self._outcomes(works)
        try:
            return await finished(self._thread.submit(self._outcomes, works))
        except Refusal as refusal:
            return [refusal] * len(works)

    def _outcomes(self, works: list[Work]) -> list[Outcome]:
        """If one work undoes the transaction, halving the batch finds it, and the others go on."""
        try:
            return self._serve(works)
        except Exception as error:
            if len(works) == 1 or is_an_outage(error):
                return [error] * len(works)
        half = len(works) // 2
        return self._outcomes(works[:half]) + self._outcomes(works[half:])
