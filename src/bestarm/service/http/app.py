"""Put the routes together."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
from litestar import Litestar, MediaType, get
from litestar.config.cors import CORSConfig
from litestar.datastructures import State
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme, Server
from litestar.types import ASGIApp

from bestarm import __version__
from bestarm.service.http import (
    admin,
    dashboard,
    events,
    monitoring,
    openfeature,
    sessions,
    traffic,
)
from bestarm.service.http.bodies import MAX_BODY, Body, Evaluation
from bestarm.service.http.replies import AnyRequest, as_problem
from bestarm.service.http.shortcut import Shortcut
from bestarm.service.service import Service
from bestarm.service.tokens import VARIABLES, Tokens


def create_app(service: Service, tokens: Tokens, origins: Sequence[str] = ()) -> ASGIApp:
    requests = monitoring.Requests()
    app = Litestar(
        route_handlers=[
            traffic.routes,
            events.routes,
            openfeature.routes,
            admin.routes,
            _describe,
            monitoring.health,
            monitoring.metrics,
            dashboard.to_the_dashboard,
            dashboard.routes(sessions.middleware(service, tokens)),
        ],
        state=State({"service": service, "tokens": tokens, "requests": requests}),
        middleware=[requests.middleware],
        exception_handlers={Exception: as_problem},
        cors_config=_cors(origins) if origins else None,
        request_max_body_size=MAX_BODY,
        openapi_config=_openapi(),
        logging_config=None,
        lifespan=[lambda _: service.running()],
    )
    return Shortcut(app)


@get("/openapi.json", operation_id="describe", tags=["monitoring"])
async def _describe(request: AnyRequest) -> dict[str, Any]:
    """Give this document."""
    return _document_of(request.app)


@lru_cache(maxsize=1)
def _document_of(app: Litestar) -> dict[str, Any]:
    document = app.openapi_schema.to_schema()
    # Litestar's own schemas lose the limits of a field that may be of several types.
    _, schemas = msgspec.json.schema_components(
        [*Body.__subclasses__(), Evaluation], ref_template="#/components/schemas/{name}"
    )
    document["components"]["schemas"] |= schemas
    return document


def _cors(origins: Sequence[str]) -> CORSConfig:
    """Any header may be sent, since tracing libraries add their own."""
    return CORSConfig(
        allow_origins=list(origins), allow_methods=["POST"], expose_headers=["etag"], max_age=7200
    )


def _openapi() -> OpenAPIConfig:
    schemes = {
        role: SecurityScheme(type="http", scheme="bearer", description=f"The token in {variable}.")
        for role, variable in VARIABLES.items()
    }
    return OpenAPIConfig(
        title="bestarm",
        version=__version__,
        servers=[Server(url=".")],
        components=Components(security_schemes=dict(schemes)),
        render_plugins=[JsonRenderPlugin(media_type=MediaType.JSON)],
        use_handler_docstrings=True,
    )
