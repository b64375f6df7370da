"""Prometheus metrics."""

import os
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from bestarm.service.store import Store


class Metrics:
    """Figures of experiments come from the database. Those of requests are the answering worker's."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.requests = Counter[tuple[str, int]]()
        self.seconds: dict[tuple[str, int], float] = Counter()  # type: ignore[assignment]

    def collect(self) -> Iterator[Metric]:
        for name, text, values in (
            ("requests", "Requests answered", self.requests),
            ("request_seconds", "Time spent on them", self.seconds),
        ):
            family = CounterMetricFamily(
                f"bestarm_{name}", text, labels=["worker", "route", "status"]
            )
            for (route, status), value in dict(values).items():
                family.add_metric([str(os.getpid()), route, str(status)], value)
            yield family
        experiments = self._store.overview()
        for name, text in (
            ("visitors", "Visitors exposed"),
            ("total", "Conversions or value"),
            ("weight", "Share of new visitors"),
        ):
            gauge = GaugeMetricFamily(
                f"bestarm_arm_{name.replace('total', 'outcome')}",
                text,
                labels=["experiment", "arm"],
            )
            for experiment in experiments:
                for arm in experiment["arms"]:
                    gauge.add_metric(
                        [experiment["key"], arm["name"]],
                        arm.get(name, experiment["weights"][arm["name"]]),
                    )
            yield gauge
