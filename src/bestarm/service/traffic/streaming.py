"""Find the experiments that each waiting event is for, and who may send it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa

from bestarm.core.wording import nearest
from bestarm.service.refusals import Outcome, Refusal, unknown_experiment
from bestarm.service.routing import Router, unless_an_id
from bestarm.service.storage import experiments
from bestarm.service.traffic import receipts
from bestarm.service.traffic.recording import Offer, Sent, record
from bestarm.service.traffic.routers import Routers

_CLOCK_SKEW = 60.0  # seconds


class Events(NamedTuple):
    """One request's. With a `key` they are conversions, for that experiment alone."""

    items: Sequence[Sent]
    is_trusted: bool
    key: str | None = None


class Streaming:
    """One transaction's events. The caller has locked the stream."""

    def __init__(
        self, connection: sa.Connection, routers: Routers, works: Sequence[Events], now: float
    ) -> None:
        self._connection, self._routers, self._works, self._now = connection, routers, works, now
        keys = {work.key for work in works if work.key}
        self._heads = {head.key: head for head in experiments.heads(connection, keys)}
        names = {sent.name for work in works if not work.key for sent in work.items}
        self._listeners: dict[tuple[str, bool], tuple[Router, ...]] = defaultdict(tuple)
        for router in routers.sound(connection, experiments.listening(connection, names)):
            for name in router.rules:
                self._listeners[name, True] += (router,)
                if not router.experiment.plan.private:
                    self._listeners[name, False] += (router,)

    def outcomes(self) -> list[Outcome]:
        outcomes = list(map(self._offers, self._works))
        lists = [own for own in outcomes if isinstance(own, list)]
        places = [(own, at) for own in lists for at, it in enumerate(own) if isinstance(it, Offer)]
        offers: list[Offer] = [own[at] for own, at in places]
        results = record(self._connection, offers, self._now)
        for (own, at), offer, reasons in zip(places, offers, results, strict=True):
            if offer.only_for is not None:
                own[at] = receipts.converted(reasons.get(offer.routers[0].key, "never_assigned"))
            else:
                own[at] = receipts.recorded(reasons)
        return outcomes

    def _offers(self, work: Events) -> Outcome:
        """Give each item's offer, or its reply if it needs none."""
        if work.key is None:
            return [self._of_an_event(sent, work.is_trusted) for sent in work.items]
        if work.key not in self._heads:
            return unknown_experiment(work.key)
        try:
            router = self._routers.get(self._connection, self._heads[work.key])
        except Refusal as refusal:
            return refusal if work.is_trusted else unknown_experiment(work.key)
        name = router.experiment.primary.events[0]
        if router.experiment.plan.private and not work.is_trusted:
            return unknown_experiment(work.key)
        if router.rules[name].is_guarded and not work.is_trusted:
            return _guarded(name)
        return [
            _of_a_conversion(sent._replace(name=name), work.is_trusted, router)
            for sent in work.items
        ]

    def _of_an_event(self, sent: Sent, is_trusted: bool) -> Any:
        if refusal := unless_an_id(sent.unit):
            return refusal
        if not is_trusted and (sent.value < 0 or sent.time is not None):
            return Refusal(403, "A negative value, or an event's own time, needs the server token.")
        if sent.time is not None and sent.time > self._now + _CLOCK_SKEW:
            return Refusal(
                422, "The time is in the future. Check its zone, and that it is in seconds."
            )
        routers = self._listeners[sent.name, is_trusted]
        if not routers:
            hint = nearest(sent.name, self._known_events) if is_trusted else ""
            return receipts.unknown_event(sent.name, hint)
        if not is_trusted and all(router.rules[sent.name].is_guarded for router in routers):
            return _guarded(sent.name)
        return Offer(sent, is_trusted, routers)

    @cached_property
    def _known_events(self) -> list[str]:
        return experiments.event_names(self._connection)


def _of_a_conversion(sent: Sent, is_trusted: bool, router: Router) -> Any:
    if sent.value not in (0, 1) and router.rules[sent.name].has_only_rates:
        text = "This experiment measures a rate, so a value is 1."
        return Refusal(422, f"{text} For values, create it with max_value.")
    if sent.is_preview:
        return receipts.converted("preview")
    return Offer(sent, is_trusted, (router,), only_for=router.id)


def _guarded(name: str) -> Refusal:
    return Refusal(
        403,
        f"{name} counts against an arm, so anyone could stop one with it. Send it with the server "
        "token, or give its metrics from_browser.",
    )
