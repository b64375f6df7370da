"""Commit all waiting requests together: one flush to disk then serves many, and none is answered early."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from bestarm.service.models import Refusal
from bestarm.service.store import Store, Work
from bestarm.service.traffic import Reply

_MOST_ITEMS, _MOST_WAITING = 4000, 50_000


class Batcher:
    def __init__(self, store: Store) -> None:
        self._store, self._thread = store, ThreadPoolExecutor(1, "writer")
        self._waiting: list[tuple[Work, asyncio.Future[list[Reply]]]] = []
        self._items = 0
        self._draining: asyncio.Task[None] | None = None

    def submit(self, work: Work) -> "asyncio.Future[list[Reply]]":
        if self._items > _MOST_WAITING:
            raise Refusal(429, "Too many requests are waiting. Try again in a moment.")
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((work, future))
        self._items += len(work.items)
        self._draining = self._draining or asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            count = size = 0
            while count < len(self._waiting) and size < _MOST_ITEMS:
                size, count = size + max(len(self._waiting[count][0].items), 1), count + 1
            batch, self._waiting = self._waiting[:count], self._waiting[count:]
            works = [work for work, _ in batch]
            self._items -= sum(len(work.items) for work in works)
            try:
                outcomes: list[list[Reply] | Exception] = list(
                    await asyncio.wrap_future(self._thread.submit(self._store.serve, works))
                )
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if future.done():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
        self._draining = None

    async def close(self) -> None:
        if self._draining:
            await self._draining
        self._thread.shutdown()
