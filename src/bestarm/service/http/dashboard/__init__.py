"""The admin's pages. Their addresses are relative, so a proxy may put them under any path."""

from litestar import Router, get
from litestar.response import Redirect
from litestar.types import Middleware

from bestarm.service.http.dashboard import (
    analyzing,
    experiments,
    planning,
    scripts,
    settings,
    signing_in,
    steps,
)
from bestarm.service.http.dashboard.replies import as_a_page


@get("/", include_in_schema=False)
async def to_the_dashboard() -> Redirect:
    return Redirect("dashboard")


def routes(middleware: list[Middleware]) -> Router:
    parts = (experiments, steps, settings, analyzing, planning, scripts)
    handlers = [signing_in.log_out, *(own for part in parts for own in part.HANDLERS)]
    of_the_admin = Router("/", route_handlers=handlers, guards=[signing_in.needs_a_login])
    return Router(
        "/dashboard",
        route_handlers=[signing_in.log_in, of_the_admin],
        guards=[signing_in.needs_this_site],
        middleware=middleware,
        exception_handlers={Exception: as_a_page},
        include_in_schema=False,
    )
