"""The usual way to assign and to track durably: FastAPI, and a SQLite transaction for each request."""

import random
import sqlite3
import time

from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
database = sqlite3.connect("baseline.db")
database.executescript(
    """PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;
    CREATE TABLE units (experiment TEXT, unit TEXT, arm TEXT, value REAL DEFAULT 0, PRIMARY KEY (unit, experiment)) WITHOUT ROWID;
    CREATE TABLE events (unit TEXT, event TEXT, id TEXT, value REAL, time REAL, PRIMARY KEY (unit, event, id)) WITHOUT ROWID"""
)


class Assignment(BaseModel):
    unit: str


@app.post("/api/experiments/{key}/assign")
async def assign(key: str, body: Assignment):
    with database:
        database.execute(
            "INSERT OR IGNORE INTO units VALUES (?, ?, ?, 0)", (key, body.unit, random.choice("AB"))
        )
        (arm,) = database.execute(
            "SELECT arm FROM units WHERE experiment = ? AND unit = ?", (key, body.unit)
        ).fetchone()
    return {"arm": arm}


class Event(BaseModel):
    unit: str
    event: str
    value: float = 1
    event_id: str | None = None


def stored(body):
    row = body.unit, body.event, body.event_id, body.value, time.time()
    return database.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?)", row).rowcount > 0


@app.post("/api/events")
async def track(body: Event):
    """Each event counts once, in every experiment that its unit is in."""
    with database:
        if is_new := stored(body):
            database.execute(
                "UPDATE units SET value = value + ? WHERE unit = ?", (body.value, body.unit)
            )
    return {"counted": is_new}


@app.post("/api/log")
async def log(body: Event):
    """The least that can be done with an event: it feeds no experiment."""
    with database:
        return {"counted": stored(body)}
