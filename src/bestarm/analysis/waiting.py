"""Set aside the periods of a live experiment whose visitors may still convert."""

from dataclasses import replace

import numpy as np

from bestarm.analysis.results import Arm
from bestarm.analysis.settings import Settings
from bestarm.core.cells import Cells
from bestarm.core.notes import Note
from bestarm.core.tally import Tally
from bestarm.core.wording import plural
from bestarm.reading import Reading


def judged_part(reading: Reading, settings: Settings) -> tuple[Reading, Settings]:
    """A live experiment's periods are labelled with their numbers.

    The settings that are returned count by the rows of the reading, which may be merged periods.
    """
    closed = settings.closed_periods
    if closed is None:
        return reading, settings
    tally, segments, notes = _before(reading.tally, closed), reading.segments, reading.notes
    if segments:
        tallies = {name: _before(own, closed) for name, own in segments.tallies.items()}
        segments = segments._replace(tallies=tallies)
    if waiting := int(reading.tally.visitors.sum() - tally.visitors.sum()):
        latest = f"the latest {plural(waiting, tally.noun)}"
        notes = (*notes, Note(f"The verdict leaves out {latest}, who may still convert."))
    held = sum(int(label) < settings.held_periods for label in tally.periods)
    return (
        replace(reading, tally=tally, segments=segments, notes=notes),
        replace(settings, held_periods=held, closed_periods=len(tally.periods) if closed else 0),
    )


def with_the_waiting(arms: tuple[Arm, ...], whole: Reading) -> tuple[Arm, ...]:
    """An arm's counts are always current, though its figures are of the closed periods."""
    totals = whole.metrics[0].totals(whole.tally).tolist()
    counts = zip(arms, whole.tally.arm_visitors.tolist(), totals, strict=True)
    return tuple(
        replace(
            arm,
            visitors=int(visitors),
            total=type(arm.total)(total),
            waiting=int(visitors) - arm.visitors,
            waiting_total=total - arm.total,
        )
        for arm, visitors, total in counts
    )


def _before(tally: Tally, period: int) -> Tally:
    count = sum(int(label) < period for label in tally.periods)
    cells = tally.cells.select(slice(max(count, 1)))
    if not count:
        cells = Cells(*map(np.zeros_like, cells))
    return replace(tally, periods=tally.periods[: max(count, 1)], cells=cells)
