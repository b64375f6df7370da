"""The pages of the dashboard that take statistics, as HTML. The browser draws their charts."""

from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from bestarm.reporting.blocks import blocks_of
from bestarm.reporting.charts import targeting
from bestarm.reporting.layouts import Items, Page, page_of
from bestarm.reporting.pages import report_of
from bestarm.reporting.standing import Standing, minor_arms
from bestarm.service.backroom import views
from bestarm.service.backroom.advice import advice, has_news, has_results, standing
from bestarm.service.backroom.glances import A_PAGE, Search, glances
from bestarm.service.backroom.rendering import day_of, render
from bestarm.service.backroom.views import Inspected
from bestarm.service.experiment import PERSONALIZED
from bestarm.service.forms import spelled
from bestarm.service.storage.history import moment

_THE_SPLIT_IS_SOUND = "Each arm has had the visitors that its share promised."


def overview(connection: sa.Connection, search: Search, now: float, values: dict[str, Any]) -> str:
    found = glances(connection, search, now)
    has_more = found.found > search.page * A_PAGE
    return render("overview", values | {"glances": found, "search": search, "has_more": has_more})


def experiment(connection: sa.Connection, key: str, now: float, values: dict[str, Any]) -> str:
    inspected = views.inspect(connection, key, now)
    details, analysis, _ = inspected
    own = {
        "experiment": details,
        "personalized": PERSONALIZED if details.personalizes else None,
        "page": _page_of(inspected, now),
        "minor_arms": minor_arms(analysis) if analysis and has_results(analysis) else (),
        "advice": advice(details, analysis, now),
        "history": views.history_of(connection, key).history,
    }
    return render("experiment", values | own)


def report(connection: sa.Connection, key: str, now: float) -> bytes:
    return report_of(_page_of(views.inspect(connection, key, now), now))


def verdict(connection: sa.Connection, key: str, now: float) -> tuple[Standing, str | None]:
    """Give how it stands, and the arm that is recommended."""
    details, analysis, _ = views.inspect(connection, key, now)
    return standing(details, analysis), analysis.verdict.recommended if analysis else None


def _page_of(inspected: Inspected, now: float) -> Page:
    details, analysis, learned = inspected
    about = [
        details.key,
        f"created {day_of(details.created)}",
        f"as of {day_of(moment(now), True)}",
    ]
    page = Page(
        details.name or details.key, _lead(inspected), {}, standing(details, analysis), about
    )
    if analysis is None or not has_results(analysis):
        return page
    sections = page_of(analysis).sections
    del sections["How the data was read"]
    of_the_split = [] if analysis.settings.split_fault else [_THE_SPLIT_IS_SOUND]
    sections["Health"] = [*of_the_split, *analysis.notes, *sections["Health"]]
    if learned:
        text, table, _ = blocks_of(learned)
        who_gets_what: Items = [text, table, targeting.groups(learned, analysis.tally.arms)]
        sections = {"Who gets what": who_gets_what} | sections
    return replace(page, sections=sections)


def _lead(inspected: Inspected) -> str:
    details, analysis, _ = inspected
    if analysis and has_news(analysis):
        return analysis.verdict.text
    if details.open_visitors:
        return (
            f"Each visitor has {spelled(details.window_seconds)} in which to convert, and counts once "
            "that is over for their whole period. Until then the counts are under Arms and traffic."
        )
    return details.expect
