"""One stream of events, several metrics, and who may send what."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bestarm as ba
from bestarm.service.storage.tallies import Cell
from bestarm.service.traffic.recording import MOST_UNCOUNTED

HOUR, DAY = 3600, 86_400
REVENUE = {"name": "revenue", "event": ["purchase", "refund"], "max_value": 100}
REFUND = {"event": "refund", "guardrail": True}


def total(service, key="hero"):
    return sum(arm["total"] for arm in service.admin.get(f"/api/experiments/{key}").json()["arms"])


def test_one_call_feeds_every_experiment_that_the_unit_is_in(service):
    service.create(metrics=[{"event": "purchase"}])
    for key in ("prices", "elsewhere"):
        service.create(key=key, metrics=[REVENUE])
    service.post("assign", unit="u1")
    service.client.post("/api/experiments/prices/assign", json={"unit": "u1"})
    first = service.track("u1", "purchase", value=30, event_id="order-1")
    assert first["counted"] and first["experiments"] == {"hero": "counted", "prices": "counted"}
    again = service.track("u1", "purchase", value=30, event_id="order-1")
    assert (again["counted"], again["reason"]) == (False, "duplicate")
    second = service.track("u1", "purchase", value=30)
    assert second["experiments"] == {"hero": "duplicate", "prices": "counted"}
    assert [total(service, key) for key in ("hero", "prices", "elsewhere")] == [1, 60, 0]


def test_an_event_that_is_sent_again_enters_no_later_experiment(service):
    service.create(metrics=[{"event": "purchase"}])
    assert service.track("u1", "purchase", event_id=7)["reason"] == "never_assigned"
    service.now += 5
    service.post("assign", unit="u1")
    assert service.track("u1", "purchase", event_id=7)["reason"] == "before_exposure"
    assert service.track("u1", "purchase", event_id=8)["counted"]


def test_refunds_come_off_the_whole_total_and_then_the_cap_applies(service):
    service.create(
        metrics=[
            REVENUE,
            REFUND,
            {"name": "paid back", "event": "refund", "max_value": 500, "lower_is_better": True},
        ]
    )
    service.post("assign", unit="u1")
    steps = [
        ("purchase", 150, 100),
        ("refund", -20, 100),
        ("refund", -130, 0),
        ("refund", -400, -100),
    ]
    for event, value, expected in steps:
        service.track("u1", event, value=value)
        assert total(service) == expected
    row = service.get("/rows.csv").text.splitlines()[1].split(",")
    assert [row[5], *row[7:9]] == ["-100.0", "1", "500.0"]


def test_a_refund_comes_off_whatever_its_sign(service):
    returns = {"event": "return", "lower_is_better": True}
    service.create(metrics=[REVENUE | {"event": ["purchase", "refund", "return", "tip"]}, returns])
    service.post("assign", unit="u1")
    for event, value in (("purchase", 50), ("refund", 10), ("return", 5), ("tip", 1)):
        service.track("u1", event, value=value, event_id="undefined")
    service.track("u1", "purchase", value=2, event_id="undefined")
    assert total(service) == 38
    assert (
        service.client.post("/api/events", json={"unit": "u1", "event": "refund"}).status_code
        == 403
    )
    service.edit(metrics=service.get().json()["metrics"]).raise_for_status()


def test_the_verdict_names_a_guardrail_that_never_fires_and_an_arm_with_no_visitors(service):
    service.create(arms=list("ABC"), metrics=[{"event": "purchase"}, REFUND], hold_seconds=0)
    units = [f"u{n}" for n in range(900)]
    buyers = [unit for unit, arm in zip(units, service.arms_of(units), strict=True) if arm != "A"]
    service.track_many([{"unit": unit, "event": "purchase"} for unit in buyers])
    service.wait(2 * DAY)
    service.post("retire", arm="C")
    text = service.post("arms", name="D")["analysis"]["verdict"]["text"]
    assert "Nothing varies in the guardrail refund" in text and "D has no figures yet" in text


def test_a_refund_may_have_its_orders_id_and_is_no_purchase(service):
    service.create(
        metrics=[{"name": "revenue", "event": "purchase", "max_value": 99}], max_events=1
    )
    service.create(key="rate", metrics=[{"event": "purchase"}])
    service.post("assign", unit="u1")
    service.track("u1", "purchase", value=19.99, event_id="order")
    service.client.post("/api/experiments/rate/assign", json={"unit": "u1"})
    reply = service.track("u1", "purchase", value=-19.99, event_id="order")
    assert reply["experiments"] == {"hero": "counted", "rate": "no_value"}
    assert service.sql("SELECT nonzero, total, squares FROM bestarm_outcomes") == [(0, 0, 0)]


def test_an_events_own_time_places_it_in_or_out_of_the_window(service):
    service.create(metrics=[REVENUE], window_seconds=HOUR / 2)
    service.post("assign", unit="u1")
    start = service.now
    service.wait(0.9 * HOUR)
    times = {start - 2: "before_exposure", start + 60: "counted", None: "window_closed"}
    times["2027-01-15T09:10:00+01:00"] = "counted"
    assert {time: service.track("u1", "purchase", time=time)["reason"] for time in times} == times
    for time, cause in ((1000 * start, "future"), ("2027-01-15T08:10:00", "timezone")):
        reply = service.backend.post(
            "/api/events", json={"unit": "u1", "event": "purchase", "time": time}
        )
        assert reply.status_code == 422 and cause in reply.json()["error"]
    service.wait(HOUR)
    assert service.track("u1", "purchase", time=start + 60)["reason"] == "window_closed"
    assert total(service) == 2


def test_the_public_token_cannot_stop_an_arm_or_rewrite_the_past(service):
    crash = {"event": "crash", "guardrail": True, "from_browser": True}
    service.create(metrics=[REVENUE, REFUND, crash])
    service.create(key="secret", metrics=[{"event": "purchase"}, {"event": "hidden"}], private=True)
    service.post("assign", unit="u1")
    service.backend.post("/api/experiments/secret/assign", json={"unit": "u1"}).raise_for_status()

    def send(event, **more):
        return service.client.post("/api/events", json={"unit": "u1", "event": event} | more)

    for reply in (send("refund"), send("purchase", value=-5), send("purchase", time=service.now)):
        assert reply.status_code == 403 and "server token" in reply.json()["error"]
    assert send("crash").json()["counted"]
    assert send("purchase").json()["experiments"] == {"hero": "counted"}
    assert send("hidden").json()["reason"] == "unknown_event"
    assert "hidden" not in send("hiden").text
    assert "Did you mean hidden?" in service.track("u1", "hiden")["text"]


def test_a_public_event_counts_only_where_it_may_even_after_an_alias(service):
    service.create(metrics=[{"event": "purchase"}, REFUND])
    service.create(key="open", metrics=[{"event": "refund"}])
    service.create(key="secret", metrics=[{"event": "refund"}], private=True)
    for key in ("hero", "open", "secret"):
        service.backend.post(f"/api/experiments/{key}/assign", json={"unit": "anonymous"})
    service.client.post("/api/events", json={"unit": "user", "event": "refund", "event_id": "r1"})
    service.alias("user", "anonymous").raise_for_status()
    assert (total(service, "open"), total(service, "secret")) == (1, 0)
    reasons = service.track("user", "refund", event_id="r1")["experiments"]
    assert reasons == {"hero": "counted", "open": "duplicate", "secret": "counted"}


def test_convert_feeds_its_own_experiment_alone(service):
    metrics = [{"event": "purchase"}, REVENUE]
    for key in ("hero", "other"):
        service.create(key=key, metrics=metrics)
        service.client.post(f"/api/experiments/{key}/assign", json={"unit": "anonymous"})
    assert service.post("convert", unit="anonymous", value=20)["counted"]
    assert service.post("convert", unit="user", value=10)["reason"] == "never_assigned"
    service.alias("user", "anonymous")
    assert (total(service), total(service, "other")) == (1, 0)
    assert service.get("/rows.csv").text.splitlines()[1].split(",")[7] == "30.0"


def test_a_bad_event_spares_its_batch_and_idle_ones_are_bounded(service):
    service.create(metrics=[{"event": "view"}])
    service.post("assign", unit="u1")
    events = [
        {"unit": unit, "event": name}
        for unit, name in [("undefined", "view"), ("u1", "other"), *[("u1", "view")] * 50]
    ]
    reasons = [own["reason"] for own in service.track_many(events)]
    assert reasons == ["refused", "unknown_event", "counted", *["duplicate"] * 49]
    assert service.sql("SELECT count(*) FROM bestarm_stream") == [(1 + MOST_UNCOUNTED,)]
    assert total(service) == 1


@pytest.mark.parametrize("address", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"metrics": [REFUND]}, "first metric"),
        ({"metrics": [{"event": "a"}, {"event": "a"}]}, "name of its own"),
        (
            {"metrics": [{"event": "a"}, {"event": "tickets", "guardrail": True}]},
            "Is less of tickets better",
        ),
        ({"metrics": [{"event": "a", "tolerance": "5%"}]}, "Only a guardrail"),
        ({"metrics": [{"event": "a"}], "max_value": 5}, "belongs in each"),
        ({"metrics": [{"event": f"e{n}"} for n in range(21)]}, "20"),
    ],
)
def test_metrics_that_make_no_sense_are_refused(service, settings, cause):
    reply = service.admin.post(
        "/api/experiments", json={"key": "k", "arms": ["A", "B"], "goal": "even"} | settings
    )
    assert reply.status_code == 422 and cause in reply.json()["error"]


def test_further_metrics_are_judged_as_analyze_judges_a_file(service):
    odd = {"name": '=odd; "name", per 1/2', "event": "view", "max_value": 9}
    tolerant = REFUND | {"tolerance": "90%"}
    service.create(
        metrics=[REVENUE, tolerant, odd, {"event": "never"}], window_seconds=HOUR, hold_seconds=0
    )
    rng, rows = np.random.default_rng(0), []
    for period in range(4):
        units, events = [f"{period}-{n}" for n in range(500)], []
        for unit, arm in zip(units, service.arms_of(units), strict=True):
            spent = round(rng.uniform(5, 60), 2) * (rng.random() < (0.5 if arm == "B" else 0.3))
            refunded, viewed = rng.random() < 0.25, rng.random() < 0.4
            values = {"purchase": spent, "refund": -10 * refunded, "view": 1 * viewed}
            events += [
                {"unit": unit, "event": name, "value": own} for name, own in values.items() if own
            ]
            rows.append(
                {
                    "period": period,
                    "arm": arm,
                    "revenue": spent - 10 * refunded,
                    "refund": int(refunded),
                }
            )
        service.track_many(events)
        service.wait(HOUR)
    service.wait(2 * HOUR)
    analysis = service.assert_exports_agree()
    assert (
        analysis["verdict"]["recommended"] == "B" and " on revenue" in analysis["verdict"]["text"]
    )
    assert [own["name"] for own in analysis["metrics"]] == ["refund", odd["name"], "never"]
    plain = ba.analyze(
        rows, value="revenue", guardrails="refund:lower:90%", time="period", sequential=True
    )
    assert analysis["verdict"]["pvalue"] == pytest.approx(plain.verdict.pvalue)
    assert analysis["metrics"][0]["arms"][1]["worst"] == pytest.approx(
        plain.metrics[0].arms[1].worst
    )
    rows = service.get("/rows.csv").content
    assert ba.analyze(rows, spec=ba.analyze(rows).spec).metrics == ba.analyze(rows).metrics


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.tuples(st.integers(0, 4), st.integers(-3, 3)), min_size=1), max_size=6))
def test_a_cell_holds_the_moments_of_its_units_whatever_their_changes(batches):
    values, cell = np.zeros(5), Cell()
    for batch in batches:
        changes = []
        for unit, new in batch:
            changes.append((values[unit], 19.99 * new))
            values[unit] = 19.99 * new
        cell = cell.changed(changes)
    own = values[values != 0]
    squares = own.var() * len(own) if len(own) else 0
    assert cell == pytest.approx((len(own), own.sum(), squares, np.abs(own).sum()), abs=1e-6)
