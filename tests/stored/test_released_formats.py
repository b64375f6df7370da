"""What a release stored still opens, whole. The files were written by that release: never redo them."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from starlette.testclient import TestClient

import bestarm as ba
from bestarm.service.access import Tokens
from bestarm.service.app import create_app
from bestarm.service.database import Database
from bestarm.service.store import Store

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


@pytest.mark.parametrize("key", EXPECTED["experiments"])
def test_a_database_keeps_its_verdicts_and_each_visitors_arm(key, tmp_path):
    expected = EXPECTED["experiments"][key]
    database = Database(str(shutil.copy(RELEASE / "service.sqlite", tmp_path)))
    database.migrate()
    app = create_app(Store(database, lambda: EXPECTED["now"]), Tokens("admin", "client"))
    with TestClient(app, headers={"Authorization": "Bearer admin"}) as client:
        route = f"/api/experiments/{key}"
        assigned = client.post(f"{route}/assign/batch", json={"units": list(expected["units"])})
        arms = [result["arm"] for result in assigned.json()["results"]]
        assert arms == list(expected["units"].values())
        assert_same_figures(client.get(route).json()["analysis"], expected)
        rows = client.get(f"{route}/rows.csv").text.splitlines()
    stored_rows = (RELEASE / f"{key}-rows.csv").read_text(encoding="utf-8").splitlines()
    assert rows[2:] == stored_rows[2:]  # the first row also holds the settings


def test_a_column_added_to_an_export_is_used():
    rows = pl.read_csv(RELEASE / "hero-rows.csv").with_columns(
        errors=(pl.col("arm_id") == 1) & (pl.int_range(pl.len()) % 5 > 0),
        half=pl.int_range(pl.len()) % 2,
    )
    result = ba.analyze(rows, guardrails="errors", segment="half")
    assert (result.verdict.winner, result.verdict.recommended) == ("=B", None)
    assert result.verdict.guardrails_harmed == ("errors",)
    assert [segment.visitors for segment in result.segments.each] == [180, 180]
