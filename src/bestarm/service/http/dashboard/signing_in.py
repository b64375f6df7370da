"""Who may open the dashboard."""

import re
from typing import Any

from litestar import Response, post
from litestar.response import Redirect

from bestarm.service.forms import Form
from bestarm.service.http import sessions
from bestarm.service.http.access import Connection, needs_the_admin, token_of, tokens_of
from bestarm.service.http.dashboard.replies import form_of, page, to
from bestarm.service.http.replies import AnyRequest
from bestarm.service.refusals import Refusal

_A_PAGE = re.compile(r"(/(?!logout)[A-Za-z0-9][\w.-]*)*(\?[\w.%&=+~*-]*)?", re.ASCII)


async def needs_this_site(connection: Connection, _: Any) -> None:
    """Another port of the same host can write our cookies, and so forge the CSRF token."""
    is_foreign = connection.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    if is_foreign and connection.scope.get("method") == "POST":
        raise Refusal(403, "Another site sent this form. Use the dashboard itself.")


async def needs_a_login(connection: Connection, handler: Any) -> None:
    if token_of(connection.headers):
        await needs_the_admin(connection, handler)
    elif not connection.session:
        raise sessions.NotSignedIn


@post("/login", exclude_from_csrf=True, request_max_body_size=16_384)
async def log_in(request: AnyRequest) -> Response[Any]:
    """Go on to the page that was asked for."""
    form = await form_of(request)
    following = form.text("next") if _A_PAGE.fullmatch(form.text("next")) else ""
    if not tokens_of(request).is_admin(form.text("token")):
        wrong = Form({"next": following}, {"token": "That is not the admin token. Try again."})
        return page(request, "login", 401, form=wrong, csrf=None)
    sessions.log_in(request)
    return to(request, following)


@post("/logout")
async def log_out(request: AnyRequest) -> Redirect:
    request.clear_session()
    return to(request, "")
