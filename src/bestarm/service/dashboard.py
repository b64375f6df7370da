"""The admin's pages. They run no script; every change is a form with a token tied to the session."""

import json
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from bestarm.service.access import SESSION_SECONDS, Tokens, same
from bestarm.service.models import NewArm, NewExperiment, Refusal
from bestarm.service.store import Store
from bestarm.service.web import body_of, checked, download, key_of

HOME, _COOKIE = "/dashboard", "bestarm_session"
_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}
Form = dict[str, str]


@cache
def _templates() -> jinja2.Environment:
    from bestarm.reporting.pages import templates

    shared = templates()
    assert shared.loader is not None
    return shared.overlay(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("bestarm.service"), shared.loader])
    )


def page(name: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(_templates().get_template(f"{name}.html").render(values), status, _HEADERS)


class Dashboard:
    def __init__(self, store: Store, tokens: Tokens) -> None:
        self._store, self._tokens = store, tokens

    def routes(self) -> list[Route]:
        one = HOME + "/experiments/{key}"
        return [
            Route("/", lambda _: RedirectResponse(HOME)),
            Route(f"{HOME}/login", self._log_in, methods=["POST"]),
            self._route("GET", HOME, self._overview),
            self._route("POST", f"{HOME}/logout", self._log_out),
            self._route("POST", f"{HOME}/experiments", self._create),
            self._route("GET", one, self._experiment),
            *(
                self._route(
                    "GET", f"{one}/{name}.csv", lambda request, _: download(self._store, request)
                )
                for name in ("tally", "rows")
            ),
            *(
                self._route("POST", f"{one}/{action}", self._change)
                for action in ("pause", "resume", "arms", "retire", "finish")
            ),
        ]

    def _route(
        self, method: str, path: str, handler: Callable[[Request, Form], Awaitable[Response]]
    ) -> Route:
        async def guarded(request: Request) -> Response:
            session, form = request.cookies.get(_COOKIE, ""), {}
            if "authorization" in request.headers:  # no browser adds this by itself
                self._tokens.require(request, admin=True)
            elif not self._tokens.is_session(session):
                return await run_in_threadpool(
                    page, "login", 200 if request.url.path == HOME else 401
                )
            signature = self._tokens.signature("form", session)
            if method == "POST" and not same(
                (form := await _form(request)).get("csrf", ""), signature
            ):
                raise Refusal(403, "This form is not from your dashboard. Load the page again.")
            return await handler(request, form | {"csrf": signature})

        return Route(path, guarded, methods=[method])

    async def _log_in(self, request: Request) -> Response:
        if not same((await _form(request)).get("token", "").strip(), self._tokens.admin):
            return page("login", 401, wrong=True)
        response, secure = RedirectResponse(HOME, 303), request.url.scheme == "https"
        response.set_cookie(
            _COOKIE,
            self._tokens.new_session(),
            SESSION_SECONDS,
            path=HOME,
            secure=secure,
            httponly=True,
            samesite="strict",
        )
        return response

    async def _log_out(self, request: Request, form: Form) -> Response:
        response = RedirectResponse(HOME, 303)
        response.delete_cookie(_COOKIE, HOME)
        return response

    async def _overview(self, request: Request, form: Form) -> Response:
        return await run_in_threadpool(
            lambda: page("overview", experiments=self._store.overview(), csrf=form["csrf"])
        )

    async def _experiment(self, request: Request, form: Form) -> Response:
        def drawn() -> Response:
            from bestarm.reporting.pages import page_of

            state, analysis = self._store.inspect(key_of(request))
            return page("experiment", experiment=state, page=page_of(analysis), csrf=form["csrf"])

        return await run_in_threadpool(drawn)

    async def _create(self, request: Request, form: Form) -> Response:
        arms = [name.strip() for name in form.get("arms", "").split(",") if name.strip()]
        plan = checked(
            NewExperiment, {"key": form.get("key"), "goal": form.get("goal"), "arms": arms}
        )
        await run_in_threadpool(self._store.create, plan)
        return RedirectResponse(f"{HOME}/experiments/{plan.key}", 303)

    async def _change(self, request: Request, form: Form) -> Response:
        key, action, arm = key_of(request), request.url.path.rpartition("/")[2], None
        if action not in ("pause", "resume"):
            payload = form.get("payload", "").strip() or "null"
            arm = checked(
                NewArm, f'{{"payload": {payload}, "name": {json.dumps(form.get("arm"))}}}'.encode()
            )
        await run_in_threadpool(self._store.change, key, action, arm)
        return RedirectResponse(f"{HOME}/experiments/{key}", 303)


async def _form(request: Request) -> Form:
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise Refusal(403, "Another site sent this form. Use the dashboard itself.")
    return dict(parse_qsl((await body_of(request)).decode(errors="replace")))
