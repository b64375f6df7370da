"""Health, and Prometheus metrics."""

import asyncio
import os
import time
from contextlib import suppress
from functools import cache
from typing import Literal

from litestar import Response, get
from litestar.types import ASGIApp, Message, Receive, Scope, Send
from msgspec import Struct
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from bestarm.service.backroom import gauges
from bestarm.service.http.access import needs_the_admin
from bestarm.service.http.replies import AnyRequest, problems, service_of
from bestarm.service.refusals import Refusal

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # several workers add up their figures there
_SECONDS_FOR_GAUGES = 8  # Prometheus waits for ten
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Health(Struct):
    status: Literal["ok"]


class Requests:
    """Counts and times the requests. It is also the middleware that does so."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        count = Counter(
            "bestarm_requests", "Requests answered", ["route", "status"], registry=registry
        )
        seconds = Histogram(
            "bestarm_request_seconds",
            "Time to answer",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._count_of, self._seconds_of = cache(count.labels), cache(seconds.labels)

    def note(self, route: str, status: int, began: float) -> None:
        self._count_of(route, status).inc()
        self._seconds_of(route).observe(time.perf_counter() - began)

    def middleware(self, app: ASGIApp) -> ASGIApp:
        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            began = time.perf_counter()

            async def noting(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self.note(scope["path_template"], message["status"], began)
                await send(message)

            await app(scope, receive, noting)

        return timed

    def text(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        return generate_latest(MultiProcessCollector(None))  # type: ignore[no-untyped-call]


@get("/health", operation_id="health", responses=problems(503), tags=["monitoring"])
async def health(request: AnyRequest) -> Health:
    """Answer 200 if the database takes a write."""
    await service_of(request).check_health()
    return Health("ok")


@get(
    "/metrics",
    operation_id="metrics",
    guards=[needs_the_admin],
    security=[{"admin": []}],
    media_type="text/plain",
    responses=problems(401, 403),
    tags=["monitoring"],
)
async def metrics(request: AnyRequest) -> Response[str]:
    """Give Prometheus metrics. Those of requests come even while the database is down."""
    service, of_experiments = service_of(request), gauges.text(None)
    with suppress(Refusal, TimeoutError):
        async with asyncio.timeout(_SECONDS_FOR_GAUGES):
            of_experiments = await service.backroom.run(gauges.read, service.now())
    text = request.app.state["requests"].text() + of_experiments
    return Response(text.decode(), media_type="text/plain; version=0.0.4")
