"""Delete the rows of deleted experiments, and old ones, so few at a time that traffic does not notice."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from bestarm.reading.dates import DAY
from bestarm.service.refusals import Refusal
from bestarm.service.storage import experiments, sweeping
from bestarm.service.storage.threads import Threads, patiently

_TICK_SECONDS, _SECONDS_AFTER_A_FAULT = 1.0, 600.0
_log = logging.getLogger("bestarm")


class Janitor:
    """It sweeps at the start, once a day, and when it is woken. A sweep may be cut short anywhere."""

    def __init__(self, threads: Threads, now: Callable[[], float], keep_days: int | None) -> None:
        self._threads, self._now, self._keep_days = threads, now, keep_days
        self._next_sweep = 0.0

    def wake(self) -> None:
        self._next_sweep = 0.0

    async def run(self) -> None:
        while True:
            if self._now() >= self._next_sweep:
                self._next_sweep = self._now() + DAY
                try:
                    await self._sweep()
                except Exception:
                    self._next_sweep = self._now() + _SECONDS_AFTER_A_FAULT
                    _log.exception("Old rows could not be deleted.")
            await asyncio.sleep(_TICK_SECONDS)

    async def _sweep(self) -> None:
        for id in await self._threads.read(experiments.deleted_with_units):
            await self._walk(sweeping.units_before, id, None)
        if self._keep_days is None:
            return
        cutoff = self._now() - self._keep_days * DAY
        for head in await self._threads.read(experiments.all_heads):
            with suppress(Refusal):  # it is damaged, or has just been deleted
                mark = partial(self._threads.write, sweeping.mark_dropped, head.key, cutoff)
                if dropped := await patiently(mark):
                    await self._walk(sweeping.units_before, head.id, dropped)
        for step in (sweeping.old_events, sweeping.old_aliases, sweeping.old_keeps):
            await self._walk(step, cutoff)

    async def _walk(self, step: Callable[..., str | None], *arguments: Any) -> None:
        """Each step takes the ID after which to go on, and returns the next."""
        last: str | None = ""
        while last is not None:
            last = await self._threads.write(step, last, *arguments)
            await asyncio.sleep(0.005)
