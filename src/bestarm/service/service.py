"""All that the routes can do."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

from bestarm.service import changes, editing
from bestarm.service.addresses import check_webhook
from bestarm.service.backroom import exports
from bestarm.service.backroom.pool import Backroom
from bestarm.service.batching import Batcher
from bestarm.service.clock import Clock
from bestarm.service.experiment import Arm, Plan, State
from bestarm.service.janitor import Janitor
from bestarm.service.refusals import Refusal, about
from bestarm.service.routing import Assigned, Visit
from bestarm.service.storage import experiments
from bestarm.service.storage.database import Database
from bestarm.service.storage.experiments import Record
from bestarm.service.storage.prepared import upsert
from bestarm.service.storage.tables import heartbeat
from bestarm.service.storage.threads import Threads, finished, patiently
from bestarm.service.traffic.dispatching import Dispatcher, Flag, Keep, Visits
from bestarm.service.traffic.erasing import Erased, erase
from bestarm.service.traffic.merging import Alias, Joined
from bestarm.service.traffic.receipts import Converted, Recorded
from bestarm.service.traffic.recording import Sent
from bestarm.service.traffic.streaming import Events
from bestarm.service.webhooks import Webhooks
from bestarm.service.workshop.process import Workshop

_SECONDS_A_HEARTBEAT = 0.1
_ITEMS_AN_ALIAS = 50  # it is about as much work as so many assignments


class Options(NamedTuple):
    """What the service was started with."""

    keep_days: int | None = None
    allow_private_webhooks: bool = False


class Service:
    def __init__(
        self,
        database: Database,
        backroom: Backroom,
        options: Options,
        now: Callable[[], float] = time.time,
    ) -> None:
        self.now, self.backroom, self._options = now, backroom, options
        self.workshop = Workshop()
        self.threads = threads = Threads(database)
        self.clock = Clock(threads, backroom, now)
        self._janitor = Janitor(threads, now, options.keep_days)
        self._webhooks = Webhooks(threads, now, options.allow_private_webhooks)
        self._dispatcher = dispatcher = Dispatcher(database, now)
        # A read of SQLite waits for no lock, and takes less than handing it to a thread does.
        self._look_ups = Batcher(dispatcher.look_up, None if database.file else threads.reader)
        self._enrolments = Batcher(dispatcher.enrol, threads.writer)
        self._events = Batcher(dispatcher.record, threads.writer)
        self._aliases = Batcher(dispatcher.join, threads.writer)
        self._keeps = Batcher(dispatcher.keep, threads.writer)
        self._heartbeat: asyncio.Task[None] | None = None
        self._next_heartbeat = 0.0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        chores = (self.clock.run(), self._janitor.run(), self._webhooks.run())
        tasks = list(map(asyncio.create_task, chores))
        yield
        for task in tasks:
            task.cancel()
        for batcher in (self._look_ups, self._enrolments, self._events, self._aliases, self._keeps):
            await batcher.close()
        self.backroom.close()
        self.workshop.close()
        self.threads.close()

    async def assign(
        self, key: str, visits: Sequence[Visit], is_trusted: bool
    ) -> list[Assigned | Refusal]:
        work = Visits(key, visits, is_trusted)
        replies = await self._look_ups.submit(work, len(visits))
        if None in replies:
            return await patiently(partial(self._enrolments.submit, work, len(visits)))
        return replies

    async def convert(
        self, key: str, conversions: Sequence[Sent], is_trusted: bool
    ) -> list[Converted | Refusal]:
        return await self._events.submit(Events(conversions, is_trusted, key), len(conversions))

    async def record(self, events: Sequence[Sent], is_trusted: bool) -> list[Recorded | Refusal]:
        return await self._events.submit(Events(events, is_trusted), len(events))

    async def join(self, alias: Alias) -> list[Joined | Refusal]:
        return await self._aliases.submit(alias, _ITEMS_AN_ALIAS)

    async def erase(self, unit: str) -> Erased:
        return await self.threads.write(erase, unit)

    async def flags(self, visit: Visit, is_trusted: bool) -> list[Flag]:
        """Give a unit's arm in every experiment. That writes one row at most, and counts nothing."""
        now = self.now()
        found = self.threads.others.submit(self._dispatcher.flags, visit, is_trusted)
        flags, to_keep = await finished(found)
        if to_keep:
            await self._keeps.submit(Keep(to_keep, now))
        return flags

    async def stored(self, key: str) -> Record:
        return await self.threads.read(experiments.get, key)

    async def create(self, plan: Plan, state: State = "running") -> None:
        self._check_webhook(plan)
        await self.threads.write(changes.create, plan, self.now(), state)

    async def edit(self, key: str, revise: Callable[[Plan], Plan]) -> None:
        def checked(plan: Plan) -> Plan:
            before, revised = plan.webhook, revise(plan)
            if revised.webhook != before:
                self._check_webhook(revised)
            return revised

        await self._change(editing.edit, key, checked)

    async def delete(self, key: str) -> None:
        await self._change(changes.delete, key)
        self._janitor.wake()

    async def set_state(self, key: str, state: State, rolled_out: str | None = None) -> None:
        await self._change(changes.set_state, key, state, rolled_out)

    async def add_arm(self, key: str, arm: Arm) -> None:
        await self.clock.advance(key, partial(changes.add_arm, arm))

    async def retire_arm(self, key: str, name: str) -> None:
        await self.clock.advance(key, partial(changes.retire_arm, name))

    async def restore_arm(self, key: str, name: str) -> None:
        await self.clock.advance(key, partial(changes.restore_arm, name))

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

    async def _change(self, change: Callable[..., None], *arguments: Any) -> None:
        """The change gets the time as its last argument."""
        await patiently(lambda: self.threads.write(change, *arguments, self.now()))

    def _check_webhook(self, plan: Plan) -> None:
        if plan.webhook is not None:
            with about("webhook"):
                check_webhook(plan.webhook, self._options.allow_private_webhooks)
