"""The dashboard's pages, as HTML. The browser draws their charts."""

from dataclasses import replace
from functools import cache
from typing import Any

import jinja2
import sqlalchemy as sa
import vl_convert

from bestarm.analysis import Analysis
from bestarm.reporting.pages import Page, page_of, templates
from bestarm.service.backroom import views
from bestarm.targeting.results import Learned

# The interpreter spares the page's policy an exception for eval.
_DRAW = """
for (const figure of document.querySelectorAll("figure[data-spec]")) {
  const options = {actions: false, renderer: "svg", ast: true};
  vegaEmbed(figure, JSON.parse(figure.dataset.spec), options);
}
"""


@cache
def _templates() -> jinja2.Environment:
    shared = templates()
    assert shared.loader is not None
    return shared.overlay(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("bestarm.service"), shared.loader])
    )


def render(name: str, values: dict[str, Any]) -> str:
    """`values` have the `root`, which is the way from the page's address up to the service's."""
    return _templates().get_template(f"{name}.html").render(values)


def overview(connection: sa.Connection, now: float, values: dict[str, Any]) -> str:
    return render("overview", values | {"overview": views.overview(connection, now)})


def experiment(connection: sa.Connection, key: str, now: float, values: dict[str, Any]) -> str:
    details, analysis, learned = views.inspect(connection, key, now)
    own: dict[str, Any] = {
        "experiment": details,
        "page": analysis and _page_of(analysis, learned),
        "in_the_browser": True,
    }
    own["history"] = views.history_of(connection, key).history
    return render("experiment", values | own)


def _page_of(analysis: Analysis, learned: Learned | None) -> Page:
    page = page_of(analysis)
    if learned is None:
        return page
    who_gets_what = [learned.text, *page_of(learned).sections["Who gets what"]]
    return replace(page, sections={"Who gets what": who_gets_what} | page.sections)


def charts_script(connection: sa.Connection) -> str:
    return vl_convert.javascript_bundle(_DRAW)
