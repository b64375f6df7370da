"""Litestar's sessions and CSRF tokens, for the dashboard."""

from typing import Any

from litestar.config.csrf import CSRFConfig
from litestar.datastructures import Cookie, MutableScopeHeaders
from litestar.middleware.csrf import CSRFMiddleware
from litestar.middleware.session.base import SessionMiddleware
from litestar.middleware.session.server_side import (
    ServerSideSessionBackend,
    ServerSideSessionConfig,
)
from litestar.types import ASGIApp, Empty, Message, Middleware, Receive, ScopeSession, Send

from bestarm.service.http.access import Connection
from bestarm.service.http.deadlines import UPLOAD
from bestarm.service.service import Service
from bestarm.service.storage import sessions
from bestarm.service.tokens import Tokens

_SECONDS = 12 * 3600
_NEW = {"is_new": True}


class NotSignedIn(Exception):
    pass


def middleware(service: Service, tokens: Tokens) -> list[Middleware]:
    csrf = CSRFConfig(
        secret=tokens.signature("forms"),
        # Litestar never replaces this cookie, so one from before a new admin token must not be found.
        cookie_name=f"bestarm_csrf_{tokens.signature('cookie')[:8]}",
        cookie_httponly=True,
        cookie_samesite="lax",
    )
    backend = _InTheDatabase(service, tokens)
    # Litestar would copy the arguments of a DefineMiddleware, and with them the whole service.
    return [
        lambda app: SessionMiddleware(app, backend),
        _admitting_uploads,
        lambda app: CSRFMiddleware(app, csrf),
    ]


def _admitting_uploads(app: ASGIApp) -> ASGIApp:
    """The CSRF check reads the whole form, so who sends a large one must be known before it."""

    async def admit(scope: Any, receive: Receive, send: Send) -> None:
        if scope["route_handler"].opt.get("takes_uploads"):
            if not scope["session"]:
                raise NotSignedIn
            scope[UPLOAD] = True
        await app(scope, receive, send)

    return admit


def log_in(connection: Connection) -> None:
    connection.set_session(dict(_NEW))


class _InTheDatabase(ServerSideSessionBackend):
    """Only a login stores a session, under a new ID. No other request can plant or revive one.

    The stored ID is signed with the admin token, so a new token ends every session.
    """

    def __init__(self, service: Service, tokens: Tokens) -> None:
        config = ServerSideSessionConfig(key="bestarm_session", max_age=_SECONDS, samesite="strict")
        super().__init__(config)
        self._service, self._signed = service, tokens.signature

    async def get(self, session_id: str, store: Any) -> bytes | None:
        service = self._service
        return await service.threads.read(sessions.get, self._signed(session_id), service.now())

    async def delete(self, session_id: str, store: Any) -> None:
        await self._service.threads.write(sessions.delete, self._signed(session_id))

    async def store_in_message(
        self, scope_session: ScopeSession, message: Message, connection: Connection
    ) -> None:
        if scope_session is Empty:
            await super().store_in_message(scope_session, message, connection)
        elif scope_session == _NEW:
            service, id = self._service, self.generate_session_id()
            data = self.serialize_data({"role": "admin"})
            await service.threads.write(
                sessions.add, self._signed(id), data, service.now(), _SECONDS
            )
            cookie = Cookie(
                key=self.config.key,
                value=id,
                max_age=_SECONDS,
                secure=_is_over_tls(connection),
                httponly=True,
                samesite=self.config.samesite,
            )
            MutableScopeHeaders.from_message(message).add("set-cookie", cookie.to_header(header=""))


def _is_over_tls(connection: Connection) -> bool:
    """A proxy may end the TLS anywhere. A false claim of it locks out only the one who makes it."""
    headers = connection.headers
    claims = connection.url.scheme, headers.get("x-forwarded-proto", ""), headers.get("origin", "")
    return any(claim.lower().startswith("https") for claim in claims)
