"""Example experiments, with two weeks of made-up visitors that went through the service itself."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from bestarm.service import changes, periods
from bestarm.service.backroom.reviewing import review
from bestarm.service.http.plans import DAY, HOUR, NewExperiment
from bestarm.service.routing import Router, Visit
from bestarm.service.storage import experiments
from bestarm.service.storage.database import Database
from bestarm.service.traffic.dispatching import Dispatcher, Visits
from bestarm.service.traffic.recording import Sent
from bestarm.service.traffic.streaming import Events

_DAYS = 14
_PURCHASE = {"event": "purchase"}
_REVENUE = {"event": "purchase", "name": "revenue", "max_value": 300}
_REFUND = {"event": "refund", "guardrail": True}


class _Example(NamedTuple):
    """`chances` gives those of the events, by the arm and the device. `lost` of the second arm never load."""

    settings: dict[str, Any]
    daily: int
    chances: Callable[[str, str], dict[str, float]]
    lost: float = 0.0


_SUBJECTS = {
    "Your weekly picks": 0.14, "New this week": 0.15, "We saved these for you": 0.215,
    "Last chance": 0.10, "Ten things we love": 0.205,
}  # fmt: skip
_EXAMPLES = [
    _Example(
        {
            "key": "pricing-page",
            "name": "Yearly price first",
            "arms": ["Monthly first", "Yearly first"],
        }
        | {"metrics": [{"event": "signup"}], "state": "paused", "traffic": "10%"},
        0,
        lambda arm, _: {},
    ),
    _Example(
        {"key": "subject-lines", "name": "Newsletter subject lines", "arms": list(_SUBJECTS)}
        | {"goal": "decide", "metrics": [{"event": "open"}]},
        800,
        lambda arm, _: {"open": _SUBJECTS[arm]},
    ),
    _Example(
        {"key": "home-banner", "name": "Home page banner", "arms": ["Video", "Photo"]}
        | {"goal": "personalize", "metrics": [{"event": "click"}]},
        600,
        lambda arm, device: {"click": 0.3 if (arm == "Photo") == (device == "phone") else 0.09},
    ),
    _Example(
        {
            "key": "search-box",
            "name": "Search as you type",
            "arms": ["Plain", "Instant"],
            "metrics": [_PURCHASE],
        },
        300,
        lambda arm, _: {"purchase": 0.08},
        lost=0.3,
    ),
    _Example(
        {
            "key": "one-click",
            "name": "One-click buying",
            "arms": ["Basket", "One click", "Ask twice"],
        }
        | {"metrics": [_PURCHASE, _REFUND]},
        600,
        lambda arm, _: {
            "purchase": 0.09 if arm == "Basket" else 0.1,
            "refund": 0.05 if arm == "One click" else 0.012,
        },
    ),
    _Example(
        {"key": "checkout", "name": "One-page checkout", "arms": ["Three steps", "One page"]}
        | {"metrics": [_PURCHASE, _REVENUE, _REFUND]},
        900,
        lambda arm, _: {"purchase": 0.125 if arm == "One page" else 0.09, "refund": 0.01},
    ),
]


def play(database: Database, now: float) -> None:
    for example in _EXAMPLES:
        random.seed(example.settings["key"])  # its salt too, so that it shows what it is there for
        _play(database, example, now - _DAYS * DAY - 2 * HOUR)
    random.seed()
    database.engine.dispose()


def _play(database: Database, example: _Example, start: float) -> None:
    usual = {"goal": "even", "period_seconds": DAY, "window_seconds": HOUR}
    new = msgspec.convert(usual | example.settings, NewExperiment)
    database.run(changes.create, new.plan(), start, new.state, writes=True)
    for day in range(_DAYS if example.daily else 0):
        _one_day(database, example, new.key, day, start + (day + 0.5) * DAY)
        for moment in (start + (day + 1) * DAY, start + (day + 1) * DAY + HOUR):
            record = database.run(periods.close_windows, new.key, moment, writes=True)
            found = database.run(review, record, writes=False)
            database.run(periods.reweigh, record, found, None, moment, writes=True)


def _one_day(database: Database, example: _Example, key: str, day: int, now: float) -> None:
    record = database.run(experiments.get, key, writes=False)
    router, dispatcher = Router(record.id, 0, record.experiment), Dispatcher(database, lambda: now)
    visits, events = [], []
    for number in range(example.daily):
        device = random.choice(["phone", "desktop"])
        visit = Visit(f"{key}-{day}-{number}", attributes={"device": device})
        arm = router.drawn(visit).seen
        if arm == 1 and random.random() < example.lost:
            continue
        visits.append(visit)
        for event, chance in example.chances(record.experiment.names[arm], device).items():
            if random.random() < chance:
                events.append(Sent(visit.unit, event, round(random.lognormvariate(3.6, 0.5), 2)))
    dispatcher.enrol([Visits(key, visits, is_trusted=True)])
    dispatcher.record([Events(events, is_trusted=True)])
