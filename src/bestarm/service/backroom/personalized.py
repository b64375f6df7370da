"""Who gets what under the goal personalize, and what that gains over the best single arm."""

import math
from bisect import bisect_left
from dataclasses import replace

import msgspec
import numpy as np
import sqlalchemy as sa

from bestarm.analysis import Analysis
from bestarm.analysis.decide import decide
from bestarm.analysis.results import Arm
from bestarm.analysis.settings import Settings
from bestarm.core.tally import Tally
from bestarm.core.wording import listing, shorten
from bestarm.reading import Reading
from bestarm.service.backroom.features import features_of
from bestarm.service.experiment import PERSONALIZED, Experiment
from bestarm.service.storage import units
from bestarm.service.storage.experiments import Record
from bestarm.targeting.encoding import Encoder
from bestarm.targeting.learned import Outline, outline_of
from bestarm.targeting.results import Learned
from bestarm.targeting.scorecard import Scorecard
from bestarm.targeting.sentences import change_with_range

_VISITORS_LOOKED_AT = 5000


def learned_by(connection: sa.Connection, record: Record, analysis: Analysis) -> Learned | None:
    """None until it has learned enough to choose."""
    experiment = record.experiment
    if experiment.scorecard is None:
        return None
    sign = analysis.settings.sign
    outline = _outline(connection, record, experiment.scorecard)
    best, own = _against_the_best(experiment, analysis.tally, sign) or (None, None)
    gain = interval = None
    if own and own.difference is not None and own.difference_interval:
        low, high = sorted(sign * end for end in own.difference_interval)
        gain, interval = sign * own.difference, (low, high)
    pays = analysis.verdict.winner == PERSONALIZED and interval is not None and interval[0] > 0
    sentences = [
        _of_the_gain(own, best, experiment),
        _of_features(experiment.scorecard),
        outline.sentence,
    ]
    return Learned(
        text=" ".join(sentences),
        status="personalize" if pays else "same_for_all",
        rule=outline.rule,
        agreement=outline.agreement,
        groups=outline.groups,
        value=own.mean if own else math.nan,
        best_arm=best,
        gain=gain,
        gain_interval=interval,
        decisions=own.visitors if own else 0,
        arms=(),
        outcome=analysis.metric,
        is_rate=experiment.primary.is_rate,
        alpha=experiment.plan.alpha,
    )


def _outline(connection: sa.Connection, record: Record, scorecard: Scorecard) -> Outline:
    experiment = record.experiment
    span = range(experiment.period + 1)
    found = units.latest_described(connection, record.id, span, _VISITORS_LOOKED_AT)
    visitors = [msgspec.json.decode(own.attributes) for own in found.values()] or [{}]
    retired = set(map(experiment.position, experiment.retired))
    choices = np.array([scorecard.choice(own, retired) for own in visitors])
    return outline_of(features_of(visitors, Encoder()), choices, tuple(experiment.names))


def _against_the_best(experiment: Experiment, tally: Tally, sign: int) -> tuple[str, Arm] | None:
    """Compare it with the best single arm, in the periods in which it has had its present choices."""
    first = bisect_left(list(map(int, tally.periods)), experiment.chooses_since)
    tally = replace(
        tally, periods=tally.periods[first:], cells=tally.cells.select(slice(first, None))
    )
    is_in_use = [name == PERSONALIZED or name not in experiment.retired for name in tally.arms]
    tally = tally.select_arms(np.flatnonzero((tally.arm_visitors > 1) & is_in_use))
    if PERSONALIZED not in tally.arms or len(tally.arms) < 2:
        return None
    is_lower = experiment.primary.lower_is_better

    def against(control: str) -> dict[str, Arm]:
        settings = Settings(control=control, alpha=experiment.plan.alpha, lower_is_better=is_lower)
        return {arm.name: arm for arm in decide(Reading.of_tally(tally, is_lower), settings).arms}

    singles = against(PERSONALIZED)
    del singles[PERSONALIZED]
    best = max(singles, key=lambda name: sign * (singles[name].difference or 0))
    return best, against(best)[PERSONALIZED]


def _of_the_gain(own: Arm | None, best: str | None, experiment: Experiment) -> str:
    since = f" since its arms changed in period {experiment.chooses_since}" * bool(
        experiment.chooses_since
    )
    if own is None or own.difference is None or not own.difference_interval:
        return f"The gain{since} is not known until more visitors have had their window."
    metric, alpha = experiment.primary, experiment.plan.alpha
    change = change_with_range(own.difference, own.difference_interval, metric.is_rate, alpha)
    return (
        f"Against {best}, the best single arm{since or ' in the same periods'}, personalizing changes "
        f"{shorten(metric.name)} by {change}."
    )


def _of_features(scorecard: Scorecard) -> str:
    if scorecard.features:
        return f"It goes by {listing(scorecard.features, most=20)}."
    return (
        "It has no attribute to go by, so it cannot personalize. Send plain numbers and texts that "
        "many visitors share, such as the device; lists, objects and IDs are ignored."
    )
