"""Events and aliases on their way, sent by a thread until the service has them."""

import logging
import random
import threading
import time
from collections import deque
from itertools import islice, takewhile
from typing import NamedTuple

from bestarm.client.transport import Refused, Transport, Unavailable

EVENTS, ALIAS = "/api/events/batch", "/api/alias"
MOST_WAITING = 100_000
_MOST_AT_ONCE = 500
_SECONDS_A_REQUEST = 20.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_log = logging.getLogger("bestarm")


class Letter(NamedTuple):
    route: str
    body: bytes


class Outbox:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._waiting: deque[Letter] = deque()
        self._changed = threading.Condition()
        self._is_sending = self._is_closed = False
        self._warned: set[str] = set()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, letter: Letter) -> None:
        with self._changed:
            if self._is_closed or len(self._waiting) >= MOST_WAITING:
                self._warn_once("Events are lost: the client is closed, or its queue is full.")
                return
            self._waiting.append(letter)
            if not self._is_sending:
                self._is_sending = True
                threading.Thread(target=self._send_all, name="bestarm", daemon=True).start()
            self._changed.notify_all()

    def flush(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, seconds)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _send_all(self) -> None:
        """A letter stays in the queue until the service has answered for it."""
        pause, most = _FIRST_PAUSE, _MOST_AT_ONCE
        while letters := self._next(most):
            try:
                self._send(letters)
            except Unavailable as error:
                if pause == _FIRST_PAUSE:
                    _log.warning("Events wait, as the service cannot be used: %s", error)
                time.sleep(random.uniform(pause / 2, pause))
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            except Refused as error:
                if len(letters) > 1:  # one bad event must not take the others with it
                    most = len(letters) // 2
                    continue
                self._warn_once(f"The service refused an event or an alias: {error}")
            pause, most = _FIRST_PAUSE, min(2 * most, _MOST_AT_ONCE)
            with self._changed:
                for _ in letters:
                    self._waiting.popleft()
                self._changed.notify_all()

    def _next(self, most: int) -> list[Letter]:
        """Wait for an alias, or for some events. There are none once it is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            if self._is_closed:
                return []
            events = takewhile(lambda letter: letter.route == EVENTS, self._waiting)
            return list(islice(events, most)) or [self._waiting[0]]

    def _send(self, letters: list[Letter]) -> None:
        route, body = letters[0]
        if route == EVENTS:
            body = b'{"events":[%s]}' % b",".join(letter.body for letter in letters)
        for result in self._transport.post(route, body, _SECONDS_A_REQUEST).get("results", ()):
            if result["reason"] in ("refused", "unknown_event"):
                self._warn_once(f"An event did not count: {result['text']}")

    def _warn_once(self, text: str) -> None:
        if text not in self._warned and len(self._warned) < 1000:
            self._warned.add(text)
            _log.warning("%s", text)
