"""The list of experiments, and each one's page and downloads."""

from typing import Any

from litestar import Response, get
from litestar.response import Stream

from bestarm.service.backroom import pages
from bestarm.service.backroom.glances import Search
from bestarm.service.http.access import tokens_of
from bestarm.service.http.bodies import Key
from bestarm.service.http.dashboard.replies import attachment, html, values_of
from bestarm.service.http.replies import AnyRequest, checked_key, download, service_of


@get("/")
async def overview(request: AnyRequest) -> Response[Any]:
    service, asked = service_of(request), request.query_params
    page = asked.get("page", "")
    number = max(int(page), 1) if page.isdecimal() and len(page) < 6 else 1
    search = Search(
        asked.get("q", "")[:200], asked.get("state", ""), asked.get("order", ""), number
    )
    return html(
        await service.backroom.run(pages.overview, search, service.now(), values_of(request))
    )


@get("/experiments/{key:str}")
async def experiment(request: AnyRequest, key: Key) -> Response[Any]:
    service = service_of(request)
    for_the_code = {
        "allows_pages": request.app.cors_config is not None,
        "token": tokens_of(request).client,
        "url": str(request.base_url).rstrip("/"),
    }
    values = values_of(request) | for_the_code
    return html(await service.about(checked_key(key), pages.experiment, service.now(), values))


@get("/experiments/{key:str}/report.html")
async def report(request: AnyRequest, key: Key) -> Response[Any]:
    service = service_of(request)
    return attachment(
        await service.about(checked_key(key), pages.report, service.now()), f"{key}.html"
    )


@get("/experiments/{key:str}/tally.csv")
async def export_tally(request: AnyRequest, key: Key) -> Stream:
    return await download(request, key, "tally")


@get("/experiments/{key:str}/rows.csv")
async def export_rows(request: AnyRequest, key: Key) -> Stream:
    return await download(request, key, "rows")


HANDLERS = [overview, experiment, report, export_tally, export_rows]
