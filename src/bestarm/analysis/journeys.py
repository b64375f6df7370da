"""Funnels and retention: each step's and each day's rate in each arm."""

from bestarm.analysis.design import Design
from bestarm.analysis.results import Change, Funnel, RetentionDay, Step
from bestarm.analysis.secondary import changes_of, corrected
from bestarm.analysis.settings import Settings
from bestarm.analysis.values import derive
from bestarm.core.errors import InputError
from bestarm.core.metrics import Metric
from bestarm.core.wording import percent, shorten
from bestarm.reading import Reading


def funnel_of(reading: Reading, design: Design, settings: Settings) -> Funnel | None:
    """Each kind of rate is corrected for the number of steps."""
    if not reading.funnel:
        return None
    from_start = _compared([step.reached for step in reading.funnel], reading, design, settings)
    onward = _compared([step.onward for step in reading.funnel], reading, design, settings)
    names = [step.name for step in reading.funnel]
    steps = tuple(map(Step, names, from_start, onward))
    for at, step in enumerate(steps):
        if differing := [change for change in step.from_previous if change.significant]:
            among = f"of those who took {shorten(names[at - 1])}" if at else "of all"
            text = _where_they_part(step, differing[0], step.from_previous[design.control], among)
            return Funnel(steps, step.name, text)
    return Funnel(steps, None, "No single step of the funnel is shown to differ between the arms.")


def retention_of(reading: Reading, design: Design, settings: Settings) -> tuple[RetentionDay, ...]:
    metrics = list(reading.retention.values())
    if not metrics:
        return ()
    old_enough = [int(reading.tally.column(own.columns[-1]).arm_total.sum()) for own in metrics]
    arms = _compared(metrics, reading, design, settings)
    return tuple(map(RetentionDay, reading.retention, old_enough, arms))


def _compared(
    metrics: list[Metric], reading: Reading, design: Design, settings: Settings
) -> list[tuple[Change, ...]]:
    """These are the rates as they were seen, so no covariate adjusts them."""

    def changes(metric: Metric) -> tuple[Change, ...]:
        try:
            values = derive(metric, reading.tally, split_moved=design.split_moved)
        except InputError:
            return ()  # in some arm nobody got that far
        return changes_of(values.tally, design, settings)

    return corrected(list(map(changes, metrics)), settings.alpha)


def _where_they_part(step: Step, variant: Change, control: Change, among: str) -> str:
    return (
        f"The arms part at {shorten(step.name)}: {among}, {percent(variant.mean, 3)} took it in "
        f"{variant.name}, against {percent(control.mean, 3)} in {control.name}."
    )
