"""The admin's routes."""

from typing import Any

from litestar import MediaType, Response, Router, delete, get, patch, post
from litestar.openapi import ResponseSpec
from litestar.params import JSONBody
from litestar.response import Stream

from bestarm.service.backroom import views
from bestarm.service.backroom.views import Details, History, Overview
from bestarm.service.http.access import needs_the_admin
from bestarm.service.http.bodies import Key
from bestarm.service.http.plans import ChosenArm, Edit, NewArm, NewExperiment
from bestarm.service.http.replies import (
    NO_STORE,
    AnyRequest,
    checked_key,
    download,
    problems,
    service_of,
)

_OF_READING = problems(400, 401, 403, 404, 429, 503)
_OF_CHANGING = _OF_READING | problems(408, 409, 413, 422)
_CHANGE: dict[str, Any] = {"status_code": 200, "responses": _OF_CHANGING}
_CSV = ResponseSpec(str, description="The file.", media_type="text/csv", generate_examples=False)
_EXPORT: dict[str, Any] = {"media_type": "text/csv", "responses": _OF_READING | {200: _CSV}}


@post("/", operation_id="create", responses=_OF_CHANGING)
async def create(request: AnyRequest, data: JSONBody[NewExperiment]) -> Response[Details]:
    """Create an experiment. The reply says what to expect of its goal."""
    await service_of(request).create(data.plan(), data.state)
    return await _shown(request, data.key)


@get("/", operation_id="list", responses=_OF_READING)
async def list_all(request: AnyRequest) -> Response[Overview]:
    """List the experiments with their counts."""
    service = service_of(request)
    return _as_json(await service.backroom.run(views.overview_json, service.now()))


@get("/{key:str}", operation_id="show", responses=_OF_READING)
async def show(request: AnyRequest, key: Key) -> Response[Details]:
    """Give the state, the weights and the analysis."""
    return await _shown(request, checked_key(key))


@patch("/{key:str}", operation_id="edit", **_CHANGE)
async def edit(request: AnyRequest, key: Key, data: JSONBody[Edit]) -> Response[Details]:
    """Change some settings. What would spoil the verdict is refused, with the reason."""
    await service_of(request).edit(checked_key(key), data.revise)
    return await _shown(request, key)


@delete("/{key:str}", operation_id="delete", responses=_OF_READING)
async def remove(request: AnyRequest, key: Key) -> None:
    """Delete an experiment for good, with its visitors and its history."""
    await service_of(request).delete(checked_key(key))


@get("/{key:str}/history", operation_id="history", responses=_OF_READING)
async def history(request: AnyRequest, key: Key) -> History:
    """Say what changed and when, what was found, and how the calls to the webhook went."""
    found: History = await service_of(request).about(checked_key(key), views.history_of)
    return found


@post("/{key:str}/rollback", operation_id="rollBack", **_CHANGE)
async def roll_back(request: AnyRequest, key: Key) -> Response[Details]:
    """Show everyone the control at once, until it is resumed."""
    await service_of(request).set_state(checked_key(key), "rolled_back")
    return await _shown(request, key)


@post("/{key:str}/pause", operation_id="pause", **_CHANGE)
async def pause(request: AnyRequest, key: Key) -> Response[Details]:
    """Show new visitors the control, and do not count them."""
    await service_of(request).set_state(checked_key(key), "paused")
    return await _shown(request, key)


@post("/{key:str}/resume", operation_id="resume", **_CHANGE)
async def resume(request: AnyRequest, key: Key) -> Response[Details]:
    """End a pause or a roll-back, or take back a finish."""
    await service_of(request).set_state(checked_key(key), "running")
    return await _shown(request, key)


@post("/{key:str}/finish", operation_id="finish", **_CHANGE)
async def finish(request: AnyRequest, key: Key, data: JSONBody[ChosenArm]) -> Response[Details]:
    """Show everyone this arm from now on."""
    await service_of(request).set_state(checked_key(key), "finished", str(data.arm))
    return await _shown(request, key)


@post("/{key:str}/arms", operation_id="addArm", **_CHANGE)
async def add_arm(request: AnyRequest, key: Key, data: JSONBody[NewArm]) -> Response[Details]:
    """Add an arm. This ends the period, and sets new weights."""
    await service_of(request).add_arm(checked_key(key), data.arm())
    return await _shown(request, key)


@post("/{key:str}/retire", operation_id="retireArm", **_CHANGE)
async def retire_arm(request: AnyRequest, key: Key, data: JSONBody[ChosenArm]) -> Response[Details]:
    """Show this arm's visitors the control. This ends the period, and sets new weights."""
    await service_of(request).retire_arm(checked_key(key), str(data.arm))
    return await _shown(request, key)


@post("/{key:str}/restore", operation_id="restoreArm", **_CHANGE)
async def restore_arm(
    request: AnyRequest, key: Key, data: JSONBody[ChosenArm]
) -> Response[Details]:
    """Bring back an arm that was retired, or that a guardrail stopped."""
    await service_of(request).restore_arm(checked_key(key), str(data.arm))
    return await _shown(request, key)


@get("/{key:str}/tally.csv", operation_id="exportTally", **_EXPORT)
async def export_tally(request: AnyRequest, key: Key) -> Stream:
    """Download a row for each period and arm, which bestarm analyze reads to the same verdict."""
    return await download(request, key, "tally")


@get("/{key:str}/rows.csv", operation_id="exportRows", **_EXPORT)
async def export_rows(request: AnyRequest, key: Key) -> Stream:
    """Download a row for each visitor, which bestarm analyze reads to the same verdict."""
    return await download(request, key, "rows")


async def _shown(request: AnyRequest, key: str) -> Response[Details]:
    service = service_of(request)
    return _as_json(await service.about(key, views.details_json, service.now()))


def _as_json(content: bytes) -> Response[Any]:
    return Response(content, media_type=MediaType.JSON, headers=NO_STORE)


routes = Router(
    "/api/experiments",
    route_handlers=[
        *(create, list_all, show, edit, remove, history),
        *(pause, roll_back, resume, finish, add_arm, retire_arm, restore_arm),
        *(export_tally, export_rows),
    ],
    guards=[needs_the_admin],
    security=[{"admin": []}],
    tags=["admin"],
)
