"""What all of the dashboard's pages share."""

from importlib import resources
from typing import Any

from litestar import MediaType, Response
from litestar.exceptions import PermissionDeniedException
from litestar.response import Redirect
from litestar.utils.scope.state import ScopeState

from bestarm.service.backroom.rendering import render
from bestarm.service.forms import Form
from bestarm.service.http.replies import NO_STORE, AnyRequest, refusal_of
from bestarm.service.http.sessions import NotSignedIn
from bestarm.service.refusals import Refusal

_HEADERS = NO_STORE | {
    "content-security-policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    "x-content-type-options": "nosniff",
}


def values_of(request: AnyRequest) -> dict[str, Any]:
    """`root` is the way from the address that the browser asked for, up to the service's own."""
    token = ScopeState.from_scope(request.scope).csrf_token
    return {
        "root": "../" * (request.scope["raw_path"].count(b"/") - 1),
        "csrf": token if isinstance(token, str) else None,
    }


async def form_of(request: AnyRequest) -> Form:
    """Of two fields of one name the later counts, so a hidden one can stand for an unticked box."""
    items = (await request.form()).multi_items()
    return Form({name: text for name, text in items if isinstance(text, str)})


def html(text: str | bytes, status: int = 200) -> Response[Any]:
    return Response(text, status_code=status, media_type=MediaType.HTML, headers=_HEADERS)


def page(request: AnyRequest, name: str, status: int = 200, **values: Any) -> Response[Any]:
    return html(render(name, values_of(request) | values), status)


def attachment(content: bytes, name: str) -> Response[Any]:
    headers = _HEADERS | {"content-disposition": f'attachment; filename="{name}"'}
    return Response(
        content, status_code=200, media_type="application/octet-stream", headers=headers
    )


def packaged(name: str) -> bytes:
    return (resources.files("bestarm.service") / "templates" / name).read_bytes()


def to(request: AnyRequest, path: str) -> Redirect:
    return Redirect(f"{values_of(request)['root']}dashboard{path}", status_code=303)


def as_a_page(request: AnyRequest, error: Exception) -> Response[Any]:
    path = request.url.path.removeprefix("/dashboard")
    if isinstance(error, NotSignedIn):
        query = f"?{request.url.query}" if request.url.query else ""
        return page(
            request, "login", 401 if path else 200, form=Form({"next": path + query}), csrf=None
        )
    if isinstance(error, PermissionDeniedException):
        error = Refusal(403, "Another site sent this form, or it is too old. Load the page again.")
    refusal = refusal_of(error)
    message = refusal.message.replace("/openapi.json lists the routes", "Check the address")
    return page(request, "refusal", refusal.status, message=message)
