import csv
import io
import json

import httpx
import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from prometheus_client.parser import text_string_to_metric_families
from services import InAThread

import bestarm as ba
from bestarm.service.backroom.pool import database_at
from bestarm.service.http.crawlers import is_crawler
from bestarm.service.storage.database import Database
from bestarm.service.storage.tables import metadata
from bestarm.service.storage.upgrading import VERSION_TABLE, upgrade

HOUR, DAY = 3600, 86_400
UNITS = [f"u{n}" for n in range(200)]


def test_a_unit_and_its_conversion_count_once(service):
    assert (
        "50/50"
        in service.create(goal="decide", arms=["A", {"name": "B", "payload": {"x": [1]}}])["expect"]
    )
    first = service.post("assign", unit="u1")
    assert first["payload"] == {"A": None, "B": {"x": [1]}}[first["arm"]]
    assert [service.post("convert", unit=unit)["reason"] for unit in ("u1", "u1", "u9")] == [
        "counted",
        "duplicate",
        "never_assigned",
    ]
    assert service.post("assign", unit="u1") == first
    assert service.counts() == (1, 1)


def test_a_late_conversion_goes_to_its_exposure_until_the_window_closes(service):
    service.create()
    service.arms_of(["early", "slow"])
    service.wait(5 * HOUR)
    service.post("assign", unit="later")
    assert service.post("convert", unit="early")["counted"]
    service.wait(20.5 * HOUR)
    assert service.post("convert", unit="slow")["reason"] == "window_closed"
    tally = pl.read_csv(service.get("/tally.csv").content)
    assert tally.group_by("period").agg(pl.sum("conversions")).sort("period").rows() == [
        (0, 1),
        (1, 0),
    ]
    assert service.get().json()["open_visitors"] == 1


def test_values_count_once_an_event_and_are_bounded(service):
    service.create(max_value=100, max_events=3)
    service.arms_of(["a", "b"])
    events = [
        ("a", "1", 30),
        ("a", "1", 30),
        ("a", "2", 1e300),
        ("a", "3", 1),
        ("a", "4", 1),
        ("b", None, 5),
        ("b", None, 5),
        ("b", None, 45),
    ]
    results = service.post(
        "convert/batch",
        conversions=[dict(zip(("unit", "event_id", "value"), e, strict=True)) for e in events],
    )["results"]
    assert [r["reason"] for r in results] == [
        "counted",
        "duplicate",
        "capped",
        "capped",
        "too_many_events",
        "counted",
        "duplicate",
        "counted",
    ]
    assert service.post("convert", unit="a", event_id="2", value=9)["reason"] == "duplicate"
    assert service.counts() == (150, 2)


def test_pausing_retiring_and_finishing(service):
    service.create(arms=["B", "control", "C"])
    arms = service.arms_of(UNITS)
    service.post("pause")
    assert (service.post("assign", unit="new")["arm"], service.arms_of(UNITS)) == ("control", arms)
    service.post("resume")
    assert service.post("retire", arm="C")["weights"] == {"B": 0.5, "control": 0.5, "C": 0}
    assert service.arms_of(UNITS) == [arm.replace("C", "control") for arm in arms]
    service.post("convert", unit=UNITS[arms.index("C")])
    assert [(arm["visitors"], arm["total"]) for arm in service.get().json()["arms"]][2] == (
        arms.count("C"),
        1,
    )
    service.post("finish", arm="B")
    assert set(service.arms_of([*UNITS, "newer"])) == {"B"}
    assert service.counts() == (1, 200)
    assert service.admin.post("/api/experiments/hero/pause").status_code == 409
    assert service.admin.get("/api/experiments").json()["experiments"][0]["state"] == "finished"


def test_previews_and_crawlers_are_not_counted(service):
    service.create()
    assert service.post("assign", unit="me", preview="B")["arm"] == "B"
    crawler = "Mozilla/5.0 (compatible; Googlebot/2.1)"
    assert service.post("assign", unit="c1", user_agent=crawler)["reason"] == "crawler"
    assert (
        service.client.post(
            "/api/experiments/hero/assign", json={"unit": "c2"}, headers={"User-Agent": crawler}
        ).json()["arm"]
        == "A"
    )
    service.post("assign", unit="phone", user_agent="Mozilla/5.0 (Linux; Android 13; CUBOT X70)")
    assert service.counts() == (0, 1)


