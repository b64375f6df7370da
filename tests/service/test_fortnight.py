"""A fortnight of a shop, against a tally that is kept by hand."""

import threading
from collections import Counter, defaultdict

import httpx
import numpy as np
import pytest

DAY, VISITORS = 86_400, 600
METRICS = [
    {"event": "purchase"},
    {"name": "revenue", "event": ["purchase", "refund"], "max_value": 120},
    {"event": "refund", "guardrail": True},
]
BUYING = {"A": 0.2, "B": 0.3, "C": 0.2}
REFUNDING = {"A": 0.05, "B": 0.05, "C": 0.6}


class Shop:
    """It notes each person's first arm and their amounts, and repeats whatever gets no answer."""

    def __init__(self, server):
        self.server, self.rng = server, np.random.default_rng(0)
        self.arms = {"hero": {}, "banner": {}}
        self.amounts, self.unsent = defaultdict(list), []

    def post(self, route, **body):
        while True:
            try:
                return (
                    self.server.backend.post(f"/api/{route}", json=body).raise_for_status().json()
                )
            except httpx.TransportError:
                self.server.process.wait()
                self.server.start()

    def shown(self, key, people, name):
        units = [f"{name}-{person}" for person in people]
        results = self.post(f"experiments/{key}/assign/batch", units=units)["results"]
        for person, result in zip(people, results, strict=True):
            if result["reason"] == "assigned":
                assert self.arms[key].setdefault(person, result["arm"]) == result["arm"]
        return [result["arm"] for result in results]

    def day(self, day):
        people = [f"{day}-{n}" for n in range(VISITORS)]
        arms = dict(zip(people, self.shown("hero", people, "anonymous"), strict=True))
        self.shown("banner", people, "anonymous")
        buyers = [person for person in people if self.rng.random() < BUYING[arms[person]]]
        events, self.unsent = self.unsent, []
        for at, person in enumerate(buyers):
            price = round(self.rng.uniform(10, 150), 2)
            events.append(self.event("user" if at < 20 else "anonymous", person, "purchase", price))
            if self.rng.random() < REFUNDING[arms[person]]:
                self.unsent.append(self.event("anonymous", person, "refund", -price / (1 + at % 2)))
        # Some purchases come before the news of their login, and some after.
        self.log_in(buyers[:10])
        for first in range(0, len(events), 25):
            self.post("events/batch", events=events[first : first + 25])
        self.log_in(buyers[10:20])
        self.post("events/batch", events=events[::3])
        self.shown("hero", buyers[:20], "user")

    def event(self, name, person, event, value):
        self.amounts[person].append(value)
        return {
            "unit": f"{name}-{person}",
            "event": event,
            "value": value,
            "event_id": f"order-{person}",
        }

    def log_in(self, people):
        for person in people:
            self.post("alias", unit=f"user-{person}", same_as=f"anonymous-{person}")

    def tally(self, key, arm):
        own = [self.amounts[person] for person, seen in self.arms[key].items() if seen == arm]
        revenue = sum(min(sum(amounts), 120) for amounts in own)
        return [len(own), sum(map(bool, own)), revenue, sum(len(amounts) == 2 for amounts in own)]


def test_a_fortnight_with_a_ramp_logins_refunds_harm_a_roll_back_and_kills(
    address, launch, tmp_path
):
    clock = tmp_path / "clock"

    def set_the_day(day):
        (tmp_path / "next").write_text(str(1.8e9 + day * DAY))
        (tmp_path / "next").replace(clock)

    set_the_day(0)
    server = launch("--database", address, clock=clock)
    times = {"period_seconds": DAY, "window_seconds": 2 * DAY}
    server.create(arms=list("ABC"), metrics=METRICS, traffic="5%", **times)
    server.create(key="banner", goal="earn", metrics=METRICS[1:2], **times)
    shop, ramp, stopped_on = Shop(server), {1: "25%", 2: "100%"}, None
    for day in range(14):
        set_the_day(day)
        if server.get().json()["stopped"] and stopped_on is None:
            stopped_on = day
        if day in ramp:
            server.edit(traffic=ramp[day]).raise_for_status()
        if day in (8, 9):
            server.post("rollback" if day == 8 else "resume")
        if day in (3, 10):
            killer = threading.Timer(0.1, server.kill)
            killer.start()
        shop.day(day)
        if day in (3, 10):
            killer.join()
            shop.post("events/batch", events=[])
    shop.post("events/batch", events=shop.unsent)
    for day in (14, 17):
        set_the_day(day)
        server.admin.get("/api/experiments/banner")
        server.get()

    assert stopped_on < 7
    assert not any(person.startswith("8-") for person in shop.arms["hero"])
    assert Counter(person.partition("-")[0] for person in shop.arms["hero"])["0"] < 60
    hero, banner = (server.assert_exports_agree(key) for key in ("hero", "banner"))
    for at, arm in enumerate(hero["arms"]):
        further = [own["arms"][at]["mean"] * arm["visitors"] for own in hero["metrics"]]
        assert [arm["visitors"], arm["total"], *further] == pytest.approx(
            shop.tally("hero", arm["name"])
        )
    for arm in banner["arms"]:
        assert [arm["visitors"], arm["total"]] == pytest.approx(
            shop.tally("banner", arm["name"])[::2]
        )
    assert hero["verdict"]["recommended"] == "B" and "C was stopped" in hero["verdict"]["text"]
    kinds = sorted(entry["kind"] for entry in server.history())
    assert kinds == ["created", "edited", "edited", "guardrail_harmed", "state", "state", "verdict"]
