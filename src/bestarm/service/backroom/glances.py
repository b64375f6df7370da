"""The list of experiments, each with its verdict and next step in a few words."""

import logging
import time
from typing import NamedTuple

import sqlalchemy as sa

from bestarm.analysis import Analysis
from bestarm.reporting.standing import Standing
from bestarm.service.backroom import views
from bestarm.service.backroom.advice import Advice, advice, standing
from bestarm.service.backroom.restoring import restore
from bestarm.service.backroom.views import Summary
from bestarm.service.storage import experiments

A_PAGE = 50
_SECONDS_TO_ANALYZE, _MOST_KEPT = 5.0, 100
# A verdict changes only with the revision. The salt tells the experiments of two databases apart.
_analyses: dict[str, tuple[int, Analysis]] = {}
_log = logging.getLogger("bestarm")


class Search(NamedTuple):
    text: str = ""
    state: str = ""
    order: str = ""
    page: int = 1


class Glance(NamedTuple):
    experiment: Summary
    standing: Standing
    advice: Advice


class Glances(NamedTuple):
    """Those of one page, of so many that were `found` among `all`."""

    shown: list[Glance]
    found: int
    all: int
    damaged: list[str]


def glances(connection: sa.Connection, search: Search, now: float) -> Glances:
    overview = views.overview(connection, now)
    found = [own for own in reversed(overview.experiments) if _is_sought(own, search)]
    if search.order == "name":
        found.sort(key=lambda own: (own.name or own.key).casefold())
    elif search.order == "visitors":
        found.sort(key=lambda own: -sum(arm.visitors for arm in own.arms))
    elif search.order != "newest":
        found.sort(
            key=lambda own: (own.state == "finished", not (own.has_a_verdict or own.stopped))
        )
    deadline = time.monotonic() + _SECONDS_TO_ANALYZE
    page = found[(search.page - 1) * A_PAGE :][:A_PAGE]
    shown = [_glance(connection, own, now, time.monotonic() < deadline) for own in page]
    if not search.order:
        shown.sort(key=lambda own: not own.advice.needs_attention)
    return Glances(shown, len(found), len(overview.experiments), overview.damaged)


def _is_sought(experiment: Summary, search: Search) -> bool:
    named = [experiment.key, experiment.name or "", experiment.layer or ""]
    named += [own.name for own in experiment.arms] + [own.name for own in experiment.metrics]
    text = "\n".join(named).casefold()
    has_the_words = all(word in text for word in search.text.casefold().split())
    return has_the_words and search.state in ("", experiment.state)


def _glance(connection: sa.Connection, experiment: Summary, now: float, has_time: bool) -> Glance:
    record = experiments.get(connection, experiment.key)
    salt, analysis = record.experiment.salt, None
    if salt in _analyses and _analyses[salt][0] == record.revision:
        analysis = _analyses[salt][1]
    elif record.started is not None and not has_time:
        return Glance(
            experiment, Standing("Not worked out yet"), Advice("Open it, or load this page again.")
        )
    elif record.started is not None:
        try:
            analysis = restore(connection, record).analyze()
        except Exception:
            _log.exception("The analysis of %s failed.", experiment.key)
        else:
            if len(_analyses) >= _MOST_KEPT:
                _analyses.clear()
            _analyses[salt] = record.revision, analysis
    return Glance(experiment, standing(experiment, analysis), advice(experiment, analysis, now))
