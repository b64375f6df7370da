"""The client for Python."""

import atexit
import logging
import os
import secrets
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self
from urllib.parse import quote

from bestarm.client.cache import Cache
from bestarm.client.outbox import ALIAS, EVENTS, Letter, Outbox
from bestarm.client.transport import CONNECTIONS, Refused, Transport, Unavailable, encoded
from bestarm.core.errors import InputError, check_number

_SECONDS_OF_REST = 1.0  # after a failure, in which no page waits for the service
_SECONDS_AT_EXIT = 5.0
_log = logging.getLogger("bestarm")


@dataclass(frozen=True)
class Assignment:
    """The arm to show.

    Attributes:
        reason: The service's; or if it did not answer, "cached" for the unit's latest arm, and
            "fallback" if there is none.
        probability: The chance that the arm had, if it was drawn.
    """

    arm: str | None
    payload: Any = None
    reason: str = "fallback"
    probability: float | None = None


class Client:
    """Talks to `bestarm serve`. No method raises if the service fails; they log to "bestarm".

    Make one for the whole program. It may be shared by threads, and made before a fork.

    Args:
        url: The service's address.
        token: The server token; or the client token, which can do less.
        timeout: The most seconds that `assign` or `alias` keeps its caller waiting.
        cache_seconds: How long an arm is reused. A roll-back takes that long to reach everyone.
    """

    def __init__(self, url: str, token: str, *, timeout: float = 0.5, cache_seconds: float = 10):
        if not str(url).startswith(("http://", "https://")):
            raise InputError("url is not an address. Give one such as http://127.0.0.1:8000.")
        if not isinstance(token, str) or not (token.strip().isprintable() and token.isascii()):
            raise InputError("token is not a token. Give the one in BESTARM_SERVER_TOKEN.")
        self._url, self._token = url, token.strip()
        self._timeout = check_number(timeout, "timeout", 0.001)
        self._cache_seconds = check_number(cache_seconds, "cache_seconds", 0)
        self._start()
        atexit.register(self.close)

    def assign(
        self,
        key: str,
        unit: Any,
        fallback: str | None = None,
        *,
        attributes: Mapping[str, Any] | None = None,
        user_agent: str | None = None,
    ) -> Assignment:
        """Give a unit its arm in the experiment `key`, which counts it as a visitor.

        Args:
            fallback: The arm to show if the service does not answer: the control.
            attributes: What the experiment may target by, such as the country.
            user_agent: The visitor's, so that a crawler is not counted.
        """
        self._restart_after_a_fork()
        unit = str(unit)
        try:
            body = {"unit": unit, "attributes": dict(attributes or {})}
            request = encoded(body | {"user_agent": user_agent and user_agent[:2000]})
            if known := self._cache.fresh(unit, key, request):
                return known
            reply = self._call(f"/api/experiments/{quote(key, safe='')}/assign", request)
            found = Assignment(
                reply["arm"], reply["payload"], reply["reason"], reply["probability"]
            )
        except Unavailable:
            latest = self._cache.latest(unit, key)
            return replace(latest, reason="cached") if latest else Assignment(fallback)
        except (Refused, LookupError, TypeError, ValueError) as error:
            _log.warning("The experiment %r shows its fallback: %s", key, error)
            return Assignment(fallback)
        self._cache.put(unit, key, request, found)
        return found

    def track(
        self,
        unit: Any,
        event: str,
        value: Any = 1,
        *,
        event_id: Any = None,
        time: datetime | float | None = None,
    ) -> None:
        """Send an event in the background, again and again until the service has it.

        Args:
            value: An amount; for a refund, a negative one.
            event_id: Such as an order's. Each counts once. By default it is made up.
            time: When it happened, if not now. A datetime with no zone is in this machine's.
        """
        self._restart_after_a_fork()
        body = {
            "unit": str(unit),
            "event": event,
            "value": 1 if value is None else value,
            "event_id": secrets.token_hex(12) if event_id is None else str(event_id),
            "time": time.timestamp() if isinstance(time, datetime) else time,
        }
        try:
            self._outbox.put(Letter(EVENTS, encoded(body)))
        except (TypeError, ValueError) as error:
            _log.warning("The event %r cannot be sent: %s", event, error)

    def alias(self, unit: Any, same_as: Any) -> None:
        """Say that the anonymous visitor `same_as` has logged in as `unit`.

        Call it before the next `assign`. If the service does not answer, it is sent later.
        """
        self._restart_after_a_fork()
        request = encoded({"unit": str(unit), "same_as": str(same_as)})
        try:
            self._call(ALIAS, request)
        except Unavailable:
            self._outbox.put(Letter(ALIAS, request))
        except Refused as error:
            _log.warning("The service refused an alias: %s", error)
            return
        self._cache.join(str(unit), str(same_as))

    def flush(self, timeout: float = _SECONDS_AT_EXIT) -> bool:
        """Wait until all events are sent, for at most so many seconds. Say whether they are."""
        self._restart_after_a_fork()
        return self._outbox.flush(timeout)

    def close(self, timeout: float = _SECONDS_AT_EXIT) -> None:
        """Flush, and stop. This is done when the program exits, and at the end of a `with`."""
        atexit.unregister(self.close)
        if not self.flush(timeout):
            _log.warning(
                "%d events or aliases are lost, as the service did not take them.",
                len(self._outbox),
            )
        self._outbox.close()
        self._callers.shutdown(wait=False, cancel_futures=True)
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> None:
        self._transport = Transport(self._url, self._token)
        self._outbox = Outbox(self._transport)
        self._cache = Cache[Assignment](self._cache_seconds)
        self._callers = ThreadPoolExecutor(CONNECTIONS, "bestarm")
        self._resting_until = 0.0
        self._process = os.getpid()

    def _restart_after_a_fork(self) -> None:
        """A child has none of its parent's threads, and must not share its connections."""
        if self._process != os.getpid():
            self._start()

    def _call(self, route: str, request: bytes) -> dict[str, Any]:
        """Another thread makes the call, since a socket's timeout bounds no lookup or slow reply."""
        if time.monotonic() < self._resting_until:
            raise Unavailable
        try:
            call = self._callers.submit(self._transport.post, route, request, self._timeout)
        except RuntimeError:  # it is closed
            raise Unavailable from None
        try:
            return call.result(self._timeout)
        except (Unavailable, TimeoutError) as error:
            call.cancel()
            self._resting_until = time.monotonic() + _SECONDS_OF_REST
            _log.warning("The service cannot be used: %s", str(error) or "it took too long")
            raise Unavailable from None
