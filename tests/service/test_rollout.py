"""Ramps, targeting, layers, roll-backs and edits."""

from collections import Counter

import pytest
import scipy.stats
from services import eventually

HOUR = 3600
UNITS = [f"u{n}" for n in range(1000)]


def enrolled(service, key="hero", units=UNITS):
    reply = service.client.post(f"/api/experiments/{key}/assign/batch", json={"units": units})
    results = reply.raise_for_status().json()["results"]
    return {own["unit"]: own["arm"] for own in results if own["reason"] == "assigned"}


def is_about(count, share, of=1000):
    return scipy.stats.binomtest(count, of, share).pvalue > 1e-4


def test_a_ramp_only_adds_units_and_nobody_changes_arm(service):
    service.create(state="paused", traffic="1%", weights={"A": 3, "B": 1})
    assert not enrolled(service)
    service.post("resume")
    before = {}
    for traffic in (0.01, 0.2, 1):
        service.edit(traffic=traffic).raise_for_status()
        now = enrolled(service)
        assert before.items() <= now.items() and is_about(len(now), traffic)
        assert is_about(Counter(now.values())["B"], 0.25, len(now))
        assert service.counts()[1] == len(now)
        before = now
    assert service.edit(traffic=0, weights={"A": 1, "B": 9}).json()["weights"] == {
        "A": 0.1,
        "B": 0.9,
    }
    assert enrolled(service) == before
    outside = service.post("assign", unit="newcomer")
    assert (outside["arm"], outside["reason"]) == ("A", "outside_traffic")
    service.edit(traffic="100%")
    later = enrolled(service, units=[f"later{n}" for n in range(1000)])
    assert is_about(Counter(later.values())["B"], 0.9)
    service.wait(30 * HOUR)
    assert service.assert_exports_agree()["verdict"]["status"] == "undecided"


def test_targeting_by_attributes(service):
    service.create(when={"country": ["DE", "AT"], "visits": {"min": 2}, "member": True})

    def ask(unit="u", **changes):
        attributes = {"country": "de", "visits": 2, "member": True, "other": [1]} | changes
        return service.client.post(
            "/api/experiments/hero/assign", json={"unit": unit, "attributes": attributes}
        )

    for changes in ({"country": "FR"}, {"visits": 1.5}, {"member": False}, {"country": None}):
        assert ask(**changes).json()["reason"] == "not_targeted"
    for changes, mend in (
        ({"visits": "3"}, "a number"),
        ({"country": 49}, "text"),
        ({"member": 1}, "true or false"),
        ({"country": ["DE"]}, "text"),
    ):
        reply = ask(**changes)
        assert reply.status_code == 422 and f"Send {mend}" in reply.json()["error"]
    assert service.counts()[1] == 0
    first = ask().json()
    assert first["reason"] == "assigned" and ask(country="FR").json() == first

    context = {"targetingKey": "v", "country": "AT", "visits": 9, "member": True}
    flag = service.client.post("/ofrep/v1/evaluate/flags/hero", json={"context": context})
    assert flag.json()["reason"] == "SPLIT"
    units = ["bare", {"unit": "w", "attributes": {"country": "DE", "visits": 5, "member": True}}]
    assert list(enrolled(service, units=units)) == ["w"]


def test_a_layer_shares_no_unit_and_leaves_a_holdout(service):
    service.create(layer="checkout", traffic=0.2)
    service.create(key="second", layer="checkout", traffic=0.3)
    service.edit(traffic=0.6).raise_for_status()
    first, second = enrolled(service), enrolled(service, "second")
    assert not first.keys() & second.keys()
    assert is_about(len(first), 0.6) and is_about(1000 - len(first) - len(second), 0.1)
    assert is_about(Counter(second.values())["B"], 0.5, len(second))

    service.edit(traffic=0.1)  # its units keep their arms, so it keeps its place
    third = {
        "key": "third",
        "arms": ["A", "B"],
        "goal": "even",
        "layer": "checkout",
        "traffic": 0.2,
    }
    refused = service.admin.post("/api/experiments", json=third)
    assert refused.status_code == 409 and "room for 10" in refused.json()["error"]
    service.post("finish", arm="A")
    service.create(**third)
    assert not enrolled(service, "third").keys() & second.keys()
    assert (
        "taken this one's place"
        in service.admin.post("/api/experiments/hero/resume").json()["error"]
    )


def test_two_ids_in_two_experiments_of_a_layer_stay_in_the_first(service):
    for key in ("hero", "second"):
        service.create(key=key, layer="checkout", traffic=0.5)
    anonymous = next(iter(enrolled(service)))
    service.now += 1
    user = next(iter(enrolled(service, "second")))
    before = service.admin.get("/api/experiments/second").json()["open_visitors"]
    service.track(user, "conversion")
    assert service.alias(user, anonymous).json()["left"] == ["second"]
    assert service.track(user, "conversion")["experiments"] == {"hero": "duplicate"}
    arms = service.assert_exports_agree("second")["arms"]
    assert [sum(arm[part] for arm in arms) for part in ("visitors", "total")] == [before - 1, 0]
    assert enrolled(service, units=[user]) and not enrolled(service, "second", [user, anonymous])