def test_a_bulk_evaluation_keeps_the_arm_but_is_no_exposure(service):
    service.create(arms=list("ABCDEFGH"))
    body = {"context": {"targetingKey": "u1", "plan": "free"}}
    bulk = service.client.post("/ofrep/v1/evaluate/flags", json=body)
    (flag,) = bulk.json()["flags"]
    assert service.post("convert", unit="u1")["reason"] == "never_assigned"
    assert service.counts() == (0, 0)
    assert (
        service.client.post(
            "/ofrep/v1/evaluate/flags", json=body, headers={"If-None-Match": bulk.headers["etag"]}
        ).status_code
        == 304
    )
    assert flag == {
        "key": "hero",
        "value": flag["variant"],
        "variant": service.post("assign", unit="u1")["arm"],
        "reason": "SPLIT",
    }
    assert service.counts() == (0, 1)
    for key, content, status, code in [
        ("hero", "{", 400, "PARSE_ERROR"),
        ("hero", '{"context": {}}', 400, "TARGETING_KEY_MISSING"),
        ("nope", json.dumps(body), 404, "FLAG_NOT_FOUND"),
    ]:
        reply = service.client.post(f"/ofrep/v1/evaluate/flags/{key}", content=content)
        assert (reply.status_code, reply.json()["key"], reply.json()["errorCode"]) == (
            status,
            key,
            code,
        )


def drive(service, rates, periods, rng, price=None):
    for _ in range(periods):
        units = [f"={service.now}-{n}" for n in range(500)]
        buyers = [
            unit
            for unit, arm in zip(units, service.arms_of(units), strict=True)
            if rng.random() < rates[arm]
        ]
        service.wait(7 * HOUR)  # they convert in the next period
        service.post(
            "convert/batch",
            conversions=[{"unit": unit, "value": price() if price else 1} for unit in buyers],
        )


def check_exports(service):
    live = service.get().json()["analysis"]
    for name in ("tally", "rows"):
        text = service.get(f"/{name}.csv").text
        assert not any(
            cell.startswith("=") for row in csv.reader(io.StringIO(text)) for cell in row
        )
        read = ba.analyze(io.StringIO(text)).to_dict()
        assert all(
            read["verdict"][key] == live["verdict"][key]
            for key in ("status", "shortlist", "rule", "text")
        )
        for key in ("name", "visitors", "total", "lift", "prob_best", "beats_control"):
            assert [arm[key] for arm in read["arms"]] == pytest.approx(
                [arm[key] for arm in live["arms"]], abs=1e-6
            )
    return live["verdict"]


@pytest.mark.parametrize("goal", ["decide", "earn"])
def test_traffic_moves_to_the_best_arm_and_a_late_arm_gets_its_chance(service, goal):
    rng, rates = np.random.default_rng(0), {"A": 0.04, "=1+1": 0.05, "Total": 0.13, "late": 0.3}
    service.create(arms=["A", "=1+1", "Total"], goal=goal, period_seconds=6 * HOUR, alpha=0.001)
    early = service.arms_of(UNITS)
    drive(service, rates, 12, rng)
    assert check_exports(service)["status"] == "undecided"  # the first week drops no arm
    drive(service, rates, 20, rng)
    assert service.get().json()["weights"]["Total"] > 0.9
    assert check_exports(service)["winner"] == "Total" or goal == "earn"
    service.post("arms", name="late")
    assert check_exports(service)["winner"] is None
    drive(service, rates, 25 if goal == "earn" else 12, rng)
    assert service.get().json()["weights"]["late"] > 0.9
    verdict = check_exports(service)
    assert goal == "earn" or (verdict["winner"], verdict["compared"]) == ("late", ["late", "Total"])
    assert service.arms_of(UNITS) == early


def test_exports_of_values_give_the_same_verdict(service):
    rng = np.random.default_rng(0)
    service.create(max_value=200, hold_seconds=0, margin="1%", lower_is_better=True)
    drive(service, {"A": 0.3, "B": 0.1}, 12, rng, lambda: rng.lognormal(3, 1))
    assert check_exports(service)["winner"] == "B"


