"""The latest units' arms. An old answer is still better than a fallback."""

import threading
import time
from collections import OrderedDict
from typing import Generic, NamedTuple, TypeVar

Answer = TypeVar("Answer")
_MOST_UNITS = 50_000


class Entry(NamedTuple, Generic[Answer]):
    answer: Answer
    request: bytes
    expires: float


class Cache(Generic[Answer]):
    def __init__(self, seconds: float) -> None:
        self._seconds, self._lock = seconds, threading.Lock()
        self._units: OrderedDict[str, dict[str, Entry[Answer]]] = OrderedDict()

    def fresh(self, unit: str, key: str, request: bytes) -> Answer | None:
        entry = self._units.get(unit, {}).get(key)
        if entry and entry.request == request and time.monotonic() < entry.expires:
            return entry.answer
        return None

    def latest(self, unit: str, key: str) -> Answer | None:
        entry = self._units.get(unit, {}).get(key)
        return entry.answer if entry else None

    def put(self, unit: str, key: str, request: bytes, answer: Answer) -> None:
        with self._lock:
            self._of(unit)[key] = Entry(answer, request, time.monotonic() + self._seconds)

    def join(self, unit: str, same_as: str) -> None:
        """Both are asked about again. Until then the unit has the arms of the other ID too."""
        with self._lock:
            entries = self._of(same_as) | self._of(unit)
            for id in (unit, same_as):
                self._of(id).update({key: own._replace(expires=0) for key, own in entries.items()})

    def _of(self, unit: str) -> dict[str, Entry[Answer]]:
        entries = self._units.setdefault(unit, {})
        self._units.move_to_end(unit)
        if len(self._units) > _MOST_UNITS:
            self._units.popitem(last=False)
        return entries
