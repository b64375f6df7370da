"""The threads on which a server waits for its database."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from bestarm.service.refusals import Busy, unavailable
from bestarm.service.storage.database import WAIT_SECONDS, Database

Result = TypeVar("Result")
DEADLINE_SECONDS = WAIT_SECONDS + 5.0


class Threads:
    """All writes take turns on one thread, since SQLite's own way to wait for its lock is to sleep.

    Traffic has a `reader` to itself.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self.reader, self.writer = ThreadPoolExecutor(1, "reader"), ThreadPoolExecutor(1, "writer")
        self.others = ThreadPoolExecutor(2, "others")

    async def read(self, work: Callable[..., Result], *arguments: Any) -> Result:
        run = partial(self._database.run, work, *arguments, writes=False)
        return await finished(self.others.submit(run))

    async def write(self, work: Callable[..., Result], *arguments: Any) -> Result:
        run = partial(self._database.run, work, *arguments, writes=True)
        return await finished(self.writer.submit(run))

    def close(self) -> None:
        for threads in (self.reader, self.writer, self.others):
            threads.shutdown()
        self._database.engine.dispose()


async def finished(work: Future[Result], seconds: float | None = None) -> Result:
    """A pooler that has lost its database may keep a query waiting for minutes."""
    try:
        async with asyncio.timeout(seconds or DEADLINE_SECONDS):
            return await asyncio.wrap_future(work)
    except TimeoutError:
        raise unavailable() from None


async def patiently(attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Try again for as long as another process has the experiment, but not for ever."""
    began = time.monotonic()
    while True:
        try:
            return await attempt()
        except Busy:
            if (waited := time.monotonic() - began) > WAIT_SECONDS:
                raise unavailable() from None
            await asyncio.sleep(random.uniform(0.001, 0.002 + waited / 10))
