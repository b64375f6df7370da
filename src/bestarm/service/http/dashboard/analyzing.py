"""Analyze files in the browser. They come again with each change, so none need be kept."""

import secrets
import tempfile
from typing import Annotated, Any

from litestar import Response, get, post
from litestar.params import PathParameter
from litestar.response import Redirect
from litestar.status_codes import HTTP_413_REQUEST_ENTITY_TOO_LARGE

from bestarm.service.forms import WHOLE_FORM, Form
from bestarm.service.http.dashboard.replies import (
    as_a_page,
    attachment,
    html,
    packaged,
    page,
    to,
    values_of,
)
from bestarm.service.http.dashboard.uploads import MAX_MEGABYTES, save_files, upload_in
from bestarm.service.http.replies import AnyRequest, service_of
from bestarm.service.refusals import Refusal
from bestarm.service.storage import reports
from bestarm.service.workshop import analyzing

Id = Annotated[str, PathParameter(pattern="^[0-9a-f]{24}$")]
TOO_LARGE = (
    f"The files are over {MAX_MEGABYTES} MB, which is the limit. Export fewer columns, or totals by "
    "day; a CSV file may also be gzipped."
)
_LIMITS: dict[str, Any] = {"max_megabytes": MAX_MEGABYTES, "too_large": TOO_LARGE}
_ROOM_FOR_THE_FORM = 1 << 20


@get("/analyze")
async def start(request: AnyRequest) -> Response[Any]:
    service = service_of(request)
    service.workshop.warm_up(analyzing.get_ready)
    kept = await service.threads.read(reports.latest_first)
    return page(request, "analyze", form=Form(), kept=kept, **_LIMITS)


@get("/example.csv")
async def example() -> Response[Any]:
    return attachment(packaged("example.csv"), "example.csv")


def _too_large(request: AnyRequest, error: Exception) -> Response[Any]:
    return page(request, "analyze", 413, form=Form(errors={WHOLE_FORM: TOO_LARGE}), **_LIMITS)


@post(
    "/analyze",
    takes_uploads=True,
    request_max_body_size=MAX_MEGABYTES * 10**6 + _ROOM_FOR_THE_FORM,
    exception_handlers={HTTP_413_REQUEST_ENTITY_TOO_LARGE: _too_large, Exception: as_a_page},
)
async def analyze(request: AnyRequest) -> Response[Any]:
    service, form = service_of(request), await request.form()
    wanted = form.get("wanted")
    kept_as = secrets.token_hex(12) if wanted == "keep" else None
    values = values_of(request) | _LIMITS | {"kept_as": kept_as}
    with tempfile.TemporaryDirectory(prefix="bestarm-upload-") as folder:
        upload = upload_in(form, folder)
        try:
            await save_files(form, upload)
            text, status, report = await service.workshop.run(
                analyzing.analyzed, upload, bool(wanted), values
            )
            if report and kept_as:
                await service.threads.write(reports.add, kept_as, report, service.now())
        except Refusal as refusal:
            return html(analyzing.refused(upload, refusal.message, values), refusal.status)
    if report and wanted == "report":
        return attachment(report.page, "report.html")
    if report and wanted == "spec":
        return attachment(report.spec, "analysis.toml")
    return html(text, status)


@get("/reports/{id:str}")
async def kept_report(request: AnyRequest, id: Id) -> Response[Any]:
    return html(await service_of(request).threads.read(reports.get, id, "page"))


@get("/reports/{id:str}/analysis.toml")
async def kept_spec(request: AnyRequest, id: Id) -> Response[Any]:
    return attachment(
        await service_of(request).threads.read(reports.get, id, "spec"), "analysis.toml"
    )


@post("/reports/{id:str}/delete")
async def delete_report(request: AnyRequest, id: Id) -> Redirect:
    await service_of(request).threads.write(reports.delete, id)
    return to(request, "/analyze")


HANDLERS = [start, example, analyze, kept_report, kept_spec, delete_report]
