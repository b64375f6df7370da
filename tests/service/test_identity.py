"""Logging in, being erased, and growing old."""

import itertools
import random

import polars as pl
import pytest
from services import InAThread, eventually

import bestarm as ba

HOUR, DAY = 3600, 86_400
REVENUE = [{"event": "purchase", "max_value": 500}]


def in_each_arm(service):
    units = [f"u{n}" for n in range(20)]
    arms = service.arms_of(units)
    return units[arms.index("A")], units[arms.index("B")]


def by_arm(service):
    return [(arm["visitors"], arm["total"]) for arm in service.get().json()["arms"]]


@pytest.mark.parametrize("order", list(itertools.permutations(["alias", "purchase"])))
def test_whoever_logs_in_keeps_their_arm_and_their_purchase(service, order):
    service.create(metrics=REVENUE)
    arms = service.arms_of([f"anonymous-{n}" for n in range(12)])
    for n in range(12):
        for step in order:
            if step == "alias":
                assert service.alias(f"user-{n}", f"anonymous-{n}").json()["reason"] == "joined"
            else:
                service.track(f"user-{n}", "purchase", value=10, event_id=n)
        assert (
            service.track(f"anonymous-{n}", "purchase", value=10, event_id=n)["reason"]
            == "duplicate"
        )
    for name in ("user", "anonymous"):
        assert service.arms_of([f"{name}-{n}" for n in range(12)]) == arms
    assert by_arm(service) == [(arms.count(arm), 10 * arms.count(arm)) for arm in "AB"]
    assert pl.read_csv(service.get("/rows.csv").content)["unit"].str.starts_with("user").all()


def test_logging_in_changes_no_arm_that_was_only_shown_and_no_place_in_a_ramp(service):
    service.create(traffic=0.5)

    def flag(unit):
        reply = service.client.post(
            "/ofrep/v1/evaluate/flags", json={"context": {"targetingKey": unit}}
        )
        return reply.json()["flags"][0]

    shown = [flag(f"anonymous-{n}") for n in range(30)]
    service.now += 1
    service.edit(weights={"A": 1, "B": 99})
    for n in range(30):
        service.alias(f"user-{n}", f"anonymous-{n}")
    assert service.arms_of([f"user-{n}" for n in range(30)]) == [own["variant"] for own in shown]
    assert service.counts()[1] == sum(own["reason"] == "SPLIT" for own in shown)


@pytest.mark.parametrize("is_closed", [False, True])
def test_one_who_saw_two_arms_counts_in_the_earlier(service, is_closed):
    service.create(metrics=REVENUE, window_seconds=DAY)
    _, earlier = in_each_arm(service)
    service.now += 60
    later = next(
        unit for n in range(99) if service.post("assign", unit=(unit := f"v{n}"))["arm"] == "A"
    )
    service.track(earlier, "purchase", value=5)
    service.track(later, "purchase", value=30)
    service.wait(2 * DAY * is_closed)
    (in_a, _), (in_b, _) = before = by_arm(service)
    assert service.alias(later, earlier).json()["saw_two_arms"] == ["hero"]
    assert service.arms_of([earlier, later]) == ["B", "B"]
    assert by_arm(service) == (before if is_closed else [(in_a - 1, 0), (in_b, 35)])
    assert service.get().json()["saw_two_arms"] == 1
    assert "1 visitor saw two arms" in " ".join(service.assert_exports_agree()["notes"])
    assert pl.read_csv(service.get("/rows.csv").content).filter(saw_two_arms=1)[
        "unit"
    ].to_list() == [later]


def test_one_who_saw_two_arms_under_three_ids_is_counted_as_such_once(service):
    service.create()
    ids, fresh = [], (f"v{n}" for n in itertools.count())
    for arm in "ABA":
        service.now += 1
        ids.append(next(id for id in fresh if service.post("assign", unit=id)["arm"] == arm))
    for id in reversed(ids):
        service.alias("user", id)
    assert service.get().json()["saw_two_arms"] == 1
    assert pl.read_csv(service.get("/rows.csv").content)["saw_two_arms"].sum() == 1


