"""Charts of what policies are worth, and of who gets which arm."""

from collections.abc import Sequence

from bestarm.core.wording import level, percent
from bestarm.reporting.charts import parts
from bestarm.reporting.charts.parts import Spec, layer
from bestarm.reporting.describe.targeting import MOST_ARMS, Found
from bestarm.targeting.results import Evaluation, Learned, Targeting, Worth
from bestarm.targeting.sentences import amount


def worths(result: Found) -> Spec:
    shown = [*result.arms[:MOST_ARMS]]
    if isinstance(result, Evaluation) and all(own.value != result.value for own in shown):
        shown.insert(0, Worth(result.policy, result.value, result.interval, result.effective))
    names = parts.labels(own.policy for own in shown)
    low, high = zip(*(own.interval for own in shown), strict=True)
    data = {"arm": names, "value": [own.value for own in shown], "low": low, "high": high}
    y, colour = parts.rows("arm", names), parts.colour(0)
    x = parts.measure("value", parts.label(result.outcome, 50), result.is_rate)
    layers = [
        layer(
            {"type": "rule", "strokeWidth": 2, "color": colour},
            data,
            x=x | {"field": "low"},
            x2={"field": "high"},
            y=y,
        ),
        layer({"type": "circle", "size": 70, "opacity": 1, "color": colour}, data, x=x, y=y),
        parts.beside(names, [amount(own.value, result.is_rate) for own in shown]),
    ]
    caption = f"With {level(result.alpha)} ranges"
    if not isinstance(result, Targeting):
        earned = result.logged if isinstance(result, Evaluation) else result.value
        layers.append(layer({"type": "rule", "strokeDash": [4, 3]}, {"value": [earned]}, x=x))
        caption += ". Dashed: what was really earned"
    return parts.figure("What each would earn", caption, layers, parts.row_height(names))


def groups(result: Targeting | Learned, order: Sequence[str] = ()) -> Spec:
    """With the `order` of a test's arms, they have the colours of its other charts."""
    who = parts.labels(f"{at}. {own.who}" for at, own in enumerate(result.groups, 1))
    used = list(dict.fromkeys(str(own.arm) for own in result.groups))
    arms = parts.labels(used)
    given = [arms[used.index(str(own.arm))] for own in result.groups]
    bars = layer(
        "bar",
        {"arm": who, "given": given, "share": [own.share for own in result.groups]},
        x=parts.measure("share", "Share of the people", percent=True, zero=True),
        y=parts.rows("arm", who),
        color=parts.legend(
            arms, [parts.colour((order or used).index(own)) for own in used], "given"
        ),
    )
    shares = parts.beside(who, [percent(own.share) for own in result.groups])
    caption = "Each person falls under the first line that fits them"
    return parts.figure("Who gets which arm", caption, [bars, shares], parts.row_height(who))
