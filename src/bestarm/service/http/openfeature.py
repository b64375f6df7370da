"""OpenFeature's remote evaluation protocol (OFREP). The flag is the experiment."""

import hashlib
from typing import Any

import msgspec
from litestar import Response, Router, post
from litestar.openapi import ResponseSpec
from litestar.params import JSONBody
from msgspec import Struct

from bestarm.service.http.access import is_trusted, needs_a_token
from bestarm.service.http.bodies import Evaluation, Key
from bestarm.service.http.replies import (
    AnyRequest,
    checked_key,
    headers_of,
    json_list,
    problems,
    refusal_of,
    service_of,
)
from bestarm.service.http.traffic import only
from bestarm.service.refusals import Refusal
from bestarm.service.routing import Assigned

_REASONS = {"assigned": "SPLIT", "paused": "DISABLED", "rolled_back": "DISABLED"}


class Evaluated(Struct):
    """The value is the arm's payload, or else its name."""

    key: str
    value: Any
    variant: str
    reason: str


class Failure(Struct, omit_defaults=True):
    errorCode: str
    errorDetails: str
    key: str | None = None


class Flags(Struct):
    """Each is as the reply for one flag is, or as its failure."""

    flags: list[dict[str, Any]]


_FAILURES = problems(400, 401, 404, 413, 429, 503, shape=Failure) | problems(408)
_UNCHANGED = ResponseSpec(None, description="The flags still have the ETag that was sent.")


@post("/{key:str}", operation_id="evaluateFlag", status_code=200, responses=_FAILURES)
async def evaluate(request: AnyRequest, key: Key, data: JSONBody[Evaluation]) -> Evaluated:
    """Evaluate one flag, which is an exposure."""
    visit = data.visit(request.headers.get("user-agent", ""))
    replies = await service_of(request).assign(checked_key(key), [visit], is_trusted(request))
    return _evaluated(key, only(replies))


@post("/", operation_id="evaluateFlags", status_code=200, responses=_FAILURES | {304: _UNCHANGED})
async def evaluate_all(request: AnyRequest, data: JSONBody[Evaluation]) -> Response[Flags]:
    """Evaluate every flag. That keeps each arm for the unit, but is no exposure."""
    visit = data.visit(request.headers.get("user-agent", ""))
    flags = await service_of(request).flags(visit, is_trusted(request))
    digest = hashlib.sha256()
    for key, reply in flags:
        shown = reply.code if isinstance(reply, Refusal) else _evaluated(key, reply)
        digest.update(msgspec.json.encode([key, shown]))
    tag = f'"{digest.hexdigest()[:32]}"'
    if tag in request.headers.get("if-none-match", ""):
        unchanged: Response[Any] = Response(b"", status_code=304, headers={"etag": tag})
        return unchanged
    results = (
        Failure(reply.code, reply.message, key)
        if isinstance(reply, Refusal)
        else _evaluated(key, reply)
        for key, reply in flags
    )
    return json_list("flags", results, {"etag": tag})


def _evaluated(key: str, reply: Assigned) -> Evaluated:
    value = reply.arm if reply.payload is None else reply.payload
    return Evaluated(key, value, reply.arm, _REASONS.get(reply.reason, "STATIC"))


def _as_failure(request: AnyRequest, error: Exception) -> Response[Failure]:
    refusal = refusal_of(error)
    status = 400 if refusal.status == 422 else refusal.status
    failure = Failure(refusal.code, refusal.message, request.path_params.get("key"))
    return Response(failure, status_code=status, headers=headers_of(error, status))


routes = Router(
    "/ofrep/v1/evaluate/flags",
    route_handlers=[evaluate, evaluate_all],
    guards=[needs_a_token],
    security=[{"client": []}],
    exception_handlers={Exception: _as_failure},
    tags=["OpenFeature"],
)