def test_circles_change_nothing_and_a_shared_computer_joins_no_two_accounts(service):
    service.create()
    arm = service.post("assign", unit="a")["arm"]
    replies = [service.alias(*pair).json()["reason"] for pair in ("ba", "cb", "ac", "ab", "aa")]
    assert replies == ["joined", "joined", *["already_joined"] * 3]
    assert service.arms_of(["a", "b", "c"]) == [arm] * 3 and service.counts()[1] == 1
    refused = service.alias("somebody else", "a")
    assert refused.status_code == 409 and "log out" in refused.json()["error"]
    assert service.alias("c", "undefined").status_code == 422


def test_erasure_leaves_no_trace_of_a_person_and_every_figure(service):
    service.create(metrics=REVENUE, window_seconds=HOUR, hold_seconds=0)
    person, other = "team//ann@example.com/", "team/ann@example.com"
    service.arms_of(["anonymous-ann", other, *map(str, range(200))])
    service.create(key="second")
    service.client.post(
        "/ofrep/v1/evaluate/flags", json={"context": {"targetingKey": "anonymous-ann"}}
    )
    service.alias(person, "anonymous-ann")
    for unit in (person, *map(str, range(50))):
        service.track(unit, "purchase", value=12.5, event_id=f"order-of-{unit}")
    service.wait(3 * HOUR)
    before = service.get().json()["analysis"]
    erased = service.admin.delete("/api/units/team%2F%2Fann%40example.com%2F")
    assert erased.json() == {"ids": 2, "experiments": 1, "events": 1}
    assert service.assert_exports_agree() == before
    assert service.admin.delete("/api/units/anonymous-ann").json() == {
        "ids": 0,
        "experiments": 0,
        "events": 0,
    }
    stored = str(
        [
            service.sql(f"SELECT * FROM bestarm_{name}")
            for name in ("units", "stream", "aliases", "keeps", "history")
        ]
    )
    assert other in stored and person not in stored and "anonymous-ann" not in stored
    if file := service.database.file:
        service.stop()
        assert person.encode() not in file.read_bytes() and other.encode() in file.read_bytes()
        service.start()


def test_old_rows_are_dropped_and_the_verdict_stays(address):
    random.seed(0)
    service = InAThread(address, keep_days=3)
    try:
        service.create(metrics=REVENUE, hold_seconds=0, period_seconds=DAY)
        service.create(key="slow", metrics=REVENUE, window_seconds=30 * DAY)
        service.client.post("/api/experiments/slow/assign", json={"unit": "old-0"})
        for name, pause in (("old", 2.5 * DAY), ("new", 0)):
            units = [f"{name}-{n}" for n in range(700)]
            arms = service.arms_of(units)
            buyers = [
                unit
                for unit, arm in zip(units, arms, strict=True)
                if arm == "B" or unit.endswith("0")
            ]
            service.track_many([{"unit": unit, "event": "purchase", "value": 9} for unit in buyers])
            service.alias(f"{name}-user", f"{name}-1")
            service.client.post(
                "/ofrep/v1/evaluate/flags", json={"context": {"targetingKey": f"{name}-idle"}}
            )
            service.wait(pause)
        service.wait(2.2 * DAY)
        service.stop()
        service.start()

        def old(table):
            return service.sql(f"SELECT unit FROM bestarm_{table} WHERE unit LIKE 'old%'")

        eventually(lambda: not old("keeps"))
        assert old("units") == old("stream") == [("old-0",)] and not old("aliases")
        assert len(service.sql("SELECT * FROM bestarm_aliases")) == 2
        analysis = service.assert_exports_agree(kinds=["tally"])
        assert analysis["verdict"]["winner"] == "B" and service.counts()[1] == 1400
        rows = ba.analyze(service.get("/rows.csv").content)
        assert sum(arm.visitors for arm in rows.arms) == 700
        assert "not the service's verdict" in " ".join(rows.notes)
        service.assert_exports_agree("slow")
    finally:
        service.stop()
