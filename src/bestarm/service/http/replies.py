"""Errors as each kind of caller expects them, and lists that are sent a part at a time."""

import logging
import re
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeAlias

import msgspec
from litestar import MediaType, Request, Response
from litestar.exceptions import HTTPException, ValidationException
from litestar.openapi import ResponseSpec
from litestar.response import Stream
from msgspec import Struct

from bestarm.core.wording import shorten
from bestarm.service.backroom.exports import Kind
from bestarm.service.http.bodies import KEY, MAX_BODY, NAME
from bestarm.service.refusals import Refusal, unavailable, unknown_experiment
from bestarm.service.service import Service
from bestarm.service.storage.database import cause, is_an_outage

AnyRequest: TypeAlias = Request[Any, Any, Any]
NO_STORE = {"cache-control": "no-store"}
_PART_BYTES = 1 << 16
_IS_KEY = re.compile(KEY).match
_STATUSES = {
    400: "The body is not JSON.",
    401: "The token is missing or wrong.",
    403: "This needs a stronger token.",
    404: "There is no such experiment.",
    408: "The request took too long to arrive.",
    409: "What is stored does not allow this.",
    413: "The body is too long.",
    422: "A field is missing or wrong.",
    429: "Too many requests are waiting.",
    503: "The database cannot be used just now. The request may be sent again.",
}
_PATTERNS = {
    KEY: "up to 64 letters, digits, dots, dashes and underscores",
    NAME: "a name that is not empty, and has no control characters",
}
_CHOICES = {"goal": "decide, earn, even or personalize", "state": "running or paused"}
_log = logging.getLogger("bestarm")


class Problem(Struct):
    """The cause, and the mend."""

    error: str


def problems(*statuses: int, shape: type = Problem) -> dict[int, ResponseSpec]:
    return {
        status: ResponseSpec(shape, description=_STATUSES[status], generate_examples=False)
        for status in statuses
    }


def service_of(request: AnyRequest) -> Service:
    service: Service = request.app.state["service"]
    return service


def checked_key(key: str) -> str:
    if not _IS_KEY(key):
        raise unknown_experiment(key)
    return key


def refusal_of(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ValidationException) and isinstance(error.extra, list):
        return _of_fields(error.extra)
    if isinstance(error, msgspec.DecodeError):
        return _of_fields([{"key": "data", "message": str(error)}])
    if isinstance(error, RecursionError):
        return Refusal(400, "The body is nested too deep. Send a flatter one.", "PARSE_ERROR")
    if isinstance(error, HTTPException):
        return _of_the_framework(error)
    if is_an_outage(error):
        _log_once(f"The database cannot be used: {cause(error)}", int(time.monotonic() / 10))
        return unavailable()
    _log.error("A request failed.", exc_info=error)
    return Refusal(500, "The service failed. Its log has the cause.")


def headers_of(error: Exception, status: int) -> dict[str, str]:
    if status == 401:
        return {"www-authenticate": "Bearer"}
    if status in (429, 503):
        return {"retry-after": "1"}
    return dict(error.headers or {}) if isinstance(error, HTTPException) else {}


def as_problem(request: AnyRequest, error: Exception) -> Response[Problem]:
    refusal = refusal_of(error)
    status = refusal.status
    return Response(Problem(refusal.message), status_code=status, headers=headers_of(error, status))


def json_list(
    name: str, items: Iterable[Any], headers: dict[str, str] | None = None
) -> Response[Any]:
    """A thousand replies may each repeat a large payload, and a caller may never read them."""
    parts = _parts(name, items)
    first = next(parts)
    if len(first) < _PART_BYTES:
        return Response(first, media_type=MediaType.JSON, headers=headers)

    async def all_parts() -> AsyncIterator[bytes]:
        yield first
        for part in parts:
            yield part

    return Stream(all_parts(), media_type=MediaType.JSON, headers=headers)


async def download(request: AnyRequest, key: str, kind: Kind) -> Stream:
    parts = await service_of(request).export(checked_key(key), kind)
    headers = {"content-disposition": f'attachment; filename="{key}-{kind}.csv"'} | NO_STORE
    return Stream(parts, media_type="text/csv", headers=headers)


@lru_cache(maxsize=16)
def _log_once(text: str, moment: int) -> None:
    _log.error(text)


def _parts(name: str, items: Iterable[Any]) -> Iterator[bytes]:
    part, separator = bytearray(b'{"%s":[' % name.encode()), b""
    for item in items:
        part += separator + msgspec.json.encode(item)
        separator = b","
        if len(part) >= _PART_BYTES:
            yield bytes(part)
            part.clear()
    yield bytes(part + b"]}")


def _of_fields(faults: list[Any]) -> Refusal:
    if [fault["message"] for fault in faults] == ["'data'"]:  # Litestar's word for no body
        return Refusal(400, "The body is empty. Send one JSON object.", "PARSE_ERROR")
    text = "; ".join(
        f"{shorten(fault['key'])}: {shorten(fault['message'], 300)}" for fault in faults
    )
    text = re.sub(r"^data[.:] ?", "", text)
    for pattern, meaning in _PATTERNS.items():
        text = text.replace(f"`str` matching regex {pattern!r}", meaning)
    for name, choices in _CHOICES.items():
        if text.startswith(f"{name}: Invalid enum"):
            text += f". Give {choices}"
    lacks_a_unit = "missing" in text or "targetingKey" in text
    code = "TARGETING_KEY_MISSING" if lacks_a_unit else "INVALID_CONTEXT"
    return Refusal(422, f"{text.rstrip('.')}. /openapi.json describes each field.", code)


def _of_the_framework(error: HTTPException) -> Refusal:
    status, detail = error.status_code, error.detail.rstrip(".")
    if status == 413:
        return Refusal(
            413, f"The body is over its limit, of {MAX_BODY:,} bytes at most. Send less."
        )
    if status == 400:
        return Refusal(400, f"{shorten(detail, 200)}. Send one JSON object.", "PARSE_ERROR")
    return Refusal(status, f"{detail}. /openapi.json lists the routes.")
