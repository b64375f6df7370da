"""End periods and close windows when they are due. Traffic never waits for this."""

import asyncio
import logging
import time
from collections.abc import Callable

from bestarm.service import periods
from bestarm.service.backroom.pool import Backroom
from bestarm.service.backroom.reviewing import review
from bestarm.service.experiment import Experiment
from bestarm.service.storage import experiments
from bestarm.service.storage.database import may_pass
from bestarm.service.storage.threads import Threads, patiently

_TICK_SECONDS = 0.2
_SECONDS_AFTER_A_FAULT = 30
_log = logging.getLogger("bestarm")


class Clock:
    """Each worker has one. A revision is reweighed once, whichever of them gets there first."""

    def __init__(self, threads: Threads, backroom: Backroom, now: Callable[[], float]) -> None:
        self._threads, self._backroom, self._now = threads, backroom, now
        self._failed_at: dict[str, float] = {}

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            try:
                await self.catch_up()
            except Exception as error:
                if not may_pass(error):
                    _log.exception("The clock could not look for what is due.")

    async def catch_up(self, only: str | None = None) -> None:
        """An experiment that fails keeps its weights, and is tried again later."""
        for key in await self._threads.read(experiments.due, self._now()):
            is_resting = time.monotonic() < self._failed_at.get(key, -1e9) + _SECONDS_AFTER_A_FAULT
            if only not in (None, key) or is_resting:
                continue
            try:
                await self.advance(key)
            except Exception as error:
                if not may_pass(error):
                    self._failed_at[key] = time.monotonic()
                    _log.exception("The experiment %s could not be advanced.", key)

    async def advance(
        self, key: str, edit: Callable[[Experiment], str | None] | None = None
    ) -> None:
        """An `edit` of the arms ends the period at once."""

        async def attempt() -> None:
            record = await self._threads.write(periods.close_windows, key, self._now())
            edited = edit and edit(record.experiment)
            found = await self._backroom.run(review, record)
            await self._threads.write(
                lambda connection: periods.reweigh(connection, record, found, edited, self._now())
            )

        await patiently(attempt)
