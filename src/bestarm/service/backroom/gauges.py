"""The experiments' figures, for Prometheus."""

from collections.abc import Iterator

import sqlalchemy as sa
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from bestarm.service.backroom import views


def read(connection: sa.Connection, now: float) -> bytes:
    return text(views.overview(connection, now))


def text(overview: views.Overview | None) -> bytes:
    """There is no overview if the database cannot be read."""
    return generate_latest(_Gauges(overview))


class _Gauges:
    def __init__(self, overview: views.Overview | None) -> None:
        self._overview = overview

    def collect(self) -> Iterator[Metric]:
        overview, labels = self._overview, ["experiment", "arm"]
        yield GaugeMetricFamily(
            "bestarm_database_up", "Whether it can be read", overview is not None
        )
        if overview is None:
            return
        yield GaugeMetricFamily("bestarm_damaged", "Damaged experiments", len(overview.damaged))
        visitors = GaugeMetricFamily("bestarm_arm_visitors", "Visitors exposed", labels=labels)
        outcomes = GaugeMetricFamily("bestarm_arm_outcome", "Conversions or value", labels=labels)
        weights = GaugeMetricFamily("bestarm_arm_weight", "Share of new visitors", labels=labels)
        for experiment in overview.experiments:
            for arm in experiment.arms:
                names = [experiment.key, arm.name]
                visitors.add_metric(names, arm.visitors)
                outcomes.add_metric(names, arm.total)
                weights.add_metric(names, experiment.weights[arm.name])
        yield from (visitors, outcomes, weights)
