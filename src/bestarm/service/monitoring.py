"""The OpenAPI document, and Prometheus metrics."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from pydantic.json_schema import models_json_schema

from bestarm import __version__
from bestarm.service.api import Endpoint
from bestarm.service.store import Store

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


class Metrics:
    """Figures of experiments come from the database. Those of requests are the answering worker's."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.requests = Counter[tuple[str, int]]()
        self.seconds: dict[tuple[str, int], float] = Counter()  # type: ignore[assignment]

    def collect(self) -> Iterator[Metric]:
        for name, text, values in (
            ("requests", "Requests answered", self.requests),
            ("request_seconds", "Time spent on them", self.seconds),
        ):
            family = CounterMetricFamily(
                f"bestarm_{name}", text, labels=["worker", "route", "status"]
            )
            for (route, status), value in dict(values).items():
                family.add_metric([str(os.getpid()), route, str(status)], value)
            yield family
        experiments = self._store.overview()
        for name, text in (
            ("visitors", "Visitors exposed"),
            ("total", "Conversions or value"),
            ("weight", "Share of new visitors"),
        ):
            gauge = GaugeMetricFamily(
                f"bestarm_arm_{name.replace('total', 'outcome')}",
                text,
                labels=["experiment", "arm"],
            )
            for experiment in experiments:
                for arm in experiment["arms"]:
                    gauge.add_metric(
                        [experiment["key"], arm["name"]],
                        arm.get(name, experiment["weights"][arm["name"]]),
                    )
            yield gauge
