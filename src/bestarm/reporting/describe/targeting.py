"""Rules, and what policies are worth."""

from collections.abc import Sequence

from bestarm.core.wording import level, percent, rounded, shorten
from bestarm.reporting.blocks import Block, Facts, Grid
from bestarm.targeting.results import Evaluation, Group, Learned, Targeting
from bestarm.targeting.sentences import amount, change

MOST_ARMS = 12
Found = Targeting | Evaluation | Learned


def found(result: Found) -> list[Block]:
    groups = () if isinstance(result, Evaluation) else result.groups
    tables = [_groups(groups, result)] if len(groups) > 1 or isinstance(result, Learned) else []
    lines: dict[str, Sequence[str]] = {}
    if len(groups) > 1:
        lines["Terms"] = ["Each person gets the arm of the first line that fits them."]
    if hidden := len(result.arms[MOST_ARMS:]):
        lines["More"] = [f"{hidden:,} more arms are in the JSON."]
    if result.notes:
        lines["Read"] = result.notes
    return [result.text, *tables, *([_arms(result)] if result.arms else []), Facts(lines)]


def _groups(groups: Sequence[Group], result: Found) -> Grid:
    header = ["Who", "Arm", "Share"]
    rows = [[own.who, str(own.arm), percent(own.share)] for own in groups]
    if any(own.gain_interval for own in groups):
        header += ["Gain per 1,000" if result.is_rate else "Gain", f"{level(result.alpha)} range"]
        for row, own in zip(rows, groups, strict=True):
            ends = [change(end, result.is_rate) for end in own.gain_interval or ()]
            row += ["" if own.gain is None else change(own.gain, result.is_rate), " to ".join(ends)]
    return Grid(header, rows, left=(0, 1), optional=(4, 3), wraps=True)


def _arms(result: Found) -> Grid:
    size = "People" if isinstance(result, Targeting) else "Worth decisions"
    rows = [
        [
            own.policy,
            amount(own.value, result.is_rate),
            " to ".join(amount(end, result.is_rate) for end in own.interval),
            f"{own.effective:,.0f}" if isinstance(result, Targeting) else rounded(own.effective),
        ]
        for own in result.arms[:MOST_ARMS]
    ]
    header = ["If everyone got", shorten(result.outcome, 28), f"{level(result.alpha)} range", size]
    return Grid(header, rows)


DESCRIBERS = dict.fromkeys((Targeting, Evaluation, Learned), found)
