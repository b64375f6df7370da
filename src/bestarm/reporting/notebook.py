"""Blocks as HTML, for a notebook."""

from html import escape
from typing import Any

from bestarm.reporting.blocks import Axis, Bar, Block, Facts, Grid, blocks_of

_MOST_ROWS = 600


def render(result: Any) -> str:
    blocks = blocks_of(result)
    if not any(isinstance(block, Grid) for block in blocks):  # then the facts are the table
        blocks = [_as_grid(block) if isinstance(block, Facts) else block for block in blocks]
    body = "".join(_html_of(block) for block in blocks)
    # The classes keep MathJax from reading the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _as_grid(facts: Facts) -> Grid:
    return Grid(["", ""], [[name, " ".join(lines)] for name, lines in facts.lines.items()], (0, 1))


def _html_of(block: Block) -> str:
    if isinstance(block, Grid):
        rows = [_row(row, "td", block) for row in block.rows[:_MOST_ROWS]]
        hidden = len(block.rows) - len(rows)
        more = f"<p>{hidden:,} more rows are not shown.</p>" if hidden else ""
        head = _row(block.header, "th", block)
        return f"<table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>{more}"
    if isinstance(block, Facts):
        terms = (
            f"<dt><b>{escape(heading)}</b></dt><dd>{'<br>'.join(map(escape, lines))}</dd>"
            for heading, lines in block.lines.items()
        )
        return f"<dl>{''.join(terms)}</dl>"
    return f"<p>{escape(block)}</p>"


def _row(cells: Any, tag: str, grid: Grid) -> str:
    def attributes(at: int) -> str:
        side = "left" if at in grid.left else "right"
        return f'style="text-align:{side}"'

    drawn = (f"<{tag} {attributes(at)}>{_cell(cell)}</{tag}>" for at, cell in enumerate(cells))
    return f"<tr>{''.join(drawn)}</tr>"


def _cell(cell: str | Axis | Bar) -> str:
    if isinstance(cell, Axis):
        return f'<span style="float:left;margin-right:1em">{escape(cell.low)}</span>{escape(cell.high)}'
    if isinstance(cell, Bar):
        line = "position:absolute;background:#0072b2;border-radius:5px"
        return (
            '<div style="position:relative;min-width:120px;height:10px;margin:0 5px">'
            f'<div style="{line};top:4px;height:2px;left:{cell.low:.1%};right:{1 - cell.high:.1%}"></div>'
            f'<div style="{line};width:10px;height:10px;margin-left:-5px;left:{cell.middle:.1%}"></div></div>'
        )
    return escape(cell)
