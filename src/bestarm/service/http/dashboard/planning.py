"""Plan a test. The address holds the whole plan, so it can be sent to someone."""

from typing import Any

from litestar import Response, get

from bestarm.service.forms import WHOLE_FORM, Form
from bestarm.service.http.dashboard.replies import html, page, values_of
from bestarm.service.http.replies import AnyRequest, service_of
from bestarm.service.refusals import Refusal
from bestarm.service.workshop import analyzing, sizing


@get("/plan")
async def plan(request: AnyRequest) -> Response[Any]:
    workshop, form = service_of(request).workshop, Form(dict(request.query_params.items()))
    if not form.values:
        workshop.warm_up(analyzing.get_ready)
        return page(request, "plan", form=form, labels=sizing.LABELS)
    try:
        return html(*await workshop.run(sizing.planned, form, values_of(request)))
    except Refusal as refusal:
        form.errors[WHOLE_FORM] = refusal.message
        return page(request, "plan", refusal.status, form=form, labels=sizing.LABELS)


HANDLERS = [plan]
