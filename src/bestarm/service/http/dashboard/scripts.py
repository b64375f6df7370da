"""The two scripts. Pages work without them, but have no charts, and forget an upload's files."""

from litestar import Response, get

from bestarm.service.backroom import rendering
from bestarm.service.http.dashboard.replies import packaged
from bestarm.service.http.replies import AnyRequest, service_of


@get("/charts.js")
async def charts(request: AnyRequest) -> Response[str]:
    state = request.app.state
    if "charts_script" not in state:
        state["charts_script"] = await service_of(request).backroom.run(rendering.charts_script)
    return _script(state["charts_script"], seconds=3600)


@get("/pages.js")
async def pages() -> Response[str]:
    return _script(packaged("pages.js").decode(), seconds=60)


def _script(text: str, seconds: int) -> Response[str]:
    headers = {"cache-control": f"private, max-age={seconds}"}
    return Response(text, media_type="text/javascript", headers=headers)


HANDLERS = [charts, pages]