def test_reading_touches_no_visitors(service):
    service.create()
    service.arms_of(UNITS)
    service.wait(2 * DAY)
    statements = []
    sa.event.listen(
        database_at(service.address).engine,
        "before_cursor_execute",
        lambda *event: statements.append(event[2]),
    )
    assert service.counts() == (0, 200)
    assert statements and not any("units" in statement for statement in statements)


def test_tokens_and_their_reach(service):
    service.create()
    for path, methods in service.admin.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            address = path.replace("{key}", "hero")
            for headers in (
                {},
                {"Authorization": "Bearer wrong"},
                {"Authorization": "Bearer é".encode()},
            ):
                status = httpx.request(
                    method, service.url + address, headers=headers, trust_env=False
                ).status_code
                assert status == (
                    200 if path in ("/health", "/openapi.json", "/bestarm.js") else 401
                )
            for_visitors = ("assign", "convert", "events", "ofrep", "health", "openapi", ".js")
            least = "server" if "alias" in path else "admin"
            if any(word in path for word in for_visitors):
                least = "client"
            assert operation.get("security", [{"client": []}])[0] == {least: []}
            for caller, allowed in (
                (service.client, ["client"]),
                (service.backend, ["client", "server"]),
            ):
                assert (caller.request(method, address).status_code != 403) == (least in allowed)


def test_bad_input_gets_a_4xx_with_its_cause(service):
    service.create()
    new = {"key": "k", "arms": ["A", "B"], "goal": "even"}
    cases = [
        ("", new | {"key": "hero"}, 409, "exists already"),
        ("", {"key": "k", "arms": ["A", "B"]}, 422, "goal"),
        ("", new | {"arms": ["A", "A"]}, 422, "repeated"),
        ("", new | {"key": "a/b"}, 422, "key"),
        ("", new | {"margin": 2}, 422, "percent sign"),
        ("", new | {"period_seconds": "nan"}, 422, "period_seconds"),
        ("/hero/arms", {"name": "C", "payload": json.loads("[" * 40 + "]" * 40)}, 422, "32 levels"),
        ("/hero/arms", {"name": "C", "payload": float("inf")}, 400, "JSON"),
        ("/hero/retire", {"arm": "A"}, 409, "control"),
        ("/hero/finish", {"arm": "Z"}, 422, "no arm"),
        ("/hero/assign", {"unit": "x" * 201}, 422, "200"),
        ("/hero/assign", {"unit": "a\0b"}, 422, "unit"),
        ("/hero/assign", {"unit": "\ud800"}, 400, "JSON"),
        ("/hero/assign", {"unit": "u", "preview": "Z"}, 422, "no arm"),
        ("/hero/assign", [], 422, "object"),
        ("/hero/assign", "[" * 100_000, 400, "deep"),
        ("/hero/assign", " " * 2**21, 413, "limit"),
        ("/hero/assign/batch", {"units": ["u"] * 1001}, 422, "1000"),
        ("/hero/convert", {"unit": "u", "value": -1}, 422, "value"),
        ("/hero/convert", {"unit": "u", "value": 25}, 422, "max_value"),
        ("", new | {"margin": "100%"}, 422, "under 100%"),
        ("", new | {"key": "k\n"}, 422, "64 letters"),
        ("/hero/assign", {"unit": "undefined"}, 422, "not an ID"),
        ("/hero/assign", "", 400, "empty"),
        ("/hero/assign", {"unit": 10**250}, 422, "200"),
        ("/hero/convert", {"unit": "u", "value": "inf"}, 422, "value"),
        ("/nope/assign", {"unit": "u"}, 404, "no experiment"),
        ("/%00/assign", {"unit": "u"}, 404, "no experiment"),
    ]
    for path, body, status, cause in cases:
        reply = service.admin.post(
            f"/api/experiments{path}", content=body if isinstance(body, str) else json.dumps(body)
        )
        assert (path, reply.status_code) == (path, status), reply.text
        assert cause in reply.json()["error"]
    assert service.counts() == (0, 0)
    assert len(service.admin.get("/api/experiments").json()["experiments"]) == 1
    assert service.admin.put("/api/experiments/hero/assign").headers["allow"].count("POST")


def test_metrics(service):
    service.create(arms=['say "hi"', "B"])
    service.arms_of(UNITS)
    families = {
        family.name: family.samples
        for family in text_string_to_metric_families(service.admin.get("/metrics").text)
    }
    assert sum(sample.value for sample in families["bestarm_arm_visitors"]) == 200
    assert sum(sample.value for sample in families["bestarm_requests"]) == 2
    assert any(sample.name.endswith("_bucket") for sample in families["bestarm_request_seconds"])


