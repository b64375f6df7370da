"""The admin's pages. Their addresses are relative, so a proxy may put them under any path."""

from typing import Any

import msgspec
from litestar import MediaType, Response, Router, get, post
from litestar.exceptions import PermissionDeniedException
from litestar.params import FromPath, URLEncodedBody
from litestar.response import Redirect, Stream
from litestar.types import Middleware
from litestar.utils.scope.state import ScopeState

from bestarm.service.backroom import pages
from bestarm.service.experiment import State
from bestarm.service.http import sessions
from bestarm.service.http.access import Connection, needs_the_admin, token_of, tokens_of
from bestarm.service.http.bodies import Key
from bestarm.service.http.plans import Edit, NewArm, NewExperiment
from bestarm.service.http.replies import (
    NO_STORE,
    AnyRequest,
    checked_key,
    download,
    refusal_of,
    service_of,
)
from bestarm.service.refusals import Refusal

Form = URLEncodedBody[dict[str, str]]
_STATES: dict[str, State] = {"pause": "paused", "resume": "running", "rollback": "rolled_back"}
_HEADERS = NO_STORE | {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "x-content-type-options": "nosniff",
}


class _NotLoggedIn(Exception):
    pass


async def _needs_this_site(connection: Connection, _: Any) -> None:
    """Another port of the same host can write our cookies, and so forge the CSRF token."""
    is_foreign = connection.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    if is_foreign and connection.scope.get("method") == "POST":
        raise Refusal(403, "Another site sent this form. Use the dashboard itself.")


async def _needs_a_login(connection: Connection, handler: Any) -> None:
    if token_of(connection.headers):
        await needs_the_admin(connection, handler)
    elif not connection.session:
        raise _NotLoggedIn


@get("/", include_in_schema=False)
async def to_the_dashboard() -> Redirect:
    return Redirect("dashboard")


@post("/login", exclude_from_csrf=True, request_max_body_size=4096)
async def log_in(request: AnyRequest, data: Form) -> Response[Any]:
    if not tokens_of(request).is_admin(data.get("token", "").strip()):
        return _html(pages.render("login", _values(request) | {"wrong": True}), 401)
    sessions.log_in(request)
    return _to(request, "")


@post("/logout")
async def log_out(request: AnyRequest) -> Redirect:
    request.clear_session()
    return _to(request, "")


@get("/")
async def overview(request: AnyRequest) -> Response[str]:
    service = service_of(request)
    return _html(await service.backroom.run(pages.overview, service.now(), _form_values(request)))


@get("/charts.js")
async def charts_script(request: AnyRequest) -> Response[str]:
    state = request.app.state
    if "charts_script" not in state:
        state["charts_script"] = await service_of(request).backroom.run(pages.charts_script)
    headers = {"cache-control": "private, max-age=86400"}
    return Response(state["charts_script"], media_type="text/javascript", headers=headers)


@get("/experiments/{key:str}")
async def experiment(request: AnyRequest, key: Key) -> Response[str]:
    service, values = service_of(request), _form_values(request)
    return _html(await service.about(checked_key(key), pages.experiment, service.now(), values))


@get("/experiments/{key:str}/tally.csv")
async def export_tally(request: AnyRequest, key: Key) -> Stream:
    return await download(request, key, "tally")


@get("/experiments/{key:str}/rows.csv")
async def export_rows(request: AnyRequest, key: Key) -> Stream:
    return await download(request, key, "rows")


@post("/experiments")
async def create(request: AnyRequest, data: Form) -> Redirect:
    arms = [name.strip() for name in data.get("arms", "").split(",") if name.strip()]
    given = {"key": data.get("key"), "goal": data.get("goal"), "arms": arms}
    plan = msgspec.convert(given, NewExperiment).plan()
    await service_of(request).create(plan)
    return _to(request, f"/experiments/{plan.key}")


@post("/experiments/{key:str}/{action:str}")
async def change(request: AnyRequest, key: Key, action: FromPath[str], data: Form) -> Redirect:
    service, key, name = service_of(request), checked_key(key), data.get("arm", "")
    if action == "arms":
        payload = msgspec.json.decode(data.get("payload", "").strip() or "null")
        await service.add_arm(
            key, msgspec.convert({"name": name, "payload": payload}, NewArm).arm()
        )
    elif action == "retire":
        await service.retire_arm(key, name)
    elif action == "finish":
        await service.set_state(key, "finished", name)
    elif action == "restore":
        await service.restore_arm(key, name)
    elif action in _STATES:
        await service.set_state(key, _STATES[action])
    elif action == "traffic":
        edit = msgspec.convert({"traffic": f"{data.get('percent', '')}%"}, Edit)
        await service.edit(key, edit.revise)
    elif action == "delete":
        if data.get("key") != key:
            raise Refusal(422, f"Nothing was deleted. To delete it for good, type its key: {key}")
        await service.delete(key)
        return _to(request, "")
    else:
        raise Refusal(404, "There is no such form. Load the page again.")
    return _to(request, f"/experiments/{key}")


def _root(request: AnyRequest) -> str:
    """The way from the address that the browser asked for, up to the service's own."""
    return "../" * (request.scope["raw_path"].count(b"/") - 1)


def _values(request: AnyRequest) -> dict[str, Any]:
    return {"root": _root(request)}


def _form_values(request: AnyRequest) -> dict[str, Any]:
    return _values(request) | {"csrf": ScopeState.from_scope(request.scope).csrf_token}


def _to(request: AnyRequest, page: str) -> Redirect:
    return Redirect(f"{_root(request)}dashboard{page}", status_code=303)


def _html(text: str, status: int = 200) -> Response[str]:
    return Response(text, status_code=status, media_type=MediaType.HTML, headers=_HEADERS)


def _as_a_page(request: AnyRequest, error: Exception) -> Response[str]:
    if isinstance(error, _NotLoggedIn):
        is_home = request.url.path == "/dashboard"
        return _html(pages.render("login", _values(request)), 200 if is_home else 401)
    if isinstance(error, PermissionDeniedException):
        error = Refusal(403, "Another site sent this form, or it is too old. Load the page again.")
    refusal = refusal_of(error)
    return _html(
        pages.render("refusal", _values(request) | {"message": refusal.message}), refusal.status
    )


def routes(middleware: list[Middleware]) -> Router:
    handlers = [
        log_out,
        overview,
        charts_script,
        experiment,
        export_tally,
        export_rows,
        create,
        change,
    ]
    return Router(
        "/dashboard",
        route_handlers=[log_in, Router("/", route_handlers=handlers, guards=[_needs_a_login])],
        guards=[_needs_this_site],
        middleware=middleware,
        exception_handlers={Exception: _as_a_page},
        include_in_schema=False,
    )
