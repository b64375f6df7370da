"""The goal personalize: each visitor's arm by their attributes, and an honest gain."""

import io
import re
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bestarm as ba
from bestarm.service.attributes import features_among
from bestarm.service.backroom.features import MOST_COLUMNS, features_of
from bestarm.targeting.learner import Learner

HOUR = 3600


def create(service, **settings):
    quick = {"goal": "personalize", "window_seconds": 60, "hold_seconds": 0}
    return service.create(**quick | settings)


def suits(attributes, arm):
    """Phones like B and desks A. Overall B is the better arm."""
    return {"phone": {"B": 0.5}, "desk": {"A": 0.4}}[attributes["device"]].get(arm, 0.1)


def play(service, periods, rate=suits, visitors=800, more=lambda unit: {}, seed=0):
    """Return each visitor's attributes and reply, by their IDs."""
    rng, seen = np.random.default_rng(seed), {}
    for _ in range(periods):
        bodies = []
        for number in range(visitors):
            unit, device = f"{service.now:.0f}-{number}", ["phone", "desk"][rng.integers(2)]
            attributes = {"device": device, "age": int(rng.integers(18, 80))} | more(unit)
            bodies.append({"unit": unit, "attributes": attributes})
        replies = service.post("assign/batch", units=bodies)["results"]
        new = {
            own["unit"]: (own["attributes"], reply)
            for own, reply in zip(bodies, replies, strict=True)
        }
        bought = [unit for unit, (own, got) in new.items() if rng.random() < rate(own, got["arm"])]
        service.track_many([{"unit": unit, "event": "conversion"} for unit in bought])
        service.wait(HOUR + 61)
        seen |= new
    return seen


def arm_for(service, unit, **attributes):
    return service.post("assign", unit=unit, attributes=attributes)


def test_it_learns_who_gets_what_and_proves_the_gain(service):
    assert create(service)["weights"] == {"A": 0.5, "B": 0.5, "Personalized": 0}
    assert service.get().json()["learned"] is None
    play(service, 1)
    seen = play(service, 5, seed=1)

    details = service.get().json()
    assert details["weights"] == pytest.approx({"A": 0.1, "B": 0.1, "Personalized": 0.8})
    assert service.assert_exports_agree()["verdict"]["recommended"] == "Personalized"
    learned = details["learned"]
    assert (learned["status"], learned["best_arm"]) == ("personalize", "B")
    assert 0 < learned["gain_interval"][0] < 0.45 - 0.3 < learned["gain_interval"][1]
    assert {(own["who"], own["arm"]) for own in learned["groups"]} in [
        {("device is desk", "A"), ("everyone else", "B")},
        {("device is phone", "B"), ("everyone else", "A")},
    ]
    assert "It goes by device and age." in learned["text"]
    assert "verdict" in [entry["kind"] for entry in service.history()]

    chances = Counter(round(reply["probability"], 6) for _, reply in seen.values())
    assert chances.keys() == {0.1, 0.9} and chances[0.9] / len(seen) == pytest.approx(0.9, abs=0.02)
    unit, (_, first) = next(iter(seen.items()))
    for device in ("phone", "desk"):
        assert arm_for(service, unit, device=device) | {"unit": unit} == first

    log = service.get("/rows.csv").content
    swapped = ba.evaluate(log, lambda own: "A" if own["device"] == "phone" else "B")
    assert swapped.interval[0] < 0.1 < swapped.interval[1] < 0.15
    page = service.admin.get("/dashboard/experiments/hero").text
    assert "Who gets what" in page and "the best single arm in the same periods" in page

    service.post("finish", arm="Personalized")
    for unit in range(20):
        assert [arm_for(service, unit, device=own)["arm"] for own in ("desk", "phone")] == [
            "A",
            "B",
        ]


def test_an_arm_that_is_best_for_all_gets_no_credit_for_whom_it_was_given_to(service):
    """Phones buy far more whatever they see, which would flatter an arm that they mostly get."""
    create(service)
    play(
        service,
        5,
        lambda own, arm: (0.4 if own["device"] == "phone" else 0.05) + 0.1 * (arm == "B"),
    )
    details = service.get().json()
    assert details["analysis"]["verdict"]["winner"] != "Personalized"
    assert "split_failed" not in [entry["kind"] for entry in service.history()]
    learned = details["learned"]
    assert learned["status"] == "same_for_all"
    assert learned["gain_interval"][0] < 0 < learned["gain_interval"][1]
    assert max(learned["groups"], key=lambda own: own["share"])["arm"] == "B"


