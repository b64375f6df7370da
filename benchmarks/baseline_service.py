"""The usual way to assign durably: FastAPI, and a SQLite transaction for each request."""

import random
import sqlite3

from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
database = sqlite3.connect("baseline.db")
database.executescript(
    """PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;
    CREATE TABLE units (experiment TEXT, unit TEXT, arm TEXT, PRIMARY KEY (experiment, unit)) WITHOUT ROWID"""
)


class Assignment(BaseModel):
    unit: str


@app.post("/api/experiments/{key}/assign")
async def assign(key: str, body: Assignment):
    with database:
        database.execute(
            "INSERT OR IGNORE INTO units VALUES (?, ?, ?)", (key, body.unit, random.choice("AB"))
        )
        (arm,) = database.execute(
            "SELECT arm FROM units WHERE experiment = ? AND unit = ?", (key, body.unit)
        ).fetchone()
    return {"arm": arm}
