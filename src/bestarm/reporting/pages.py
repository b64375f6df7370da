"""Self-contained HTML pages. Charts are drawn here as SVG, so a page needs no network or script."""

import json
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import vl_convert
from markupsafe import Markup

from bestarm.analysis import Analyses, Analysis
from bestarm.core.errors import InputError
from bestarm.core.saving import check_suffix, write_atomically
from bestarm.core.wording import shorten
from bestarm.live import Bandit
from bestarm.planning import Plan, Power
from bestarm.reporting.blocks import Block, Facts, blocks_of
from bestarm.reporting.charts import arms, courses, journeys, parts, specs, targeting, tests
from bestarm.reporting.charts.lift_course import has_lifts_over_time, lift_over_time
from bestarm.reporting.charts.parts import Spec
from bestarm.reporting.describe.analysis import journey_blocks, metric_blocks, segment_blocks
from bestarm.reporting.describe.portfolio import outcomes_of
from bestarm.reporting.describe.targeting import Found
from bestarm.reporting.notebook import html_of
from bestarm.simulation import Simulation
from bestarm.targeting.results import Evaluation

_MOST_TESTS_DRAWN = 60


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    sections: dict[str, list[Block | Spec]]
    status: str = ""


def report(result: Any, path: str | os.PathLike[str]) -> Path:
    """Write a result as one HTML file that opens offline and prints well.

    Args:
        result: What `analyze`, `analyze_each`, `simulate`, `plan`, `power`, `target`, `evaluate` or
            a bandit's `analyze` gave, or a `Bandit`.
        path: Where to write. If that fails, a file already there stays as it was.
    """
    check_suffix(path, ".html", ".htm")
    write_atomically(
        path,
        templates()
        .get_template("report.html")
        .render(page=page_of(result))
        .encode(errors="replace"),
    )
    return Path(path)


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bestarm.reporting"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["drawn"] = _drawn
    return environment


def svg_of(spec: Spec) -> Markup:
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return Markup(re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d)\d+", r"\1", path[0]), svg))


def _drawn(item: Block | Spec, in_the_browser: bool = False) -> Markup:
    if not isinstance(item, dict):
        return Markup('<div class="block">{}</div>').format(Markup(html_of(item)))
    title = item["title"]["text"]
    if in_the_browser:
        figure = Markup('<figure role="img" aria-label="{}" data-spec="{}"></figure>')
        return figure.format(title, json.dumps(item, separators=(",", ":")))
    return Markup('<figure role="img" aria-label="{}">{}</figure>').format(title, svg_of(item))


def page_of(result: Any) -> Page:
    result = result.analyze() if isinstance(result, Bandit) else result
    if not isinstance(result, Analysis | Analyses | Simulation | Plan | Power | Found):
        raise InputError(
            f"A {type(result).__name__} has no report. Give the result of analyze, simulate, plan, "
            "target or evaluate."
        )
    lead, *blocks = blocks_of(result)
    *tables, facts = blocks
    assert isinstance(lead, str)
    assert isinstance(facts, Facts)
    if isinstance(result, Analysis):
        return _of_analysis(result, lead, tables, facts)
    if isinstance(result, Found):
        return _of_policies(result, lead, tables, facts)
    if isinstance(result, Analyses):
        return Page(
            f"Tests by {shorten(result.by)}",
            lead,
            {"Overview": _overview(result), "Each test": [*tables], "Notes": [facts]},
        )
    if isinstance(result, Simulation):
        sections: dict[str, list[Block | Spec]] = {
            "Policies": [
                *tables[:-2],
                courses.by_policy(result, "regret"),
                courses.by_policy(result, "reward"),
            ],
            "Arms": [*tables[-2:]],
        }
        for name in result:
            sections[f"Under {shorten(name)}"] = [
                chart(result, name) for chart in (specs.traffic, specs.trials, specs.estimates)
            ]
        return Page("Simulation", lead, sections | {"Notes": [facts]})
    return Page(
        "Test plan", lead, {"Other sizes": [*tables, tests.power(result)], "Notes": [facts]}
    )