def test_migrations_match_the_schema_and_a_newer_database_is_left_alone(address):
    database = Database(address)
    upgrade(database)
    with database.transaction(writes=True) as connection:
        assert (
            compare_metadata(
                MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}),
                metadata,
            )
            == []
        )
        connection.exec_driver_sql("UPDATE bestarm_version SET version_num = '9999'")
    database.engine.dispose()
    before = database.file and database.file.read_bytes()
    with pytest.raises(ba.InputError, match="newer release"):
        upgrade(database)
    assert (database.file and database.file.read_bytes()) == before


def test_a_dear_arm_is_not_dropped_before_its_first_sale(service):
    """Without the rule for rare large values, these sales would give A the win."""
    service.create(max_value=1000, hold_seconds=0, window_seconds=60)
    for period in range(4):
        units = np.array([f"{period}-{n}" for n in range(500)])
        for unit in units[np.array(service.arms_of(units.tolist())) == "A"][:8].tolist():
            service.post("convert", unit=unit, value=20)
        service.wait(HOUR)
    verdict = service.get().json()["analysis"]["verdict"]
    assert verdict["status"] == "undecided"
    assert "one large sale that has not yet come to B" in verdict["text"]
    check_exports(service)


def test_the_verdicts_figures_leave_out_open_windows(service):
    service.create(hold_seconds=0)
    service.arms_of(UNITS)
    service.post("convert/batch", conversions=[{"unit": unit} for unit in UNITS[:40]])
    service.wait(DAY + HOUR)
    before = service.get().json()["analysis"]
    service.arms_of([f"new-{unit}" for unit in UNITS])
    after = service.get().json()["analysis"]
    assert after["verdict"] == before["verdict"]
    assert [arm["mean"] for arm in after["arms"]] == [arm["mean"] for arm in before["arms"]]
    assert (service.counts(), sum(arm["waiting"] for arm in after["arms"])) == ((40, 400), 200)
    check_exports(service)


def flags_of(service, unit, caller=None, **context):
    body = {"context": {"targetingKey": unit, **context}}
    reply = (caller or service.client).post("/ofrep/v1/evaluate/flags", json=body)
    return {flag["key"]: flag for flag in reply.json()["flags"]}


def test_a_kept_arm_counts_in_the_period_of_its_draw(service):
    service.create()
    kept = [flags_of(service, unit)["hero"]["variant"] for unit in UNITS[:40]]
    service.wait(60)
    service.post("arms", name="C")
    assert service.arms_of(UNITS[:40]) == kept
    assert "C" in service.arms_of(UNITS[40:])
    rows = pl.read_csv(service.get("/rows.csv").content)
    assert rows.group_by("period", "probability").len().sort("period").rows() == [
        (0, 0.5, 40),
        (1, 1 / 3, 160),
    ]


def test_a_kept_arm_lapses_with_its_period(service):
    service.create()
    for unit in UNITS[:40]:
        flags_of(service, unit)
    service.wait(60)
    service.post("arms", name="C")
    service.wait(2 * DAY)
    assert set(service.arms_of(UNITS[:40])) == {"A", "B", "C"}


def test_the_client_token_learns_nothing_of_a_private_experiment(service):
    def replies():
        calls = {
            "/api/experiments/secret/assign": {"unit": "u", "preview": "zz"},
            "/api/experiments/secret/convert": {"unit": "u"},
            "/api/experiments/secret/assign/batch": {"units": []},
            "/ofrep/v1/evaluate/flags/secret": {"context": {"targetingKey": "u"}},
            "/ofrep/v1/evaluate/flags": {"context": {"targetingKey": "u"}},
        }
        found = [service.client.post(path, json=body) for path, body in calls.items()]
        return [(reply.status_code, reply.text) for reply in found]

    service.create(arms=["plain", "unreleased"])
    before = replies()
    service.create(key="secret", private=True)
    assert replies() == before
    assert list(flags_of(service, "u", service.admin)) == ["hero", "secret"]
    wrong = service.client.post("/api/experiments/hero/assign", json={"unit": "u", "preview": "zz"})
    assert wrong.status_code == 422 and "unreleased" not in wrong.text
    assert service.sql("SELECT count(*) FROM bestarm_units") == [(0,)]
    assert service.sql("SELECT count(*) FROM bestarm_keeps") == [(1,)]


