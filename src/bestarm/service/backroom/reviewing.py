"""Look an experiment over at the end of a period: harm, the split, a verdict, and the next weights."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
import sqlalchemy as sa

from bestarm.analysis.checks import SPLIT_LEVEL
from bestarm.analysis.guardrails import stop_sentence
from bestarm.core.tally import Tally
from bestarm.core.wording import plural
from bestarm.service.backroom.restoring import Restored, restore
from bestarm.service.experiment import WEIGHED_BY_HAND, Metric
from bestarm.service.periods import Review
from bestarm.service.storage.experiments import Record
from bestarm.service.storage.history import News
from bestarm.stats.sequential.alarms import log_evidence_above

_LEAST_OF_THE_CONTROL = 0.1


def review(connection: sa.Connection, record: Record) -> Review:
    restored, experiment = restore(connection, record), record.experiment
    news = []
    if experiment.state != "finished":
        news = [*_stop_harmful_arms(restored), *_check_the_split(restored), *_verdict(restored)]
    weights = restored.live.weights(restored.settled, restored.waiting[0]).tolist()
    scorecard = model = None
    if experiment.plan.personalizes:
        from bestarm.service.backroom.learning import learn  # it imports numba

        scorecard, model = learn(connection, record)
    if experiment.plan.goal in WEIGHED_BY_HAND:
        upcoming = msgspec.structs.replace(experiment, scorecard=scorecard)
        weights = upcoming.weighted(share > 0 for share in weights)
    elif any(metric.guardrail for metric in experiment.plan.metrics):
        weights = _with_the_control(weights, experiment.position(experiment.plan.control))
    return Review(experiment, weights, news, restored.checkpoint(), scorecard, model)


def _with_the_control(weights: list[float], control: int) -> list[float]:
    """Guardrails are judged against the control, so it keeps some traffic however far it trails."""
    if weights[control] >= _LEAST_OF_THE_CONTROL:
        return weights
    left = (1 - _LEAST_OF_THE_CONTROL) / (1 - weights[control])
    return [
        _LEAST_OF_THE_CONTROL if at == control else own * left for at, own in enumerate(weights)
    ]


def harms(
    guardrails: Sequence[tuple[Metric, Tally]], arm: int, control: int, alpha: float
) -> list[str]:
    """Name the guardrails that an arm is shown to harm by more than their tolerance.

    All guardrails and variants share α.
    """
    harmed = []
    for metric, tally in guardrails:
        own, base = tally.moments.at(np.s_[:, arm]), tally.moments.at(np.s_[:, control])
        tolerance = metric.tolerance or 0.0
        if metric.lower_is_better:
            log_e = log_evidence_above(own, base, metric.is_rate, 1 + tolerance)
        else:
            log_e = log_evidence_above(base, own, metric.is_rate, 1 / (1 - tolerance))
        if log_e >= math.log(len(guardrails) * (len(tally.arms) - 1) / alpha):
            harmed.append(metric.name)
    return harmed


def _stop_harmful_arms(restored: Restored) -> list[News]:
    """Harm waits neither for the hold nor for a window to close."""
    experiment, plan = restored.experiment, restored.experiment.plan
    guardrails = [(own, restored.tally(at)) for at, own in enumerate(plan.metrics) if own.guardrail]
    control, news = experiment.position(plan.control), []
    for arm, name in enumerate(experiment.names):
        if arm == control or name in experiment.retired or name in experiment.stopped:
            continue
        if harmed := harms(guardrails, arm, control, plan.alpha):
            experiment.stopped[name] = harmed
            experiment.retired.append(name)
            restored.live.retire_arm(arm)
            text = f"{stop_sentence(name, harmed)} Its visitors now see {plan.control}."
            news.append(News("guardrail_harmed", text, {"arm": name, "guardrails": harmed}))
    return news


def _check_the_split(restored: Restored) -> list[News]:
    experiment, draws = restored.experiment, restored.draws.plus(restored.waiting_draws)
    had_failed, arm = experiment.split_fault is not None, draws.stray_arm(SPLIT_LEVEL)
    if arm is None:
        experiment.split_fault = None
        return []
    name = experiment.names[arm]
    experiment.split_fault = text = (
        f"The split fails: {name} got {plural(draws.seen[arm], 'visitor')}, where its "
        f"weights would give it {draws.expected[arm]:,.0f}."
    )
    return [] if had_failed else [News("split_failed", text, {"arm": name})]


def _verdict(restored: Restored) -> list[News]:
    """Tell of a verdict once, and again if the guardrails that held it back let it through."""
    experiment, live = restored.experiment, restored.live
    evidence = live.ledger.evidence(restored.settled)
    left = evidence.left(np.array(live.retired))
    settled = left if left.sum() == 1 else left & evidence.good_enough
    told = [f"{arm} recommended" for arm in settled.nonzero()[0]]
    if not told or experiment.announced in told or experiment.split_fault:
        return []
    verdict = restored.analyze().verdict
    standing = "recommended" if verdict.recommended else "held back"
    announced = f"{experiment.position(verdict.leader)} {standing}"
    if verdict.status not in ("winner", "equivalent") or announced == experiment.announced:
        return []
    experiment.announced = announced
    data = {"status": verdict.status, "winner": verdict.winner, "recommended": verdict.recommended}
    return [News("verdict", verdict.text, data)]