def _of_analysis(result: Analysis, lead: str, tables: list[Block], facts: Facts) -> Page:
    over_time = [courses.course, specs.traffic] if result.periods > 1 else []
    if over_time and not (result.cluster or result.spec.cumulative):
        over_time.append(courses.evidence)
    if has_lifts_over_time(result):
        over_time.insert(0, lift_over_time)
    sections: dict[str, list[Any]] = {
        "Each arm": [
            tables[0],
            *([arms.lifts(result)] if any(arm.lift is not None for arm in result.arms) else []),
        ],
        "Steps and days": [
            *journey_blocks(result),
            *([journeys.funnel(result)] if result.funnel else []),
            *([journeys.retention(result)] if any(day.arms for day in result.retention) else []),
        ],
        "Other metrics": [
            *metric_blocks(result),
            *_changes("Lift in each metric", {m.name: m.arms for m in result.metrics}, result),
        ],
        "Segments": [
            *segment_blocks(result),
            *_changes(
                "Lift in each segment",
                {s.name: s.arms for s in (result.segments.each if result.segments else ())},
                result,
            ),
        ],
        "Posteriors": [
            arms.posteriors(result),
            *([arms.pairwise(result)] if 2 < len(result.arms) <= 10 else []),
        ],
        "Over time": [chart(result) for chart in over_time],
        "Tests and checks": [
            Facts(
                {
                    name: lines
                    for name, lines in facts.lines.items()
                    if name not in ("Assumed", "Read")
                }
            )
        ],
        "What was assumed": [own.text for own in result.assumed],
        "How the data was read": list(facts.lines.get("Read", [])),
    }
    verdict = result.verdict
    is_held_back = verdict.winner is not None and verdict.recommended is None
    is_blocked = is_held_back or verdict.guardrails_harmed or verdict.guardrails_unclear
    return Page(
        f"Test of {shorten(result.metric)}",
        lead,
        sections,
        "untrusted" if is_blocked else result.verdict.status,
    )


def _of_policies(result: Found, lead: str, tables: list[Block], facts: Facts) -> Page:
    of_arms: list[Block | Spec] = [tables.pop(), targeting.worths(result)] if result.arms else []
    sections: dict[str, list[Block | Spec]] = {
        "Each arm": of_arms,
        "Notes": [facts] if facts.lines else [],
    }
    if isinstance(result, Evaluation):
        return Page("What a policy would have earned", lead, sections)
    of_groups: list[Block | Spec] = [*tables, targeting.groups(result)] if tables else []
    status = "winner" if result.status == "personalize" else ""
    return Page("Which arm for whom", lead, {"Who gets what": of_groups} | sections, status)


def _changes(title: str, groups: dict[str, Any], result: Analysis) -> list[Spec]:
    rows = sum(max(len(own) - 1, 0) for own in groups.values())
    return [arms.changes(title, groups, result)] if 0 < rows <= _MOST_TESTS_DRAWN else []


def _overview(results: Analyses) -> list[Block | Spec]:
    usable = {key: result for key, result in results.items() if isinstance(result, Analysis)}
    counts = outcomes_of(results)
    kinds, y = list(counts), parts.rows("arm", list(counts))
    bars = parts.layer(
        {"type": "bar", "color": parts.colour(0)},
        {"arm": kinds, "tests": list(counts.values())},
        x=parts.measure("tests", "Tests", zero=True),
        y=y,
    )
    bars["encoding"]["x"]["axis"]["tickMinStep"] = 1
    charts: list[Block | Spec] = [
        parts.figure(
            "Verdicts",
            "",
            [bars, parts.beside(kinds, [f"{n:,}" for n in counts.values()])],
            parts.row_height(len(kinds)),
        )
    ]
    best = {
        key: max(variants, key=lambda arm: arm.prob_best)
        for key, result in usable.items()
        if result.verdict.status != "untrusted"
        and (variants := [arm for arm in result.arms if arm.lift is not None])
    }
    if 0 < len(best) <= _MOST_TESTS_DRAWN:
        names = parts.labels(best)
        layers = arms.lift_layers(names, list(best.values()), {"value": parts.colour(0)})
        charts.append(
            parts.figure(
                "The best variant of each trusted test",
                "With its range",
                layers,
                parts.row_height(len(names)),
            )
        )
    return charts
