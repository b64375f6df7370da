"""Steps that affect visitors. Each has a page that says what it will do, and asks first."""

from contextlib import suppress
from typing import Any

import msgspec
from litestar import Response, get, post
from litestar.params import FromPath

from bestarm.service import forms
from bestarm.service.backroom import pages
from bestarm.service.experiment import State
from bestarm.service.forms import WHOLE_FORM, Form
from bestarm.service.http.bodies import Key
from bestarm.service.http.dashboard.replies import form_of, page, to
from bestarm.service.http.plans import Edit, NewArm
from bestarm.service.http.replies import AnyRequest, checked_key, service_of
from bestarm.service.refusals import Refusal
from bestarm.service.service import Service

_STATES: dict[str, State] = {"pause": "paused", "resume": "running", "rollback": "rolled_back"}
_OF_AN_ARM = ("finish", "retire", "restore")
_STEPS = (*_STATES, *_OF_AN_ARM, "add", "traffic", "delete")
_PATH = "/experiments/{key:str}/steps/{step:str}"


@get(_PATH)
async def ask(request: AnyRequest, key: Key, step: FromPath[str]) -> Response[Any]:
    _check(step)
    return await _asking(request, checked_key(key), step, Form(dict(request.query_params.items())))


@post(_PATH)
async def take(request: AnyRequest, key: Key, step: FromPath[str]) -> Response[Any]:
    """A step that was taken already, as after a double click, is no fault."""
    _check(step)
    key, form, status = checked_key(key), await form_of(request), 422
    try:
        await _take(service_of(request), key, step, form)
    except Refusal as refusal:
        form.errors["arm" if step == "add" else WHOLE_FORM], status = (
            refusal.message,
            refusal.status,
        )
    if form.errors:
        return await _asking(request, key, step, form, status)
    return to(request, "" if step == "delete" else f"/experiments/{key}")


def _check(step: str) -> None:
    if step not in _STEPS:
        raise Refusal(404, "There is no such step. Check the address.")


async def _asking(
    request: AnyRequest, key: str, step: str, form: Form, status: int = 200
) -> Response[Any]:
    service = service_of(request)
    record = await service.stored(key)
    if step in _OF_AN_ARM:
        record.experiment.position(form.values.get("arm", ""))
    standing = recommended = None
    if step in ("finish", "retire"):
        standing, recommended = await service.about(key, pages.verdict, service.now())
    form.values.setdefault("percent", f"{100 * record.experiment.plan.traffic:.6g}")
    return page(
        request,
        "step",
        status,
        step=step,
        form=form,
        experiment=record.experiment,
        has_started=record.started is not None,
        standing=standing,
        recommended=recommended,
    )


async def _take(service: Service, key: str, step: str, form: Form) -> None:
    arm = form.values.get("arm", "")
    if step in _STATES:
        await service.set_state(key, _STATES[step])
    elif step == "finish":
        await service.set_state(key, "finished", arm)
    elif step == "retire":
        await service.retire_arm(key, arm)
    elif step == "restore":
        await service.restore_arm(key, arm)
    elif step == "add":
        await _add(service, key, form)
    elif step == "traffic":
        share = form.read("percent", forms.percent(0, 100, "10"), "Give a share, such as 10.")
        if share:
            await service.edit(key, msgspec.convert({"traffic": share}, Edit).revise)
    elif step == "delete":
        await _delete(service, key, form)


async def _add(service: Service, key: str, form: Form) -> None:
    name = form.read("arm", forms.name, "Give the arm a name.")
    payload = form.read("payload", forms.payload)
    if name is None or form.errors:
        return
    try:
        await service.add_arm(key, NewArm(name, payload).arm())
    except Refusal:
        experiment = (await service.stored(key)).experiment
        last = experiment.plan.arms[-1]
        if (last.name, last.payload) != (name, payload) or name in experiment.retired:
            raise


async def _delete(service: Service, key: str, form: Form) -> None:
    if form.text("key") != key:
        form.errors["key"] = f"Nothing was deleted. To delete it for good, type {key}"
        return
    with suppress(Refusal):  # it is gone already
        await service.delete(key)


HANDLERS = [ask, take]
