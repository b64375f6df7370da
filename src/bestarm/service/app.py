"""Put the service together, and run it."""

import asyncio
import json
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.service import dashboard
from bestarm.service.access import VARIABLES, Tokens
from bestarm.service.api import Api, Endpoint
from bestarm.service.batching import Batcher
from bestarm.service.database import UNAVAILABLE, Database, cause
from bestarm.service.models import Refusal
from bestarm.service.monitoring import Metrics
from bestarm.service.openapi import openapi
from bestarm.service.store import Store
from bestarm.service.web import as_json, body_of, checked

_SETTINGS = "BESTARM_WORKER_SETTINGS"
_TICK_SECONDS = 10
_log = logging.getLogger("uvicorn.error")


def create_app(store: Store, tokens: Tokens, origins: Sequence[str] = ()) -> Starlette:
    batcher, metrics = Batcher(store), Metrics(store)

    async def show_metrics(request: Request, body: None) -> Response:
        """Give Prometheus metrics."""
        return Response(
            await run_in_threadpool(generate_latest, metrics), media_type=CONTENT_TYPE_LATEST
        )

    async def describe(request: Request, body: None) -> Response:
        """Give this document."""
        return as_json(openapi(endpoints))

    endpoints = Api(store, batcher).endpoints()
    endpoints += [
        Endpoint("GET", "/metrics", "admin", None, show_metrics),
        Endpoint("GET", "/openapi.json", None, None, describe),
    ]

    def route(endpoint: Endpoint) -> Route:
        method, path, role, model, handler = endpoint

        async def respond(request: Request) -> Response:
            start = time.perf_counter()
            try:
                if role:
                    tokens.require(request, admin=role == "admin")
                response = await handler(request, model and checked(model, await body_of(request)))
            except _REFUSED as error:
                response = _refuse(request, error)
            metrics.requests[path, response.status_code] += 1
            metrics.seconds[path, response.status_code] += time.perf_counter() - start
            return response

        return Route(path, respond, methods=[method])

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        clock = asyncio.create_task(_keep_time(store))
        yield
        clock.cancel()
        await batcher.close()
        store.database.engine.dispose()

    headers = ["authorization", "x-api-key", "content-type", "if-none-match"]
    cors = Middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["POST"],
        allow_headers=headers,
        expose_headers=["etag"],
        max_age=7200,
    )
    return Starlette(
        routes=[*map(route, endpoints), *dashboard.Dashboard(store, tokens).routes()],
        middleware=[cors] if origins else [],
        exception_handlers=dict.fromkeys(_REFUSED, _refuse),
        lifespan=lifespan,
    )


_REFUSED = (Refusal, HTTPException, *UNAVAILABLE)


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refusal(error.status_code, f"{error.detail}. /openapi.json lists the routes.")
    elif not isinstance(error, Refusal):
        _log.error("The database cannot be used: %s", cause(error))
        error = Refusal(503, "The database cannot be used just now. Send the request again soon.")
    status, path = error.status, request.scope["path"]
    if path.startswith(dashboard.HOME):
        return dashboard.page("refusal", status, message=str(error))
    body: dict[str, Any] = {"error": str(error)}
    if path.startswith("/ofrep/"):
        body, status = (
            {**request.path_params, "errorCode": error.code, "errorDetails": str(error)},
            400 if status == 422 else status,
        )
    headers = {
        401: {"www-authenticate": "Bearer"},
        429: {"retry-after": "1"},
        503: {"retry-after": "1"},
    }
    return as_json(body, status, headers.get(status))


async def _keep_time(store: Store) -> None:
    """Requests advance their own experiment. This keeps quiet ones current too."""
    while True:
        await asyncio.sleep(_TICK_SECONDS)
        with suppress(*UNAVAILABLE):
            await run_in_threadpool(store.tick)


def worker() -> Starlette:
    address, origins = json.loads(os.environ[_SETTINGS])
    return create_app(
        Store(Database(address)),
        Tokens(**{role: os.environ[name] for role, name in VARIABLES.items()}),
        origins,
    )


def serve(
    address: str, host: str, port: int, workers: int, origins: Sequence[str], as_json: bool
) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another {option('port')}."
        ) from None
    database = Database(address)
    database.migrate()
    file = (database.file or Path("bestarm").resolve()).with_suffix(".tokens.json")
    tokens, from_file = Tokens.load(file)
    os.environ.update({name: getattr(tokens, role) for role, name in VARIABLES.items()})
    os.environ[_SETTINGS] = json.dumps([address, list(origins)])
    print(
        f"Serving {database.name}. The dashboard is at http://{host}:{port}{dashboard.HOME}",
        file=sys.stderr,
    )
    if as_json:
        print(
            json.dumps(
                {"url": f"http://{host}:{port}", "tokens": str(file) if from_file else None}
            ),
            flush=True,
        )
    if from_file:
        print(f"The tokens are in {file}", file=sys.stderr)
    signal.signal(
        signal.SIGTERM, lambda *_: sys.exit(0)
    )  # uvicorn finishes its requests, then passes it on
    uvicorn.run(
        f"{__name__}:worker",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        access_log=False,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=20,
    )
