"""Who may call a route."""

from typing import Any, TypeAlias

from litestar.connection import ASGIConnection

from bestarm.service.tokens import Tokens

Connection: TypeAlias = ASGIConnection[Any, Any, Any, Any]


def tokens_of(connection: Connection) -> Tokens:
    tokens: Tokens = connection.app.state["tokens"]
    return tokens


def token_in(connection: Connection) -> str:
    """Another scheme, such as Basic, is a proxy's own."""
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else connection.headers.get("x-api-key", "")


def is_admin(connection: Connection) -> bool:
    return tokens_of(connection).is_admin(token_in(connection))


async def needs_a_token(connection: Connection, _: Any) -> None:
    tokens_of(connection).require(token_in(connection), admin=False)


async def needs_the_admin(connection: Connection, _: Any) -> None:
    tokens_of(connection).require(token_in(connection), admin=True)
