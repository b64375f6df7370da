"""The routes of visitors: assign and convert."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import msgspec
from litestar import Response, Router, post
from litestar.params import JSONBody
from msgspec import Struct

from bestarm.service.http.access import is_trusted, needs_a_token
from bestarm.service.http.bodies import (
    Assignment,
    Assignments,
    Conversions,
    Key,
    NewConversion,
)
from bestarm.service.http.replies import AnyRequest, checked_key, json_list, problems, service_of
from bestarm.service.refusals import Refusal
from bestarm.service.routing import Assigned, Visit
from bestarm.service.traffic.receipts import Converted
from bestarm.service.traffic.recording import Sent

Reply = TypeVar("Reply")
_AS_FOR_ALL: dict[str, Any] = {
    "status_code": 200,
    "responses": problems(400, 401, 403, 404, 408, 413, 422, 429, 503),
}


class AssignedUnit(Struct):
    """As for one unit. If the `reason` is "refused", there is no arm, and `text` says why."""

    unit: str
    reason: str
    arm: str = ""
    payload: Any = None
    probability: float | None = None
    text: str = ""


class ConvertedUnit(Struct):
    """As for one conversion. The `reason` may also be "refused"."""

    unit: str
    counted: bool
    reason: str
    text: str


class AssignedUnits(Struct):
    results: list[AssignedUnit]


class ConvertedUnits(Struct):
    results: list[ConvertedUnit]


@post("/assign", operation_id="assign", **_AS_FOR_ALL)
async def assign(request: AnyRequest, key: Key, data: JSONBody[Assignment]) -> Assigned:
    """Give a unit its arm, and count it as a visitor the first time."""
    visit = data.visit(request.headers.get("user-agent", ""))
    return only(await service_of(request).assign(checked_key(key), [visit], is_trusted(request)))


@post("/convert", operation_id="convert", **_AS_FOR_ALL)
async def convert(request: AnyRequest, key: Key, data: JSONBody[NewConversion]) -> Converted:
    """Record a conversion, and say whether it counts."""
    service = service_of(request)
    return only(await service.convert(checked_key(key), [data.sent()], is_trusted(request)))


@post("/assign/batch", operation_id="assignMany", **_AS_FOR_ALL)
async def assign_many(
    request: AnyRequest, key: Key, data: JSONBody[Assignments]
) -> Response[AssignedUnits]:
    """Assign several units. The results are in their order."""
    visits = data.visits()
    replies = await service_of(request).assign(checked_key(key), visits, is_trusted(request))
    return json_list("results", results_of(visits, replies))


@post("/convert/batch", operation_id="convertMany", **_AS_FOR_ALL)
async def convert_many(
    request: AnyRequest, key: Key, data: JSONBody[Conversions]
) -> Response[ConvertedUnits]:
    """Record several conversions. The results are in their order."""
    conversions = [own.sent() for own in data.conversions]
    replies = await service_of(request).convert(checked_key(key), conversions, is_trusted(request))
    return json_list("results", results_of(conversions, replies))


def only(replies: list[Reply | Refusal]) -> Reply:
    (reply,) = replies
    if isinstance(reply, Refusal):
        raise reply
    return reply


def results_of(items: Sequence[Visit | Sent], replies: Sequence[Any]) -> Iterator[Any]:
    def result(item: Visit | Sent, reply: Any) -> Any:
        if isinstance(reply, Refusal):
            return ConvertedUnit(item.unit, False, "refused", reply.message)
        return {"unit": item.unit} | msgspec.structs.asdict(reply)

    return map(result, items, replies)


routes = Router(
    "/api/experiments/{key:str}",
    route_handlers=[assign, convert, assign_many, convert_many],
    guards=[needs_a_token],
    security=[{"client": []}, {"server": []}],
    tags=["traffic"],
)
