"""The dashboard's templates, which build on those of the reports."""

import json
from datetime import datetime
from functools import cache
from typing import Any

import jinja2
import sqlalchemy as sa
import vl_convert

from bestarm.core.wording import listing, number, percent, rounded
from bestarm.reporting.pages import templates
from bestarm.service.experiment import Condition, Span
from bestarm.service.forms import Form, spelled

# The interpreter spares the page's policy an exception for eval.
_DRAW = """
function draw() {
  for (const chart of document.querySelectorAll(".chart[data-spec]:not(.vega-embed)")) {
    const options = {actions: false, renderer: "svg", ast: true};
    vegaEmbed(chart, JSON.parse(chart.dataset.spec), options);
  }
}
draw();
document.addEventListener("bestarm:changed", draw);
"""


@cache
def _templates() -> jinja2.Environment:
    shared = templates()
    assert shared.loader is not None
    own = jinja2.PackageLoader("bestarm.service")
    environment = shared.overlay(loader=jinja2.ChoiceLoader([own, shared.loader]))
    environment.filters = shared.filters | {
        "condition": _condition_text,
        "json": lambda value: json.dumps(value, ensure_ascii=False),
        "count": "{:,.0f}".format,
        "day": day_of,
        "duration": spelled,
        "number": number,
        "rounded": rounded,
        "share": lambda share: percent(share, 3),
        "percent": lambda share: f"{100 * share:.6g}%",
    }
    environment.globals = shared.globals | {"blank": Form()}
    return environment


def render(name: str, values: dict[str, Any]) -> str:
    """`values` have the `root`, which is the way from the page's address up to the service's."""
    return _templates().get_template(f"{name}.html").render(values)


def day_of(moment: str, with_the_time: bool = False) -> str:
    when = datetime.fromisoformat(moment)
    return f"{when.day} {when:%b %Y}" + f", {when:%H:%M} UTC" * with_the_time


def _condition_text(condition: Condition) -> str:
    if isinstance(condition, Span):
        ends = {"at least": condition.min, "at most": condition.max}
        return (
            " and ".join(f"{words} {end:,.15g}" for words, end in ends.items() if end is not None)
            or "any number"
        )
    return listing(
        (own if isinstance(own, str) else json.dumps(own).removesuffix(".0") for own in condition),
        "or",
        20,
    )


def charts_script(connection: sa.Connection) -> str:
    return vl_convert.javascript_bundle(_DRAW)
