"""What happened to each experiment, and the calls to its webhook that are still to be made."""

import secrets
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from bestarm.service.storage.experiments import Record
from bestarm.service.storage.tables import calls, history

Alarm: TypeAlias = Literal["verdict", "guardrail_harmed", "split_failed"]
Kind: TypeAlias = Literal["created", "state", "arms", "edited", "webhook"] | Alarm
MOST_LISTED = 1000


class Entry(Struct):
    time: str
    kind: Kind
    text: str


class News(NamedTuple):
    """`data` goes to the webhook."""

    kind: Alarm
    text: str
    data: dict[str, Any]


class Call(NamedTuple):
    id: str
    experiment: int
    body: str
    attempts: int


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def note(connection: sa.Connection, id: int, kind: Kind, text: str, now: float) -> None:
    connection.execute(
        history.insert(), {"experiment": id, "time": now, "kind": kind, "text": text}
    )


def announce(connection: sa.Connection, record: Record, news: News, now: float) -> None:
    """The call is stored with the change that it tells of, so that no crash loses it."""
    plan = record.experiment.plan
    note(connection, record.id, news.kind, news.text, now)
    if plan.webhook is None:
        return
    body = {
        "type": news.kind,
        "timestamp": moment(now),
        "text": f"{plan.name or plan.key}: {news.text}",
        "data": {"experiment": plan.key} | news.data,
    }
    call = Call(f"msg_{secrets.token_hex(12)}", record.id, msgspec.json.encode(body).decode(), 0)
    connection.execute(calls.insert(), call._asdict() | {"due": now})


def entries(connection: sa.Connection, id: int) -> list[Entry]:
    """Give the latest, the oldest of them first."""
    query = sa.select(*history.c["time", "kind", "text"]).where(history.c.experiment == id)
    found = connection.execute(query.order_by(history.c.id.desc()).limit(MOST_LISTED)).all()
    return [Entry(moment(time), kind, text) for time, kind, text in reversed(found)]


def due_calls(connection: sa.Connection, now: float, most: int) -> list[Call]:
    query = sa.select(*calls.c[Call._fields]).where(calls.c.due <= now)
    return list(map(Call._make, connection.execute(query.order_by(calls.c.due).limit(most))))


def claim(connection: sa.Connection, call: Call, again_at: float) -> bool:
    """Count an attempt before it is made, unless another worker has."""
    is_unclaimed = calls.c.id == call.id, calls.c.attempts == call.attempts
    changes = {"attempts": call.attempts + 1, "due": again_at}
    return connection.execute(calls.update().where(*is_unclaimed).values(changes)).rowcount > 0


def end_call(connection: sa.Connection, call: Call) -> None:
    connection.execute(calls.delete().where(calls.c.id == call.id))