def test_a_roll_back_a_finish_and_a_retirement_are_all_reversed(service):
    service.create(arms=["A", "B", "C"])
    arms = service.arms_of(UNITS)
    assert service.post("rollback")["weights"] == {"A": 1, "B": 0, "C": 0}
    results = service.post("assign/batch", units=[*UNITS[:50], "newcomer"])["results"]
    assert {(own["arm"], own["reason"]) for own in results} == {("A", "rolled_back")}
    assert service.post("convert", unit="u1")["counted"]
    assert "rolled back" in service.assert_exports_agree()["verdict"]["text"]
    for step, body, back in (
        ("rollback", {}, "resume"),
        ("finish", {"arm": "B"}, "resume"),
        ("retire", {"arm": "C"}, "restore"),
    ):
        service.post(step, **body)
        assert service.arms_of(UNITS) != arms
        service.post(back, **body)
        assert service.arms_of(UNITS) == arms
    assert set(service.arms_of([f"new{n}" for n in range(60)])) == {"A", "B", "C"}
    assert service.track("u2", "conversion")["counted"]
    assert [entry["text"].partition(":")[0] for entry in service.history()[1:]] == [
        "Rolled back", "Resumed.", "Finished", "Resumed.", "Retired the arm C.", "Restored the arm C."
    ]  # fmt: skip


def test_a_typo_can_be_mended_and_the_history_says_so(service):
    arms = [{"name": "Old", "payload": "Buy"}, {"name": "Nwe", "payload": "Bye now"}]
    service.create(arms=arms, metrics=[{"event": "purchase", "name": "purchse"}])
    before = service.arms_of(UNITS)
    context = {"context": {"targetingKey": UNITS[before.index("Nwe")]}}
    tag = service.client.post("/ofrep/v1/evaluate/flags", json=context).headers["etag"]
    service.edit(arms={"Nwe": {"payload": "Buy now"}}, name="Hero button").raise_for_status()
    flags = service.client.post(
        "/ofrep/v1/evaluate/flags", json=context, headers={"if-none-match": tag}
    )
    assert flags.json()["flags"][0]["value"] == "Buy now"
    assert 'payload of Nwe from "Bye now" to "Buy now"' in service.history()[-1]["text"]

    service.post("retire", arm="Nwe")
    edited = service.edit(
        arms={"Nwe": {"name": "New"}, "Old": {"name": "Now"}}, metrics=[{"event": "purchase"}]
    )
    assert edited.json()["control"] == "Now" and edited.json()["arms"][1]["retired"]
    service.post("restore", arm="New")
    assert service.arms_of(UNITS) == [{"Old": "Now", "Nwe": "New"}[arm] for arm in before]


@pytest.mark.parametrize("address", ["sqlite"], indirect=True)
def test_what_would_spoil_the_verdict_changes_only_before_the_first_visitor(service):
    service.create()
    spoiling = [
        {"metrics": [{"event": "click"}]}, {"max_value": 5}, {"alpha": 0.1}, {"margin": "2%"}, {"control": "B"},
        {"goal": "earn"}, {"window_seconds": 60}, {"hold_seconds": 0}, {"layer": "home"},
    ]  # fmt: skip
    for at, change in enumerate(spoiling):
        service.create(key=f"empty{at}")
        service.admin.patch(f"/api/experiments/empty{at}", json=change).raise_for_status()
    service.post("assign", unit="u1")
    before = service.get().json()
    for change in spoiling:
        reply = service.edit(name="changed", **change)
        assert reply.status_code == 409 and "once there are visitors: " in reply.json()["error"]
    others = [
        ({"key": "other"}, "key cannot"), ({"state": "paused"}, "/pause"), ({"weights": {"A": 1, "B": 0}}, "retire it"),
        ({"goal": "win"}, "decide, earn, even or personalize"), ({"arms": {"A": {"name": "B"}, "B": {"name": "A"}}}, "another arm's"),
        ({"arms": {"C": {}}}, "no arm"), ({"weights": {"A": 1}}, "one for each"), ({"traffic": 10}, "percent sign"),
        ({"when": {"age": [1, "2"]}}, "differ in type"), ({"webhook": "ftp://example.com"}, "not an address"),
    ]  # fmt: skip
    for change, cause in others:
        assert cause in service.edit(**change).json()["error"]
    assert service.edit(alpha=0.05, key="hero").json() == before
    assert len(service.history()) == 1


def test_a_deleted_experiment_leaves_no_row_and_its_key_starts_afresh(service):
    service.create(key="other")
    service.create(layer="home")
    service.arms_of(UNITS)
    service.track("u1", "conversion")
    assert service.admin.delete("/api/experiments/hero").status_code == 204
    assert service.admin.delete("/api/experiments/hero").status_code == 404
    assert (
        service.client.post("/api/experiments/hero/assign", json={"unit": "u1"}).status_code == 404
    )
    assert [own["key"] for own in service.admin.get("/api/experiments").json()["experiments"]] == [
        "other"
    ]
    eventually(lambda: service.sql("SELECT count(*) FROM bestarm_units") == [(0,)])
    service.create(layer="home")
    service.post("assign", unit="u1")
    assert service.track("u1", "conversion")["counted"]
    assert service.counts() == (1, 1) and len(service.history()) == 1
