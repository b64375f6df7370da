"""The reports that the admin has kept."""

from typing import Literal, NamedTuple

import sqlalchemy as sa

from bestarm.service.refusals import Refusal
from bestarm.service.storage.history import moment
from bestarm.service.storage.tables import reports

MAX_REPORTS = 1000


class Report(NamedTuple):
    """`page` is its HTML, and `spec` its TOML."""

    title: str
    verdict: str
    page: bytes
    spec: bytes


class Listed(NamedTuple):
    id: str
    time: str
    title: str
    verdict: str


def add(connection: sa.Connection, id: str, report: Report, now: float) -> None:
    if (connection.scalar(sa.select(sa.func.count()).select_from(reports)) or 0) >= MAX_REPORTS:
        raise Refusal(409, f"At most {MAX_REPORTS:,} reports are kept. Delete some.")
    connection.execute(reports.insert(), {"id": id, "time": now} | report._asdict())


def latest_first(connection: sa.Connection) -> list[Listed]:
    rows = connection.execute(sa.select(*reports.c[Listed._fields]).order_by(reports.c.time.desc()))
    return [Listed(id, moment(time), title, verdict) for id, time, title, verdict in rows]


def get(connection: sa.Connection, id: str, part: Literal["page", "spec"]) -> bytes:
    found: bytes | None = connection.scalar(sa.select(reports.c[part]).where(reports.c.id == id))
    if found is None:
        raise Refusal(404, "There is no such report. It may have been deleted.")
    return found


def delete(connection: sa.Connection, id: str) -> None:
    connection.execute(reports.delete().where(reports.c.id == id))
