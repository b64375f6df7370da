"""Create an experiment, and edit its settings, by one form."""

from copy import deepcopy
from typing import Any

import msgspec
from litestar import Response, get, post

from bestarm.service.editing import WHY_FIXED, differences
from bestarm.service.experiment import PERSONALIZED
from bestarm.service.forms import WHOLE_FORM, Form
from bestarm.service.http.bodies import Key
from bestarm.service.http.dashboard import settings_form
from bestarm.service.http.dashboard.replies import form_of, page, to
from bestarm.service.http.dashboard.settings_fields import fields_of
from bestarm.service.http.dashboard.settings_form import DEFAULTS, MOST_ROWS, rows_in
from bestarm.service.http.plans import Edit, NewExperiment
from bestarm.service.http.replies import AnyRequest, checked_key, refusal_of, service_of
from bestarm.service.refusals import Refusal
from bestarm.service.service import Service
from bestarm.service.storage.experiments import Record

_AFFECT_VISITORS = {"arms", "weights", "traffic", "when", "layer", "private", "control", "goal"}
_PATH = "/experiments/{key:str}/settings"


@get("/new")
async def new(request: AnyRequest) -> Response[Any]:
    """The query may fill in fields, as that of a plan does."""
    return _shown(request, Form(DEFAULTS | dict(request.query_params.items())))


@post("/new")
async def create(request: AnyRequest) -> Response[Any]:
    form = await form_of(request)
    form.values = DEFAULTS | form.values
    if _has_added_a_row(form):
        return _shown(request, form)
    body = settings_form.new_experiment(form)
    try:
        if not form.errors:
            await _create(service_of(request), msgspec.convert(body, NewExperiment))
            return to(request, f"/experiments/{body['key']}")
    except (Refusal, msgspec.ValidationError) as error:
        _blame(form, error)
    return _shown(request, form)


@get(_PATH)
async def show(request: AnyRequest, key: Key) -> Response[Any]:
    record = await service_of(request).stored(checked_key(key))
    fields = fields_of(record.experiment.plan)
    return _shown(request, Form(fields | {"before": msgspec.json.encode(fields).decode()}), record)


@post(_PATH)
async def save(request: AnyRequest, key: Key) -> Response[Any]:
    service, form = service_of(request), await form_of(request)
    record = await service.stored(checked_key(key))
    before = msgspec.json.decode(form.text("before"), type=dict[str, str])
    form.values = before | form.values  # a field that is fixed is not sent
    if _has_added_a_row(form) or form.values.pop("back", ""):
        return _shown(request, form, record)
    plan = record.experiment.plan
    body = settings_form.edit(form, before, plan)
    try:
        if not form.errors:
            edit = msgspec.convert(body, Edit)
            if _AFFECT_VISITORS & body.keys() and not form.text("is_confirmed"):
                changes = list(differences(plan, edit.revise(deepcopy(plan))))
                return page(request, "changes", form=form, plan=plan, changes=changes)
            await service.edit(key, edit.revise)
            return to(request, f"/experiments/{key}")
    except (Refusal, msgspec.ValidationError) as error:
        _blame(form, error)
    return _shown(request, form, record)


async def _create(service: Service, new: NewExperiment) -> None:
    """A double click finds the very experiment that it asks for."""
    plan = new.plan()
    try:
        await service.create(plan, new.state)
    except Refusal as refusal:
        record = await service.stored(plan.key) if refusal.setting == "key" else None
        if not record or record.experiment.plan != plan or record.started is not None:
            raise


def _has_added_a_row(form: Form) -> bool:
    kind = form.text("add")
    if kind in MOST_ROWS:
        form.values[f"{kind}.{len(rows_in(form, kind))}.name"] = ""
    return kind in MOST_ROWS


def _blame(form: Form, error: Exception) -> None:
    refusal = refusal_of(error)
    form.errors[refusal.setting or WHOLE_FORM] = refusal.message


def _shown(request: AnyRequest, form: Form, record: Record | None = None) -> Response[Any]:
    plan = record.experiment.plan if record else None
    return page(
        request,
        "settings",
        422 if form.errors else 200,
        form=form,
        plan=plan,
        fixed=WHY_FIXED if record and record.started is not None else {},
        rows={kind: rows_in(form, kind) for kind in MOST_ROWS},
        most_rows=MOST_ROWS,
        personalized=PERSONALIZED if plan and plan.personalizes else None,
    )


HANDLERS = [new, create, show, save]