def test_openfeature_counts_no_crawler_and_no_value_of_the_wrong_type(service):
    service.create()
    service.create(key="mixed", arms=["A", {"name": "B", "payload": 3}])
    context = {"targetingKey": "u1"}
    reply = service.client.post("/ofrep/v1/evaluate/flags/mixed", json={"context": context})
    assert (
        reply.json()["errorCode"]
        == flags_of(service, "u1")["mixed"]["errorCode"]
        == "TYPE_MISMATCH"
    )
    context["user_agent"] = "Mozilla/5.0 (X11; Linux x86_64) HeadlessChrome/120.0.0.0"
    service.client.post(
        "/ofrep/v1/evaluate/flags/hero", json={"context": context}
    ).raise_for_status()
    assert service.sql("SELECT count(*) FROM bestarm_units") == [(0,)]
    service.admin.post("/api/experiments/mixed/retire", json={"arm": "B"})
    assert flags_of(service, "u1", userAgent={"name": "x"})["mixed"]["value"] == "A"


def test_numbers_may_be_names_and_text_may_be_a_value(service):
    assert service.create(arms=[9.99, 14.99], max_value=100)["control"] == "9.99"
    service.post("assign", unit=2**64 - 1)
    for at, value in enumerate([True, ".5", " 3", "007"]):
        service.post("convert", unit=str(2**64 - 1), value=value, event_id=at + 0.5)
    assert service.counts() == (11.5, 1)
    assert '"Total">11.50<' in service.admin.get("/dashboard/experiments/hero").text


@pytest.mark.parametrize(
    "own",
    [
        "pricing-bot/1.0",
        "okhttp/4.12",
        "curl/8.5",
        "node-fetch/1.0 (+https://github.com/bitinn/node-fetch)",
    ],
)
def test_a_server_is_no_crawler(own):
    assert not is_crawler(None, own)


def test_the_verdict_heeds_a_retired_arm_and_a_finished_test(service):
    service.create(hold_seconds=0, window_seconds=8 * HOUR)
    drive(service, {"A": 0.1, "B": 0.4}, 4, np.random.default_rng(0))
    assert check_exports(service)["recommended"] == "B"
    service.post("retire", arm="B")
    verdict = check_exports(service)
    assert verdict["recommended"] is None and "B is retired" in verdict["text"]
    service.post("finish", arm="A")
    assert check_exports(service)["text"].endswith("The test is finished, and everyone sees A.")


def test_whatever_is_accepted_can_be_read_back(service):
    names = ["Control ", "control", "x;=1+1\uffff", 7]
    service.create(arms=names, control="Control ", alpha="1%", margin="99.9%", max_value=1e12)
    check_exports(service)  # with no visitors
    service.arms_of([*UNITS, "a;=1+1"])
    service.post("convert", unit="u1", value=1e308, event_id=5)
    service.wait(2 * DAY)
    check_exports(service)
    assert service.get().json()["analysis"]["control"] == "Control "
    assert "data-spec" in service.admin.get("/dashboard/experiments/hero").raise_for_status().text
    cells = [
        cell for line in service.get("/rows.csv").text.splitlines() for cell in line.split(";")
    ]
    assert not any(cell.lstrip('"').startswith("=") for cell in cells)


def test_events_keep_their_name_value_and_time(service):
    service.create(max_value=50)
    service.post("assign", unit="u1")
    assert not service.post("convert", unit="u1", value=9, preview="A")["counted"]
    service.post("convert", unit="u1", value=80, event_id="order-1")
    stored = service.sql("SELECT name, id, value, time FROM bestarm_stream")
    assert stored == [("conversion", "order-1", 80, service.now)]


def test_another_programs_tables_are_left_alone(address):
    database = Database(address)
    if database.file:
        database.file.touch()
    with database.transaction(writes=True) as connection:
        for name, column in {"events": "id", "alembic_version": "version_num"}.items():
            connection.exec_driver_sql(f"CREATE TABLE {name} AS SELECT '0001' AS {column}")
    server = InAThread(address)
    server.create()
    theirs = server.sql("SELECT * FROM events, alembic_version")
    server.stop()
    assert theirs == [("0001", "0001")]
