"""Charts of many tests."""

from bestarm.analysis import Analyses, Analysis
from bestarm.reporting.charts import parts
from bestarm.reporting.charts.lifts import lift_layers
from bestarm.reporting.charts.parts import Spec
from bestarm.reporting.describe.portfolio import best_variant, outcomes_of, warning_of

MOST_ROWS = 60
_WARNING_COLOUR = parts.COLOURS[5]


def overview(results: Analyses) -> list[Spec]:
    trusted = {
        key: result
        for key, result in results.items()
        if isinstance(result, Analysis)
        and result.verdict.status != "untrusted"
        and best_variant(result).lift is not None
    }
    return [_verdicts(results), *([_lifts(trusted)] if 0 < len(trusted) <= MOST_ROWS else [])]


def _verdicts(results: Analyses) -> Spec:
    counts = outcomes_of(results)
    kinds, x = list(counts), parts.measure("tests", "Tests", zero=True)
    x["axis"]["tickMinStep"] = 1
    data = {"arm": kinds, "tests": list(counts.values())}
    mark = {"type": "bar", "color": parts.colour(0)}
    bars = parts.layer(mark, data, x=x, y=parts.rows("arm", kinds))
    figures = parts.beside(kinds, [f"{count:,}" for count in counts.values()])
    return parts.figure("Verdicts", "", [bars, figures], parts.row_height(kinds))


def _lifts(tests: dict[str, Analysis]) -> Spec:
    names, warnings = parts.labels(tests), list(map(warning_of, tests.values()))
    colours = parts.arm_colours(names)
    colours["scale"]["range"] = [_WARNING_COLOUR if own else parts.colour(0) for own in warnings]
    layers = lift_layers(names, list(map(best_variant, tests.values())), colours, warnings)
    subtitle = "With its range" + ". Orange: the table has a warning" * any(warnings)
    title = "The best variant of each trusted test"
    return parts.figure(title, subtitle, layers, parts.row_height(names))
