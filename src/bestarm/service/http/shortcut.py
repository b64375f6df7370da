"""A way past the framework for a sound assignment, conversion or event, which doubles the requests a second.

Any other request, and any that is at fault, goes on to the framework with its body.
"""

import re
import time
from typing import Any

import msgspec
from litestar import Litestar
from litestar.types import Receive, Send

from bestarm.service.http.access import token_of
from bestarm.service.http.bodies import Assignment, NewConversion, NewEvent
from bestarm.service.http.monitoring import Requests
from bestarm.service.http.replies import Problem, headers_of, refusal_of
from bestarm.service.http.traffic import only
from bestarm.service.service import Service
from bestarm.service.tokens import Tokens

_ROUTE = re.compile(r"/api/experiments/([A-Za-z0-9_.-]{1,64})/(assign|convert)|/api/events")
_DECODERS: dict[str | None, msgspec.json.Decoder[Any]] = {
    "assign": msgspec.json.Decoder(Assignment),
    "convert": msgspec.json.Decoder(NewConversion),
    None: msgspec.json.Decoder(NewEvent),
}
_LONGEST_BODY = 4096


class Shortcut:
    def __init__(self, app: Litestar) -> None:
        self._app = app
        self._service: Service = app.state["service"]
        self._tokens: Tokens = app.state["tokens"]
        self._requests: Requests = app.state["requests"]

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        route = scope.get("method") == "POST" and _ROUTE.fullmatch(scope["path"])
        if not route:
            return await self._app(scope, receive, send)
        began, (key, action) = time.perf_counter(), route.groups()
        headers = {
            name.decode("latin-1"): text.decode("latin-1") for name, text in scope["headers"]
        }
        role = self._tokens.role_of(token_of(headers))
        if role is None:
            return await self._app(scope, receive, send)
        message: Any = await receive()
        body = _whole_and_sound(message, action)
        if body is None:
            return await self._app(scope, _again(message, receive), send)

        status, more = 200, self._cors_headers(headers.get("origin"))
        try:
            reply = await self._reply(key, body, headers.get("user-agent", ""), role != "client")
        except Exception as error:
            refusal = refusal_of(error)
            status, reply = refusal.status, Problem(refusal.message)
            more |= headers_of(error, status)
        template = f"/api/experiments/{{key}}/{action}" if action else "/api/events"
        self._requests.note(template, status, began)
        await _send_json(send, status, msgspec.json.encode(reply), more)

    async def _reply(self, key: str, body: Any, user_agent: str, is_trusted: bool) -> Any:
        if isinstance(body, Assignment):
            return only(await self._service.assign(key, [body.visit(user_agent)], is_trusted))
        if isinstance(body, NewEvent):
            return only(await self._service.record([body.sent()], is_trusted))
        return only(await self._service.convert(key, [body.sent()], is_trusted))

    def _cors_headers(self, origin: str | None) -> dict[str, str]:
        cors = self._app.cors_config
        if origin and cors and cors.is_origin_allowed(origin):
            return {"access-control-allow-origin": origin, "vary": "Origin"}
        return {}


def _whole_and_sound(message: dict[str, Any], action: str | None) -> Any:
    body = message.get("body", b"")
    if message.get("more_body") or len(body) > _LONGEST_BODY:
        return None
    try:
        return _DECODERS[action].decode(body)
    except (ValueError, RecursionError):
        return None


def _again(message: Any, receive: Receive) -> Receive:
    unread = [message]

    async def receive_again() -> Any:
        return unread.pop() if unread else await receive()

    return receive_again


async def _send_json(send: Any, status: int, body: bytes, more: dict[str, str]) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    headers += [(name.encode(), text.encode("latin-1")) for name, text in more.items()]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
