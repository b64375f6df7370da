"""Blocks as plain text for a terminal or a pipe."""

import textwrap
from typing import Any

from rich.cells import cell_len, set_cell_size

from bestarm.core.wording import printable
from bestarm.reporting.blocks import Axis, Bar, Facts, Grid, blocks_of

WIDTH = 80
_GAP = "  "
_SHORTEST_BAR, _LONGEST_BAR, _SHORTEST_NAME = 12, 24, 12


def render(result: Any) -> str:
    parts = []
    for block in blocks_of(result):
        if isinstance(block, Grid):
            parts.append(_grid(block))
        else:
            parts.append(_facts(block) if isinstance(block, Facts) else wrap(block))
    return "\n\n".join(filter(None, parts))


def wrap(text: str, first: str = "") -> str:
    return "\n".join(_lines(text, WIDTH - 1, first, " " * len(first)))


def _lines(text: Any, width: int, first: str = "", indent: str = "") -> list[str]:
    # textwrap counts characters, so a wide one is padded for the count.
    padded = "".join(c + "\0" * (cell_len(c) == 2) for c in printable(text))
    lines = textwrap.wrap(
        padded, width, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False
    )
    return [line.replace("\0", "") for line in lines]


def _facts(facts: Facts) -> str:
    width = max(map(len, facts.lines), default=0) + len(_GAP)
    return "\n".join(
        wrap(line, ("" if at else heading).ljust(width))
        for heading, lines in facts.lines.items()
        for at, line in enumerate(lines)
    )


def _grid(grid: Grid) -> str:
    columns = {
        at: [printable(cell) if isinstance(cell, str) else cell for cell in column]
        for at, column in enumerate(zip(grid.header, *grid.rows, strict=True))
    }
    widths = {at: _width(column) for at, column in columns.items()}

    def excess() -> int:
        return sum(widths.values()) + len(_GAP) * (len(widths) - 1) - WIDTH

    for at in grid.optional:
        if excess() > sum(max(widths[name] - 2 * _SHORTEST_NAME, 0) for name in grid.left):
            del widths[at]
    while excess() > 0 and grid.left:
        if widths[widest := max(grid.left, key=widths.__getitem__)] <= _SHORTEST_NAME:
            break
        widths[widest] -= 1
    for at in widths:
        if isinstance(columns[at][0], Axis):
            widths[at] = max(widths[at], min(widths[at] - excess(), _LONGEST_BAR))
    lines = []
    for row in zip(*(columns[at] for at in widths), strict=True):
        first, *more = _lines(row[0], widths[0], indent="  ") if grid.wraps else row[:1]
        cells = zip(widths, [first, *row[1:]], strict=True)
        drawn = (_cell(cell, widths[at], at in grid.left) for at, cell in cells)
        lines += [_GAP.join(drawn).rstrip(), *more]
    return "\n".join(lines)


def _width(column: list[Any]) -> int:
    if isinstance(axis := column[0], Axis):
        return max(len(axis.low) + len(axis.high) + 1, _SHORTEST_BAR)
    return max(map(cell_len, column))


def _cell(cell: str | Axis | Bar, width: int, left: bool) -> str:
    if isinstance(cell, Axis):
        return cell.low + cell.high.rjust(width - len(cell.low))
    if isinstance(cell, Bar):
        low, middle, high = (round(position * (width - 1)) for position in cell)
        return (" " * low + "-" * (middle - low) + "o" + "-" * (high - middle)).ljust(width)
    if (room := width - cell_len(cell)) < 0:
        # Long names often differ only at their ends.
        end = set_cell_size(cell[::-1], width // 3)[::-1]
        return set_cell_size(cell, width - width // 3 - 2) + ".." + end
    return cell + " " * room if left else " " * room + cell
