"""Requests to the service, and the two ways in which one can fail."""

import json
from functools import partial
from typing import Any

import urllib3

from bestarm import __version__

CONNECTIONS = 32
_THE_BODYS_FAULT = (400, 403, 409, 413, 422)


class Unavailable(Exception):
    """The same request may work later."""


class Refused(Exception):
    """It never will."""


class Transport:
    def __init__(self, url: str, token: str) -> None:
        self._url = url.rstrip("/")
        headers = {"authorization": f"Bearer {token}", "user-agent": f"bestarm/{__version__}"}
        self._pool = urllib3.PoolManager(maxsize=CONNECTIONS, headers=headers)

    def post(self, route: str, body: bytes, seconds: float) -> dict[str, Any]:
        """Every request is safe to repeat, as one is if its idle connection had just been closed."""
        send = partial(
            self._pool.request, "POST", self._url + route, body=body, timeout=seconds, retries=False
        )
        try:
            try:
                reply = send()
            except urllib3.exceptions.ProtocolError:
                reply = send()
        except urllib3.exceptions.HTTPError as error:
            raise Unavailable(str(error)) from None
        try:
            content = dict(json.loads(reply.data))
        except (ValueError, TypeError):  # a proxy's own page
            content = {}
        if reply.status == 200 and content:
            return content
        text = f"{reply.status} {content.get('error', reply.reason)}"
        is_ours = "error" in content
        is_unknown_key = reply.status == 404 and route.endswith("/assign")
        if reply.status == 413 or (
            is_ours and (reply.status in _THE_BODYS_FAULT or is_unknown_key)
        ):
            raise Refused(text)
        if reply.status == 404:
            text += " Give the client the service's own address, with no /api."
        raise Unavailable(text)

    def close(self) -> None:
        self._pool.clear()


def encoded(body: Any) -> bytes:
    """An ID may be a UUID, a time a datetime, an amount a Decimal, and a number one of numpy's."""

    def plain(value: Any) -> Any:
        if hasattr(value, "isoformat"):
            return value.isoformat()
        return value.item() if hasattr(value, "item") else str(value)

    return json.dumps(body, default=plain, allow_nan=False).encode()
