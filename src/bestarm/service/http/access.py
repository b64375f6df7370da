"""Who may call a route."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from litestar.connection import ASGIConnection

from bestarm.service.tokens import Tokens

Connection: TypeAlias = ASGIConnection[Any, Any, Any, Any]


def tokens_of(connection: Connection) -> Tokens:
    tokens: Tokens = connection.app.state["tokens"]
    return tokens


def token_of(headers: Mapping[str, str]) -> str:
    """Another scheme, such as Basic, is a proxy's own."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")


def is_trusted(connection: Connection) -> bool:
    return tokens_of(connection).role_of(token_of(connection.headers)) in ("server", "admin")


async def needs_a_token(connection: Connection, _: Any) -> None:
    tokens_of(connection).require(token_of(connection.headers), "client")


async def needs_a_server(connection: Connection, _: Any) -> None:
    tokens_of(connection).require(token_of(connection.headers), "server")


async def needs_the_admin(connection: Connection, _: Any) -> None:
    tokens_of(connection).require(token_of(connection.headers), "admin")