def test_no_attribute_fails_a_visit_and_none_outlives_its_person(service):
    def odd(unit):
        junk = {f"only {unit}": 1, "cart": [1], "huge": 10**40, "long": "x" * 500, "": 1}
        ids = {"user_id": unit, "who": f"{unit}@example.com", "coupon": f"code-{unit[-7:]}"}
        return junk | ids | {"arm": "=1+1"} | ({"age": "old"} if unit.endswith("7") else {})

    create(service)
    seen = play(service, 3, more=odd, visitors=400)
    assert service.get().json()["learned"]["agreement"] > 0.9
    rows = pl.read_csv(io.BytesIO(service.get("/rows.csv").content), infer_schema=False)
    assert set(rows.columns[rows.columns.index("shown_id") + 1 : -1]) == {
        "device",
        "age",
        "attribute arm",
    }
    assert set(rows["attribute arm"]) == {"'=1+1"}

    def stored():
        tables = ("units", "models", "periods", "experiments")
        return repr([service.sql(f"SELECT * FROM bestarm_{name}") for name in tables])

    unit = next(iter(seen))
    assert f'code-{unit[-7:]}"' in stored() and "example.com" not in stored()
    service.admin.delete(f"/api/units/{unit}").raise_for_status()
    assert f'code-{unit[-7:]}"' not in stored()
    assert b"code-" not in bytes(service.sql("SELECT state FROM bestarm_models")[0].state)
    service.assert_exports_agree()


def test_arms_come_and_go_and_a_damaged_model_is_learned_again(service):
    create(service)
    seen = play(service, 2)
    shown_b = next(unit for unit, (_, reply) in reversed(seen.items()) if reply["arm"] == "B")

    def suited(device):
        body = {"unit": "x", "preview": "Personalized", "attributes": {"device": device}}
        return service.post("assign", **body)["arm"]

    service.post("arms", name="C")
    assert (suited("phone"), suited("desk")) == ("B", "A")
    service.post("retire", arm="B")
    assert suited("phone") == "A"
    assert arm_for(service, shown_b)["reason"] == "retired"
    service.sql("UPDATE bestarm_models SET state = NULL")
    play(service, 2, lambda own, arm: 0.8 if arm == "C" else suits(own, arm))
    assert suited("phone") == "C"


def test_what_a_bulk_evaluation_showed_is_what_counts(service):
    def evaluated(path, unit):
        context = {"targetingKey": unit, "device": "phone"}
        return service.client.post(
            f"/ofrep/v1/evaluate/flags{path}", json={"context": context}
        ).json()

    def suited():
        return service.post(
            "assign", unit="x", preview="Personalized", attributes={"device": "phone"}
        )

    create(service)
    play(service, 1, visitors=300)
    service.now = service.sql("SELECT max(began) FROM bestarm_periods")[0][0] + 1
    units = [{"unit": f"new {number}", "attributes": {"device": "phone"}} for number in range(1000)]
    arms = zip(units, service.arms_of(units), strict=True)
    service.track_many(
        [{"unit": own["unit"], "event": "conversion"} for own, arm in arms if arm == "A"]
    )
    service.wait(HOUR - 50)
    service.arms_of(["keeps the next period going"])
    service.wait(30)
    before = {unit: evaluated("", unit)["flags"][0]["variant"] for unit in map(str, range(30))}
    assert suited()["arm"] == "B"
    service.wait(HOUR)
    assert suited()["arm"] == "A"
    assert {unit: evaluated("/hero", unit)["variant"] for unit in before} == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"control": "Personalized"}, "cannot be the control"),
        ({"arms": {"Personalized": {"name": "Mine"}}}, "keeps its name"),
        ({"goal": "even"}, "an arm of its own"),
    ],
)
def test_the_added_arm_stays_what_it_is(service, change, cause):
    create(service)
    assert cause in service.edit(**change).text
    early = service.admin.post("/api/experiments/hero/finish", json={"arm": "Personalized"})
    assert "learned nothing yet" in early.text


