"""What goes where on the page of each result."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePath
from typing import Any, TypeAlias

from bestarm.analysis import Analyses, Analysis, OtherMetric
from bestarm.core.errors import InputError
from bestarm.core.spec import Spec as AnalysisSpec
from bestarm.core.spec import listed
from bestarm.core.wording import listing, plural, shorten
from bestarm.live import Bandit
from bestarm.planning import Plan, Power
from bestarm.reporting.blocks import Block, Facts, Grid, blocks_of
from bestarm.reporting.charts import arms, courses, journeys, lifts, parts, specs, targeting, tests
from bestarm.reporting.charts.lift_course import has_lifts_over_time, lift_over_time
from bestarm.reporting.charts.parts import Spec
from bestarm.reporting.charts.portfolio import MOST_ROWS, overview
from bestarm.reporting.describe.changes import journey_blocks, metric_blocks, segment_blocks
from bestarm.reporting.describe.targeting import Found
from bestarm.reporting.standing import Standing, minor_arms, standing_of
from bestarm.simulation import Simulation
from bestarm.targeting.results import Evaluation

Items: TypeAlias = list[Block | Spec]
_MOST_ARMS_IN_PAIRS = 6  # a phone has no room for more


@dataclass(frozen=True)
class Page:
    """`about` says which data it is of. A section with no items is not shown."""

    title: str
    lead: str
    sections: dict[str, Items]
    standing: Standing = field(default_factory=Standing)
    about: list[str] = field(default_factory=list)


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
        sections: dict[str, Items] = {"Overview": [*overview(result)], "Each test": [*tables]}
        title, about = f"Tests by {shorten(result.by)}", _files_of(result.spec)
        return Page(title, lead, sections | {"Notes": [facts]}, about=about)
    if isinstance(result, Simulation):
        return _of_a_simulation(result, lead, tables, facts)
    sections = {"Other sizes": [*tables, tests.power(result)], "Notes": [facts]}
    return Page("Test plan", lead, sections)


def _of_a_simulation(result: Simulation, lead: str, tables: list[Block], facts: Facts) -> Page:
    totals = [courses.by_policy(result, quantity) for quantity in ("regret", "reward")]
    sections: dict[str, Items] = {
        "The world and the terms": [facts],
        "Policies": [*tables[:-2], *totals],
        "Arms": [*tables[-2:]],
    }
    for name in result:
        charts = (specs.traffic, specs.trials, specs.estimates)
        sections[f"Under {name}"] = [chart(result, name) for chart in charts]
    return Page("Simulation", lead, sections)


def _of_analysis(result: Analysis, lead: str, tables: list[Block], facts: Facts) -> Page:
    def lines(*headings: str) -> Items:
        found = {name: facts.lines[name] for name in headings if name in facts.lines}
        return [Facts(found)] if found else []

    has_lifts = any(arm.lift is not None for arm in result.arms)
    is_trusted = result.verdict.status != "untrusted"  # else chances would lend it weight
    of_the_arms = lines("Expect", "Control", "Next", "Saved", "Lifts")
    sections: dict[str, Items] = {
        "Each arm": [
            tables[0],
            *([lifts.of_arms(result)] if has_lifts else []),
            *([arms.posteriors(result)] if is_trusted else []),
            *of_the_arms,
        ],
        "Other metrics": _of_metrics(
            [own for own in result.metrics if not own.guardrail], "metric", result
        ),
        "Guardrails": _of_metrics(
            [own for own in result.metrics if own.guardrail], "guardrail", result
        ),
        "Steps and days": _of_journeys(result),
        "Segments": _of_segments(result),
        "Health": lines("Checks", "Tests"),
        "Over time": [*_over_time(result)],
        "In pairs": [arms.pairwise(result)] if is_trusted and _suits_pairs(result) else [],
        "How the data was read": lines("Assumed", "Read"),
    }
    minor = minor_arms(result)
    sections = {name: [_folded(own, minor) for own in items] for name, items in sections.items()}
    title = f"Test of {shorten(result.metric)}"
    return Page(title, lead, sections, standing_of(result), _about(result))


def _folded(item: Block | Spec, arms: set[str]) -> Block | Spec:
    if not isinstance(item, Grid) or "Arm" not in item.header:
        return item
    names = (str(row[item.header.index("Arm")]).removesuffix(" (retired)") for row in item.rows)
    return replace(item, folded=frozenset(at for at, name in enumerate(names) if name in arms))


def _about(result: Analysis) -> list[str]:
    tally, about = result.tally, _files_of(result.spec)
    if tally.daily_visitors is not None:
        first, last = (datetime.fromisoformat(tally.periods[at]) for at in (0, -1))
        about.append(f"{first.day} {first:%b %Y} to {last.day} {last:%b %Y}")
    return [*about, plural(sum(arm.visitors for arm in result.arms), tally.noun)]


def _files_of(spec: AnalysisSpec) -> list[str]:
    """A page is forwarded, so it names no folder, and no query."""
    sources = [] if spec.connect else [*listed(spec.data), *listed(spec.events), *listed(spec.join)]
    return [listing(PurePath(path).name for path in sources)] if sources else []


def _suits_pairs(result: Analysis) -> bool:
    names = result.tally.arms
    return 2 < len(names) <= _MOST_ARMS_IN_PAIRS and not parts.are_long(names)


def _of_metrics(metrics: list[OtherMetric], kind: str, result: Analysis) -> Items:
    errors = [metric.error for metric in metrics if metric.error]
    chart = _changes(f"Lift in each {kind}", {own.name: own.arms for own in metrics}, result)
    return [*metric_blocks(metrics, result, "no clear change"), *errors, *chart]


def _of_journeys(result: Analysis) -> Items:
    items: Items = [*journey_blocks(result)]
    if result.funnel:
        items.append(journeys.funnel(result))
    if any(day.arms for day in result.retention):
        items.append(journeys.retention(result))
    return items


def _of_segments(result: Analysis) -> Items:
    segments = {own.name: own.arms for own in (result.segments.each if result.segments else ())}
    return [*segment_blocks(result), *_changes("Lift in each segment", segments, result)]


def _over_time(result: Analysis) -> list[Spec]:
    charts = [lift_over_time(result)] if has_lifts_over_time(result) else []
    if result.periods > 1:
        charts += [courses.course(result), specs.traffic(result)]
        if not (result.cluster or result.spec.cumulative):
            charts.append(courses.evidence(result))
    return charts


def _of_policies(result: Found, lead: str, tables: list[Block], facts: Facts) -> Page:
    of_arms: Items = [tables.pop(), targeting.worths(result)] if result.arms else []
    sections: dict[str, Items] = {
        "Each arm": of_arms,
        "Notes": [facts] if facts.lines else [],
    }
    if isinstance(result, Evaluation):
        return Page("What a policy would have earned", lead, sections)
    of_groups: Items = [*tables, targeting.groups(result)] if tables else []
    standing = Standing("Personalizing is not shown to pay")
    if result.status == "personalize":
        standing = Standing("Personalizing pays", "good")
    return Page("Which arm for whom", lead, {"Who gets what": of_groups} | sections, standing)


def _changes(title: str, groups: dict[str, Any], result: Analysis) -> list[Spec]:
    """With one variant the groups share a chart. With more, each has its own."""
    drawn = {
        name: own for name, own in groups.items() if any(change.lift_interval for change in own)
    }
    if not 0 < len(drawn) * (len(result.arms) - 1) <= MOST_ROWS:
        return []
    if len(result.arms) == 2:
        return [lifts.changes_by_group(title, drawn, result)]
    return [lifts.changes_by_arm(f"Lift in {name}", own, result) for name, own in drawn.items()]
