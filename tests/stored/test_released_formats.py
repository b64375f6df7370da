"""What a release stored still opens, whole. The files were written by that release: never redo them."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import psycopg
import pytest
import sqlalchemy as sa
from polars.testing import assert_frame_equal
from services import InAThread

import bestarm as ba
from bestarm.service.storage.database import Database

RELEASE = Path(__file__).with_name("0.1.0")
EXPECTED = json.loads((RELEASE / "expected.json").read_text(encoding="utf-8"))


def assert_same_figures(analysis, expected):
    assert analysis["verdict"]["status"] == expected["status"]
    assert analysis["verdict"]["shortlist"] == expected["shortlist"]
    assert analysis["control"] == expected["control"]
    assert analysis["periods"] == expected["periods"]
    assert [arm["name"] for arm in analysis["arms"]] == list(expected["arms"])
    for arm in analysis["arms"]:
        assert [arm["visitors"], arm["total"]] == pytest.approx(expected["arms"][arm["name"]])


@pytest.mark.parametrize("name", EXPECTED["bandits"])
def test_a_saved_bandit_goes_on_as_it_would_have(name):
    expected = EXPECTED["bandits"][name]
    bandit = ba.Bandit.load(RELEASE / f"bandit-{name}.json")
    assert_same_figures(bandit.analyze().to_dict(), expected)
    assert bandit.trials == expected["trials"]
    assert bandit.choose(len(expected["next"])) == expected["next"]


@pytest.mark.parametrize("key", EXPECTED["experiments"])
@pytest.mark.parametrize("kind", ["tally", "rows"])
def test_an_export_gives_the_services_verdict(key, kind):
    analysis = ba.analyze(RELEASE / f"{key}-{kind}.csv")
    assert_same_figures(analysis.to_dict(), EXPECTED["experiments"][key])


@pytest.fixture
def released(address):
    """The released database, or its very rows in the same tables on PostgreSQL."""
    if "://" not in address:
        return str(shutil.copy(RELEASE / "service.sqlite", address))
    with closing(
        sqlite3.connect(f"{(RELEASE / 'service.sqlite').as_uri()}?immutable=1", uri=True)
    ) as old:
        tables = old.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall()
        with psycopg.connect(address) as new:
            for name, definition in tables:
                new.execute(definition.replace("WITHOUT ROWID", "").replace("DOUBLE", "FLOAT8"))
                with new.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                    for row in old.execute(f"SELECT * FROM {name}"):
                        copy.write_row(row)
    return address


def assert_it_is_whole(address):
    server = InAThread(address, EXPECTED["now"])
    try:
        for key, expected in EXPECTED["experiments"].items():
            route, units = f"/api/experiments/{key}", expected["units"]
            assigned = server.client.post(f"{route}/assign/batch", json={"units": list(units)})
            assert [result["arm"] for result in assigned.json()["results"]] == list(units.values())
            assert_same_figures(server.admin.get(route).json()["analysis"], expected)
            for kind in ("rows", "tally"):
                stored = pl.read_csv(RELEASE / f"{key}-{kind}.csv").drop("bestarm")
                now = pl.read_csv(server.admin.get(f"{route}/{kind}.csv").content)
                assert_frame_equal(
                    now.select(stored.columns), stored, check_row_order=False, rel_tol=1e-9
                )
        again = {"unit": "u0-0", "event_id": "e1", "value": 5}
        reply = server.client.post("/api/experiments/basket/convert", json=again)
        assert reply.json()["reason"] == "duplicate"
        server.create(key="newer")
    finally:
        server.stop()


def test_a_database_keeps_its_verdicts_and_each_visitors_arm(released):
    assert_it_is_whole(released)


def test_an_upgrade_that_is_killed_at_its_last_step_loses_nothing(released):
    script = """
import os, sys, sqlalchemy as sa
from bestarm.service.storage.database import Database
from bestarm.service.storage.upgrading import upgrade
database = Database(sys.argv[1])
@sa.event.listens_for(database.engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if statement.startswith("UPDATE alembic_version"):
        os.kill(os.getpid(), 9)
upgrade(database)
"""
    assert subprocess.run([sys.executable, "-c", script, released]).returncode == -9
    assert_it_is_whole(released)


def test_a_kept_arm_and_odd_settings_survive_the_upgrade(released):
    database = Database(released)
    with database.transaction(writes=True) as connection:
        connection.exec_driver_sql("INSERT INTO units VALUES (1, 'kept', 3, NULL, NULL, 0, 0)")
        connection.exec_driver_sql("INSERT INTO events VALUES (2, 'u0-0', '')")
        connection.exec_driver_sql(
            "UPDATE units SET events = 2 WHERE experiment = 2 AND unit = 'u0-0'"
        )
        connection.execute(
            sa.text("UPDATE experiments SET document = replace(document, :old, :new)"),
            {"old": '"margin":0.05', "new": '"margin":1.0'},
        )
    database.engine.dispose()
    server = InAThread(released, EXPECTED["now"])
    try:
        assert server.post("assign", unit="kept")["arm"] == "D"
        assert server.counts()[1] == 361
        again = server.client.post(
            "/api/experiments/basket/convert", json={"unit": "u0-0", "value": 20}
        )
        assert again.json()["reason"] == "duplicate"
        assert ba.analyze(server.get("/tally.csv").content).settings.margin == 1
    finally:
        server.stop()


def test_a_column_added_to_an_export_is_used():
    rows = pl.read_csv(RELEASE / "hero-rows.csv").with_columns(
        errors=(pl.col("arm_id") == 1) & (pl.int_range(pl.len()) % 5 > 0),
        half=pl.int_range(pl.len()) % 2,
    )
    result = ba.analyze(rows, guardrails="errors", segment="half")
    assert (result.verdict.winner, result.verdict.recommended) == ("=B", None)
    assert result.verdict.guardrails_harmed == ("errors",)
    closed = rows.filter(pl.col("period") < 4)["half"].value_counts().sort("half")
    assert [segment.visitors for segment in result.segments.each] == closed["count"].to_list()


def test_the_first_formats_of_a_rule_and_of_a_contextual_bandit():
    folder = RELEASE.with_name("targeting-1")
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    assert ba.Rule.load(folder / "rule.json").to_sql() == expected["sql"]
    bandit = ba.ContextualBandit.load(folder / "bandit.json")
    assert len(bandit.log()) == 40
    for visitor, (arm, probability, id) in zip(
        expected["visitors"], expected["decisions"], strict=True
    ):
        assert bandit.choose(visitor)[:3] == (arm, pytest.approx(probability), id)
