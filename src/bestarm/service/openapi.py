"""The OpenAPI document."""

from collections.abc import Sequence
from typing import Any

from pydantic.json_schema import models_json_schema

from bestarm import __version__
from bestarm.service.api import Endpoint

_STATUSES = {
    "400": "The body is not JSON.",
    "401": "The token is missing or wrong.",
    "403": "This needs the admin token.",
    "404": "There is no such experiment.",
    "409": "The experiment's state does not allow this.",
    "413": "The body is too long.",
    "422": "A field is missing or wrong.",
    "429": "Too many requests are waiting.",
    "503": "The database cannot be used just now. The request may be sent again.",
}


def openapi(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    bodies = dict.fromkeys(endpoint.body for endpoint in endpoints if endpoint.body)
    references, schemas = models_json_schema(
        [(body, "validation") for body in bodies], ref_template="#/components/schemas/{model}"
    )
    paths: dict[str, Any] = {}
    for method, path, role, body, handler in endpoints:
        success = {"201" if (method, path) == ("POST", "/api/experiments") else "200": "Done."}
        operation: dict[str, Any] = {
            "summary": handler.__doc__,
            "security": [{role: []}] if role else [],
            "parameters": [
                {"name": "key", "in": "path", "required": True, "schema": {"type": "string"}}
            ]
            * ("{key}" in path),
            "responses": {
                status: {"description": text} for status, text in (success | _STATUSES).items()
            },
        }
        if body:
            operation["requestBody"] = {
                "required": True,
                "content": {"application/json": {"schema": references[body, "validation"]}},
            }
        paths.setdefault(path, {})[method.lower()] = operation
    tokens = {role: {"type": "http", "scheme": "bearer"} for role in ("admin", "client")}
    return {
        "openapi": "3.1.0",
        "info": {"title": "bestarm", "version": __version__},
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": tokens},
    }
