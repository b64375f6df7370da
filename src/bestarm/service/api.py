"""The JSON routes."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from bestarm.service import models
from bestarm.service.batching import Batcher
from bestarm.service.models import Conversion, NewArm, Refusal
from bestarm.service.store import Store, Work
from bestarm.service.traffic import Visit
from bestarm.service.web import as_json, download, key_of

_CRAWLER = re.compile(
    r"(?<!cu)bot\b|crawl|spider|slurp|facebookexternalhit|lighthouse|pingdom|bingpreview|ia_archiver"
    r"|mediapartners-google|googleother|google-inspectiontool",
    re.IGNORECASE,
)
_OPENFEATURE_REASONS = {"assigned": "SPLIT", "kept": "SPLIT", "paused": "DISABLED"}


class Endpoint(NamedTuple):
    method: str
    path: str
    role: str | None  # the token that it needs
    body: type[BaseModel] | None
    handler: Callable[[Request, Any], Awaitable[Response]]


class Api:
    def __init__(self, store: Store, batcher: Batcher) -> None:
        self._store, self._batcher = store, batcher

    def endpoints(self) -> list[Endpoint]:
        one = "/api/experiments/{key}"
        return [
            Endpoint("POST", f"{one}/assign", "client", models.Assignment, self.assign),
            Endpoint("POST", f"{one}/convert", "client", Conversion, self.convert),
            Endpoint(
                "POST", "/ofrep/v1/evaluate/flags/{key}", "client", models.Evaluation, self.evaluate
            ),
            Endpoint(
                "POST", "/ofrep/v1/evaluate/flags", "client", models.Evaluation, self.evaluate_all
            ),
            Endpoint("POST", f"{one}/assign/batch", "client", models.Assignments, self.assign_many),
            Endpoint(
                "POST", f"{one}/convert/batch", "client", models.Conversions, self.convert_many
            ),
            Endpoint("POST", "/api/experiments", "admin", models.NewExperiment, self.create),
            Endpoint("GET", "/api/experiments", "admin", None, self.list_all),
            Endpoint("GET", one, "admin", None, self.show),
            Endpoint("POST", f"{one}/pause", "admin", None, self.change),
            Endpoint("POST", f"{one}/resume", "admin", None, self.change),
            Endpoint("POST", f"{one}/arms", "admin", NewArm, self.change),
            Endpoint("POST", f"{one}/retire", "admin", models.ChosenArm, self.change),
            Endpoint("POST", f"{one}/finish", "admin", models.ChosenArm, self.change),
            Endpoint("GET", f"{one}/tally.csv", "admin", None, self.export),
            Endpoint("GET", f"{one}/rows.csv", "admin", None, self.export),
            Endpoint("GET", "/health", None, None, self.health),
        ]

    async def assign(self, request: Request, body: models.Assignment) -> Response:
        """Give a unit its arm, and count it as a visitor the first time."""
        how = (
            "preview"
            if body.preview
            else _how(body.user_agent or request.headers.get("user-agent", ""), "expose")
        )
        return as_json(await self._one(key_of(request), Visit(body.unit, how, body.preview)))

    async def convert(self, request: Request, body: Conversion) -> Response:
        """Record a conversion, and say whether it counts."""
        return as_json(await self._one(key_of(request), body))

    async def assign_many(self, request: Request, body: models.Assignments) -> Response:
        """Assign several units. The results are in their order."""
        return await self._many(key_of(request), [Visit(unit) for unit in body.units])

    async def convert_many(self, request: Request, body: models.Conversions) -> Response:
        """Record several conversions. The results are in their order."""
        return await self._many(key_of(request), body.conversions)

    async def evaluate(self, request: Request, body: models.Evaluation) -> Response:
        """OpenFeature's evaluation of one flag, which is an exposure."""
        key, how = key_of(request), _how(request.headers.get("user-agent", ""), "expose")
        return as_json(_flag(key, await self._one(key, Visit(body.context.targetingKey, how))))

    async def evaluate_all(self, request: Request, body: models.Evaluation) -> Response:
        """OpenFeature's bulk evaluation. It keeps each arm for the unit, but is no exposure."""
        visit = Visit(
            body.context.targetingKey, _how(request.headers.get("user-agent", ""), "keep")
        )
        keys = await run_in_threadpool(self._store.keys)
        replies = await asyncio.gather(*(self._one(key, visit) for key in keys))
        response = as_json({"flags": list(map(_flag, keys, replies))})
        tag = response.headers["etag"] = f'"{hashlib.sha256(response.body).hexdigest()[:32]}"'
        return (
            Response(status_code=304, headers={"etag": tag})
            if tag in request.headers.get("if-none-match", "")
            else response
        )

    async def create(self, request: Request, body: models.NewExperiment) -> Response:
        """Create an experiment, which starts at once. The reply says what to expect of its goal."""
        await run_in_threadpool(self._store.create, body)
        return await self._shown(body.key, 201)

    async def list_all(self, request: Request, body: None) -> Response:
        """List the experiments with their counts."""
        return as_json({"experiments": await run_in_threadpool(self._store.overview)})

    async def show(self, request: Request, body: None) -> Response:
        """Give the state, the weights and the analysis."""
        return await self._shown(key_of(request))

    async def change(self, request: Request, body: NewArm | models.ChosenArm | None) -> Response:
        """Change the experiment. This ends the period, and sets new weights."""
        arm = NewArm(name=body.arm) if isinstance(body, models.ChosenArm) else body
        await run_in_threadpool(
            self._store.change, key_of(request), request.url.path.rpartition("/")[2], arm
        )
        return await self._shown(key_of(request))

    async def export(self, request: Request, body: None) -> Response:
        """Download a CSV file that bestarm analyze reads to the same verdict."""
        return await download(self._store, request)

    async def health(self, request: Request, body: None) -> Response:
        """Answer 200 if the database does."""
        await run_in_threadpool(self._store.experiments, "")
        return as_json({"status": "ok"})

    async def _shown(self, key: str, status: int = 200) -> Response:
        def described() -> dict[str, Any]:
            state, analysis = self._store.inspect(key)
            return state | {"analysis": analysis.to_dict()}

        return as_json(await run_in_threadpool(described), status, {"cache-control": "no-store"})

    async def _one(self, key: str, item: Visit | Conversion) -> dict[str, Any]:
        (reply,) = await self._batcher.submit(Work(key, (item,)))
        if isinstance(reply, Refusal):
            raise reply
        return reply

    async def _many(self, key: str, items: list[Any]) -> Response:
        replies = await self._batcher.submit(Work(key, items))
        results = [
            {"unit": item.unit}
            | (
                {"counted": False, "reason": "refused", "text": str(reply)}
                if isinstance(reply, Refusal)
                else reply
            )
            for item, reply in zip(items, replies, strict=True)
        ]
        return as_json({"results": results})


def _how(user_agent: str, otherwise: str) -> str:
    return "crawler" if _CRAWLER.search(user_agent[:500]) else otherwise


def _flag(key: str, reply: dict[str, Any]) -> dict[str, Any]:
    value = reply["arm"] if reply["payload"] is None else reply["payload"]
    return {
        "key": key,
        "value": value,
        "variant": reply["arm"],
        "reason": _OPENFEATURE_REASONS.get(reply["reason"], "STATIC"),
    }
