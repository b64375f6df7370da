"""Who gets what under the goal personalize, and what that gains over the best single arm."""

import msgspec
import numpy as np
import sqlalchemy as sa

from bestarm.analysis import Analysis
from bestarm.analysis.results import Arm
from bestarm.core.wording import shorten
from bestarm.service.backroom.features import features_of
from bestarm.service.backroom.restoring import Restored
from bestarm.service.experiment import PERSONALIZED, Experiment
from bestarm.service.storage import units
from bestarm.service.storage.experiments import Record
from bestarm.targeting.encoding import Encoder
from bestarm.targeting.learned import Outline, outline_of
from bestarm.targeting.results import Learned
from bestarm.targeting.scorecard import Scorecard
from bestarm.targeting.sentences import change_with_range

_VISITORS_LOOKED_AT = 5000


def learned_by(
    connection: sa.Connection, record: Record, restored: Restored, analysis: Analysis
) -> Learned | None:
    """None until it has learned enough to choose."""
    experiment = record.experiment
    if experiment.scorecard is None:
        return None
    outline = _outline(connection, record, experiment.scorecard)
    best = _best_single_arm(experiment, analysis)
    arms = restored.analyze(control=best).arms
    own = arms[experiment.position(PERSONALIZED)]
    sign = -1 if experiment.primary.lower_is_better else 1
    gain = interval = None
    if own.difference is not None and own.difference_interval:
        low, high = sorted(sign * end for end in own.difference_interval)
        gain, interval = sign * own.difference, (low, high)
    return Learned(
        text=f"{_gain_sentence(own, best, analysis)} {outline.sentence}",
        status="personalize" if analysis.verdict.winner == PERSONALIZED else "same_for_all",
        rule=outline.rule,
        agreement=outline.agreement,
        groups=outline.groups,
        value=own.mean,
        best_arm=best,
        gain=gain,
        gain_interval=interval,
        decisions=own.visitors - own.waiting,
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


def _best_single_arm(experiment: Experiment, analysis: Analysis) -> str:
    others = (PERSONALIZED, *experiment.retired)
    singles = [arm for arm in analysis.arms if arm.name not in others]
    seen = [arm for arm in singles if arm.visitors > arm.waiting] or singles
    sign = -1 if experiment.primary.lower_is_better else 1
    return max(seen, key=lambda arm: sign * (arm.difference or 0)).name


def _gain_sentence(own: Arm, best: str, analysis: Analysis) -> str:
    if own.difference is None or not own.difference_interval:
        return f"The gain is not known until the first visitors of {PERSONALIZED} have had their window."
    is_rate, alpha = analysis.tally.is_rate, analysis.settings.alpha
    change = change_with_range(own.difference, own.difference_interval, is_rate, alpha)
    return (
        f"Against {best}, the best single arm so far, personalizing changes "
        f"{shorten(analysis.metric)} by {change}."
    )
