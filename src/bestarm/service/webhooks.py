"""Make the stored calls, signed as Standard Webhooks has it. Each arrives at least once, or is given up."""

import asyncio
import base64
import hmac
import logging
import ssl
import time
from collections.abc import Callable
from functools import cache

import httpx
import sqlalchemy as sa

from bestarm import __version__
from bestarm.service.addresses import looked_up
from bestarm.service.experiment import Experiment
from bestarm.service.refusals import Refusal
from bestarm.service.storage import experiments, history
from bestarm.service.storage.database import may_pass
from bestarm.service.storage.history import Call
from bestarm.service.storage.threads import Threads

SECONDS_A_CALL = 10.0
# From the start of each attempt to the next. None is as short as a call may be, so that a call
# needs no other lock than its due time.
_WAITS = (15, 60, 300, 1800, 7200, 18_000, 36_000, 86_400)
_TICK_SECONDS, _MOST_AT_ONCE = 0.5, 20
_log = logging.getLogger("bestarm")


class Webhooks:
    def __init__(self, threads: Threads, now: Callable[[], float], may_be_private: bool) -> None:
        self._threads, self._now, self._may_be_private = threads, now, may_be_private

    async def run(self) -> None:
        under_way: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as group:
            while True:
                await asyncio.sleep(_TICK_SECONDS)
                try:
                    room = _MOST_AT_ONCE - len(under_way)
                    for call in await self._threads.read(history.due_calls, self._now(), room):
                        if experiment := await self._threads.write(_claim, call, self._now()):
                            under_way.add(
                                task := group.create_task(self._attempt(call, experiment))
                            )
                            task.add_done_callback(under_way.discard)
                except Exception as error:
                    _log_unless_it_may_pass(error)

    async def _attempt(self, call: Call, experiment: Experiment) -> None:
        try:
            failure = await self._failure_of(call, experiment)
            await self._threads.write(_note, call, failure, self._now())
        except Exception as error:
            _log_unless_it_may_pass(error)

    async def _failure_of(self, call: Call, experiment: Experiment) -> str | None:
        try:
            async with asyncio.timeout(SECONDS_A_CALL):
                status = await self._post(call, experiment)
        except TimeoutError:
            return f"It did not answer in {SECONDS_A_CALL:g} seconds."
        except Refusal as refusal:
            return refusal.message
        except (httpx.HTTPError, OSError, UnicodeError) as error:
            return f"It could not be reached ({error or type(error).__name__})."
        if 300 <= status < 400:
            return "It answered with a redirect, which is not followed."
        return None if 200 <= status < 300 else f"It answered {status}."

    async def _post(self, call: Call, experiment: Experiment) -> int:
        """Only the status is read, however much the receiver sends."""
        url = httpx.URL(experiment.plan.webhook or "")
        addresses = await looked_up(url, self._may_be_private)
        headers = _signed(call, experiment.webhook_key) | {"host": url.netloc.decode()}
        context = await asyncio.to_thread(_tls_context)
        async with httpx.AsyncClient(verify=context, trust_env=False, timeout=None) as client:
            while True:
                request = client.stream(
                    "POST",
                    url.copy_with(host=addresses.pop(0)),
                    content=call.body,
                    headers=headers,
                    extensions={"sni_hostname": url.raw_host.decode()},
                )
                try:
                    async with request as reply:
                        return reply.status_code
                except httpx.ConnectError:
                    if not addresses:
                        raise


def _signed(call: Call, key: bytes) -> dict[str, str]:
    stamp = str(int(time.time()))
    digest = hmac.digest(key, f"{call.id}.{stamp}.{call.body}".encode(), "sha256")
    return {
        "content-type": "application/json",
        "user-agent": f"bestarm/{__version__}",
        "webhook-id": call.id,
        "webhook-timestamp": stamp,
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }


@cache
def _tls_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _claim(connection: sa.Connection, call: Call, now: float) -> Experiment | None:
    """A call goes to the webhook that the experiment has now, so a wrong one can be mended."""
    wait = _WAITS[min(call.attempts, len(_WAITS) - 1)]
    if not history.claim(connection, call, now + wait):
        return None
    try:
        (head,) = experiments.heads_by_id(connection, [call.experiment])
        experiment = experiments.get(connection, head.key).experiment
    except (Refusal, ValueError):
        experiment = None
    if experiment and experiment.plan.webhook:
        return experiment
    history.end_call(connection, call)
    return None


def _note(connection: sa.Connection, call: Call, failure: str | None, now: float) -> None:
    is_the_last = call.attempts >= len(_WAITS)
    text = f"The webhook took the call {call.id}."
    if failure:
        then = "It is given up." if is_the_last else "It will be tried again."
        text = f"The call {call.id} to the webhook failed. {failure} {then}"
    if is_the_last or not failure:
        history.end_call(connection, call)
    history.note(connection, call.experiment, "webhook", text, now)


def _log_unless_it_may_pass(error: Exception) -> None:
    if not may_pass(error):
        _log.error("A webhook could not be called.", exc_info=error)
