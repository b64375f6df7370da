"""Each experiment's router, made again only when the experiment has changed."""

import logging
from collections.abc import Iterable
from contextlib import suppress

import sqlalchemy as sa

from bestarm.service.refusals import Refusal, damaged_experiment
from bestarm.service.routing import Router
from bestarm.service.storage import experiments
from bestarm.service.storage.experiments import Head

_log = logging.getLogger("bestarm")


class Routers:
    def __init__(self) -> None:
        self._by_key: dict[str, Router] = {}
        self._damaged: set[str] = set()  # those that are in the log

    def get(self, connection: sa.Connection, head: Head) -> Router:
        router = self._by_key.get(head.key)
        if router and router.id == head.id and router.revision == head.revision:
            return router
        try:
            record = experiments.get(connection, head.key)
            router = Router(record.id, record.revision, record.experiment)
        except (Refusal, ValueError):
            if head.key not in self._damaged:
                self._damaged.add(head.key)
                _log.error("The stored experiment %s is damaged.", head.key)
            raise damaged_experiment(head.key) from None
        self._by_key[head.key] = router
        return router

    def sound(self, connection: sa.Connection, heads: Iterable[Head]) -> list[Router]:
        """Leave out those that are damaged."""
        routers = []
        for head in heads:
            with suppress(Refusal):
                routers.append(self.get(connection, head))
        return routers
