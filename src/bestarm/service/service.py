"""All that the routes can do."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from bestarm.service import changes
from bestarm.service.backroom import exports
from bestarm.service.backroom.pool import Backroom
from bestarm.service.batching import Batcher
from bestarm.service.clock import Clock
from bestarm.service.experiment import Arm, Plan, State
from bestarm.service.refusals import Refusal
from bestarm.service.routing import Assigned, Visit
from bestarm.service.storage.database import Database
from bestarm.service.storage.prepared import upsert
from bestarm.service.storage.tables import heartbeat
from bestarm.service.storage.threads import Threads, finished, patiently
from bestarm.service.traffic.converting import Conversion, Converted
from bestarm.service.traffic.dispatching import Dispatcher, Flag, Keep, Work

_SECONDS_A_HEARTBEAT = 0.1


class Service:
    def __init__(
        self, database: Database, backroom: Backroom, now: Callable[[], float] = time.time
    ) -> None:
        self.now, self.backroom = now, backroom
        self.threads = threads = Threads(database)
        self.clock = Clock(threads, backroom, now)
        self._dispatcher = dispatcher = Dispatcher(database, now)
        # A read of SQLite waits for no lock, and takes less than handing it to a thread does.
        self._reads = Batcher(dispatcher.read, None if database.file else threads.reader)
        self._writes = Batcher(dispatcher.write, threads.writer)
        self._keeps = Batcher(dispatcher.keep, threads.writer)
        self._heartbeat: asyncio.Task[None] | None = None
        self._next_heartbeat = 0.0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        ticking = asyncio.create_task(self.clock.run())
        yield
        ticking.cancel()
        for batcher in (self._reads, self._writes, self._keeps):
            await batcher.close()
        self.backroom.close()
        self.threads.close()

    async def assign(
        self, key: str, visits: Sequence[Visit], is_trusted: bool
    ) -> list[Assigned | Refusal]:
        work = Work(key, visits, is_trusted)
        replies = await self._reads.submit(work, len(visits))
        return await self._write(work) if None in replies else replies

    async def convert(
        self, key: str, conversions: Sequence[Conversion], is_trusted: bool
    ) -> list[Converted | Refusal]:
        return await self._write(Work(key, conversions, is_trusted))

    async def flags(self, visit: Visit, is_trusted: bool) -> list[Flag]:
        """Give a unit's arm in every experiment. That writes one row at most, and counts nothing."""
        now = self.now()
        found = self.threads.others.submit(self._dispatcher.flags, visit, is_trusted)
        flags, has_drawn = await finished(found)
        if has_drawn:
            await self._keeps.submit(Keep(visit.unit, now))
        return flags

    async def create(self, plan: Plan) -> None:
        await self.threads.write(changes.create, plan, self.now())

    async def set_state(self, key: str, state: State, rolled_out: str | None = None) -> None:
        await patiently(partial(self.threads.write, changes.set_state, key, state, rolled_out))

    async def add_arm(self, key: str, arm: Arm) -> None:
        await self.clock.advance(key, partial(changes.add_arm, arm))

    async def retire_arm(self, key: str, name: str) -> None:
        await self.clock.advance(key, partial(changes.retire_arm, name))

    async def about(self, key: str, job: Callable[..., Any], *arguments: Any) -> Any:
        """Run a job of the backroom on an experiment that is up to date."""
        await self.clock.catch_up(key)
        return await self.backroom.run(job, key, *arguments)

    async def export(self, key: str, kind: exports.Kind) -> AsyncIterator[bytes]:
        """The first part is read at once, so that an error comes before the reply's status."""
        first, start = await self.about(key, exports.first_part, kind)

        async def parts() -> AsyncIterator[bytes]:
            yield first
            bookmark = start
            while bookmark:
                part, bookmark = await self.backroom.run(exports.next_part, bookmark)
                yield part

        return parts()

    async def check_health(self) -> None:
        """Make a write. Callers need no token, so all those of a moment share one."""
        if self._heartbeat is None:
            self._heartbeat = asyncio.create_task(self._beat())
        await asyncio.shield(self._heartbeat)

    async def _beat(self) -> None:
        await asyncio.sleep(self._next_heartbeat - time.monotonic())
        try:
            await self.threads.write(upsert, heartbeat, [(0, self.now())])
        finally:
            self._heartbeat, self._next_heartbeat = None, time.monotonic() + _SECONDS_A_HEARTBEAT

    async def _write(self, work: Work) -> list[Any]:
        return await patiently(partial(self._writes.submit, work, len(work.items)))