def test_after_a_retirement_the_gain_is_that_of_the_arms_that_are_left(service):
    create(service, arms=["A", "B", "C"])

    def rate(own, arm):
        return 0.5 if arm == {"phone": "B", "desk": "C"}[own["device"]] else 0.1

    play(service, 6, rate)
    assert service.get().json()["learned"]["gain"] > 0.1
    service.post("retire", arm="C")
    play(service, 3, rate, seed=1)
    learned = service.get().json()["learned"]
    assert learned["gain_interval"][0] < 0 < learned["gain_interval"][1]
    assert learned["status"] == "same_for_all" and "since its arms changed" in learned["text"]
    assert "choices that it no longer makes" in service.assert_exports_agree()["verdict"]["text"]
    of_a_part = ba.evaluate(service.get("/rows.csv").content, "C")
    assert re.search(r"open in only about [67]\d% of its decisions", of_a_part.notes[0])


def test_an_arm_that_is_the_best_for_some_is_not_to_be_dropped(service):
    create(service, arms=["A", "B", "C"])
    play(
        service,
        3,
        lambda own, arm: {"A": 0.5, "B": 0.55 * (own["device"] == "desk")}.get(arm, 0.05),
    )
    verdict = service.assert_exports_agree()["verdict"]
    assert verdict["status"] == "shortlist" and "drop" not in verdict["text"]


def test_it_says_so_when_no_attribute_can_be_used(service):
    create(service)
    service.arms_of([{"unit": unit, "attributes": {"geo": {"city": "Ulm"}}} for unit in range(300)])
    service.wait(2 * HOUR)
    assert "no attribute to go by" in service.get().json()["learned"]["text"]


def test_what_could_point_to_a_person_is_not_kept():
    private = {
        "userEmail": "a", "customer_email": "b", "client_ip": "c", "session": "d", "ssn": 1, "userId": 2,
        "accountNumber": 3, "ts": 1_700_000_000_000, "from": "10.1.2.3", "via": "2001:db8::1:2",
        "ref": "0b1c2d3e-0b1c-4d3e-8b1c-0b1c2d3e4f5a", "contact": "x@example.com", "first_name": "Al",
    }  # fmt: skip
    useful = {
        "has_email": True,
        "campaign_name": "spring",
        "session_count": 3,
        "zip": "10115",
        "device": "phone",
    }
    assert features_among(private | useful | {"age": "34"}) == useful | {"age": 34}


JSON = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.just([1])
ATTRIBUTES = st.dictionaries(st.sampled_from(["a", "b", "id", ""]) | st.text(max_size=2), JSON)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(ATTRIBUTES, min_size=1, max_size=30), min_size=1, max_size=3))
def test_any_attributes_can_be_learned_and_scored(lessons):
    learner = Learner(2, values=False, window=0, half_life=None, sign=1.0, seed=0)
    for lesson in lessons:
        visitors = list(map(features_among, lesson)) * 5
        arms = np.arange(len(visitors)) % 2
        learner.learn_from(features_of(visitors, learner.encoder), arms, arms * 1.0)
    assert len(learner.encoder.blank) <= MOST_COLUMNS + 1
    assert {learner.scorecard([0, 1]).choice(own, {0}) for own in visitors} == {1}


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_scorecard_gives_the_favourite_of_a_bandit_that_is_sure(sign):
    rng, count = np.random.default_rng(0), 20_000
    people = pl.DataFrame(
        {
            "age": rng.normal(40, 10, count),
            "city": rng.choice(["x", "y", "z"], count, p=[0.6, 0.3, 0.1]),
        }
    )
    worth = np.array([np.zeros(count), people["age"] / 10 - 4, (people["city"] == "y") * 2.0 - 1])
    arms, learner = rng.integers(0, 3, count), Learner(3, True, 0, None, sign, 0)
    learner.learn_from(people, arms, worth[arms, np.arange(count)] + rng.normal(size=count))
    card = learner.scorecard([0, 1, 2])
    choices = np.array([card.choice(own, ()) for own in people.head(2000).iter_rows(named=True)])
    assert (choices == (sign * worth[:, :2000]).argmax(axis=0)).mean() > 0.97
