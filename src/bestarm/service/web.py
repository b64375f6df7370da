"""What all routes share: bounded bodies, checked models, and replies."""

import re
from itertools import chain
from typing import Any, TypeVar

import pydantic_core
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from bestarm.core.wording import shorten
from bestarm.service.exports import export
from bestarm.service.models import KEY, MAX_BODY, Refusal, unknown_experiment
from bestarm.service.store import Store

Model = TypeVar("Model", bound=BaseModel)
_KEY = re.compile(KEY)


def key_of(request: Request) -> str:
    if not _KEY.fullmatch(key := request.path_params["key"]):
        raise unknown_experiment(key)
    return str(key)


async def body_of(request: Request) -> bytes:
    body: bytes = b""
    declared = request.headers.get("content-length", "0")
    too_long = len(declared) > 12 or (declared.isdecimal() and int(declared) > MAX_BODY)
    while not too_long:
        message = await request.receive()
        body += message.get("body", b"")
        if not (too_long := len(body) > MAX_BODY) and not message.get("more_body"):
            return bytes(body)
    raise Refusal(413, f"The body is over the limit of {MAX_BODY:,} bytes. Send less at a time.")


def checked(model: type[Model], given: bytes | dict[str, Any]) -> Model:
    try:
        return (
            model.model_validate_json(given)
            if isinstance(given, bytes)
            else model.model_validate(given)
        )
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
    if faults[0]["type"] == "json_invalid":
        raise Refusal(400, f"{faults[0]['msg']}. Send one JSON object.", "PARSE_ERROR")
    causes = "; ".join(
        f"{shorten('.'.join(map(str, f['loc'])) or 'the body')}: {f['msg']}" for f in faults[:5]
    )
    code = (
        "TARGETING_KEY_MISSING"
        if faults[0]["type"] in ("missing", "string_too_short")
        else "INVALID_CONTEXT"
    )
    raise Refusal(422, f"{causes.rstrip('.')}. /openapi.json describes each field.", code)


def as_json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(pydantic_core.to_json(content), status, headers, "application/json")


async def download(store: Store, request: Request) -> Response:
    key, kind = key_of(request), request.url.path.rpartition("/")[2]
    chunks = export(store, key, raw=kind == "rows.csv")
    first = await run_in_threadpool(
        lambda: next(chunks)
    )  # an error must come before the status is sent
    headers = {
        "content-disposition": f'attachment; filename="{key}-{kind}"',
        "cache-control": "no-store",
    }
    return StreamingResponse(chain([first], chunks), headers=headers, media_type="text/csv")
