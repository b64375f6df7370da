"""The routes that are of no one experiment: events, aliases, erasure, and the browser's script."""

from functools import cache
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from litestar import Response, Router, delete, get, post
from litestar.params import JSONBody, PathParameter
from msgspec import Struct

from bestarm.service.http.access import (
    is_trusted,
    needs_a_server,
    needs_a_token,
    needs_the_admin,
)
from bestarm.service.http.bodies import Name, NewAlias, NewEvent, NewEvents, text_of
from bestarm.service.http.replies import AnyRequest, json_list, problems, service_of
from bestarm.service.http.traffic import only, results_of
from bestarm.service.traffic.erasing import Erased
from bestarm.service.traffic.merging import Joined
from bestarm.service.traffic.receipts import Recorded

_FAILURES = problems(400, 401, 403, 408, 413, 422, 429, 503)
_OF_EVENTS: dict[str, Any] = {
    "status_code": 200,
    "responses": _FAILURES,
    "guards": [needs_a_token],
    "security": [{"client": []}, {"server": []}],
}
# A page keeps its copy through an outage of the service.
_CACHING = "public, max-age=3600, stale-while-revalidate=604800, stale-if-error=604800"


class RecordedUnit(Struct):
    """As for one event. The `reason` may also be "refused"."""

    unit: str
    counted: bool
    reason: str
    text: str
    experiments: dict[str, str] = {}


class RecordedUnits(Struct):
    results: list[RecordedUnit]


@post("/api/events", operation_id="track", **_OF_EVENTS)
async def track(request: AnyRequest, data: JSONBody[NewEvent]) -> Recorded:
    """Record an event in every experiment that measures it, and that its unit is in."""
    return only(await service_of(request).record([data.sent()], is_trusted(request)))


@post("/api/events/batch", operation_id="trackMany", **_OF_EVENTS)
async def track_many(request: AnyRequest, data: JSONBody[NewEvents]) -> Response[RecordedUnits]:
    """Record several events. The results are in their order."""
    events = [own.sent() for own in data.events]
    replies = await service_of(request).record(events, is_trusted(request))
    return json_list("results", results_of(events, replies))


@post(
    "/api/alias",
    operation_id="alias",
    status_code=200,
    responses=_FAILURES | problems(409),
    guards=[needs_a_server],
    security=[{"server": []}],
)
async def alias(request: AnyRequest, data: JSONBody[NewAlias]) -> Joined:
    """Say that an anonymous visitor has logged in. They keep their arms, and count once."""
    return only(await service_of(request).join(data.alias()))


@delete(
    "/api/units/{unit:path}",
    operation_id="erase",
    status_code=200,
    responses=problems(400, 401, 403, 404, 422, 429, 503),
    guards=[needs_the_admin],
    security=[{"admin": []}],
)
async def erase(
    request: AnyRequest, unit: Annotated[str, PathParameter(description="Any of their IDs.")]
) -> Erased:
    """Erase a person, under all their IDs. The tallies stay."""
    # The framework's own parameter has its slashes tidied, which would name somebody else.
    whole = unquote(request.scope["raw_path"].decode()).partition("/api/units/")[2]
    return await service_of(request).erase(text_of(msgspec.convert(whole, Name)))


@get("/bestarm.js", operation_id="script", media_type="text/javascript")
async def script() -> Response[str]:
    """Give the client for web pages."""
    return Response(_script(), media_type="text/javascript", headers={"cache-control": _CACHING})


@cache
def _script() -> str:
    return files("bestarm.client").joinpath("bestarm.js").read_text(encoding="utf-8")


routes = Router("/", route_handlers=[track, track_many, alias, erase, script], tags=["traffic"])
