"""Charts put the right numbers in the right places. What is expected is worked out by hand."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

import bestarm as ba
from bestarm.reporting.charts import fitting, parts
from bestarm.reporting.layouts import page_of

VISITORS = np.array([[1000, 1000, 1000], [2000, 2000, 2000], [1000, 1000, 1000]])
ORDERS = np.array([[100, 150, 70], [200, 290, 150], [100, 160, 80]])
RESULT = ba.analyze(ba.Tally.from_counts(ORDERS, VISITORS, ["A", "B", "C"]))


def plotted(chart, mark, *channels):
    """Give what the layers of one kind of mark put on these channels, a tuple for each row."""
    spec = chart if isinstance(chart, dict) else chart.to_dict()
    rows = []
    for layer in spec["layer"]:
        kind = layer["mark"] if isinstance(layer["mark"], str) else layer["mark"]["type"]
        if kind == mark and all("field" in layer["encoding"].get(own, {}) for own in channels):
            data = layer.get("data") or spec["data"]
            values = data.get("values") or spec["datasets"][data["name"]]
            rows += [
                tuple(row[layer["encoding"][own]["field"]] for own in channels) for row in values
            ]
    assert rows
    return rows


def charts_of(result):
    items = [item for own in page_of(result).sections.values() for item in own]
    return {item["title"]["text"]: item for item in items if isinstance(item, dict)}


def test_lifts():
    chart = ba.charts.lifts(RESULT)
    assert dict(plotted(chart, "circle", "y", "x")) == pytest.approx({"B": 0.5, "C": -0.25})
    assert dict(plotted(chart, "text", "y", "text")) == {"B": "+50%", "C": "-25%"}
    ends = {arm: (low, high) for arm, low, high in plotted(chart, "rule", "y", "x", "x2")}
    for arm, orders in (("B", 600), ("C", 300)):
        error = np.sqrt(1 / orders + 1 / 400 - 2 / 4000)
        assert ends[arm] == pytest.approx(
            orders / 400 * np.exp([-1.96 * error, 1.96 * error]) - 1, abs=0.01
        )


def test_the_pairwise_matrix_is_of_the_row_beating_the_column():
    chart = ba.charts.pairwise(ba.analyze({"A": (100, 1000), "B": (110, 1000), "C": (80, 1000)}))
    chances = {(row, column): own for row, column, own in plotted(chart, "rect", "y", "x", "color")}
    texts = {(row, column): own for row, column, own in plotted(chart, "text", "y", "x", "text")}
    assert chances["B", "A"] == pytest.approx(stats.norm.cdf(0.01 / np.sqrt(0.188e-3)), abs=0.005)
    assert chances["C", "A"] == pytest.approx(stats.norm.cdf(-0.02 / np.sqrt(0.1636e-3)), abs=0.005)
    assert (texts["B", "A"], texts["A", "B"]) == ("77%", "23%")


def test_posteriors_peak_at_each_rate_on_the_row_of_its_name():
    chart = ba.charts.posteriors(RESULT)
    names = [own for own in plotted(chart, "text", "text", "y") if own[0] in "ABC"]
    for arm, peak, top, bottom in plotted(chart, "rule", "color", "x", "y", "y2"):
        assert peak == pytest.approx({"A": 0.1, "B": 0.15, "C": 0.075}[arm], abs=0.001)
        assert bottom < dict(names)[arm] < top


def test_trials_and_estimates():
    assert plotted(ba.charts.trials(RESULT), "bar", "y", "x")[3:] == [
        ("A", 400),
        ("B", 600),
        ("C", 300),
    ]
    chart = ba.charts.estimates(RESULT, true_rates=[0.11, 0.14, 0.08])
    assert dict(plotted(chart, "circle", "y", "x")) == pytest.approx(
        {"A": 0.1, "B": 0.15, "C": 0.075}
    )
    assert dict(plotted(chart, "tick", "y", "x")) == {"A": 0.11, "B": 0.14, "C": 0.08}


def test_charts_over_time():
    of_b = [
        own[1:]
        for own in plotted(ba.charts.course(RESULT), "line", "color", "x", "y")
        if own[0] == "B"
    ]
    assert np.array(of_b) == pytest.approx(
        np.array([(3000, 0.15), (9000, 440 / 3000), (12_000, 0.15)])
    )
    lifts = [own for (own,) in plotted(ba.charts.lift_over_time(RESULT), "line", "y")]
    assert lifts == pytest.approx([0.5, 0.45, 0.6], abs=0.01)
    against = dict(plotted(ba.charts.evidence(RESULT), "line", "color", "y"))
    assert against["B"] < 1 < 40 < against["C"]
    moved = ba.Tally.from_counts([[5, 5], [2, 8]], [[50, 50], [20, 80]], ["A", "B"])
    assert plotted(ba.charts.traffic(moved), "area", "x", "color", "y")[-2:] == [
        (200, "A", 0.2),
        (200, "B", 0.8),
    ]


def test_power_residuals_and_regret():
    curve = dict(plotted(ba.charts.power(ba.plan(0.2, 0.25)), "line", "x", "y"))
    for size, power in list(curve.items())[8::8]:
        assert power == pytest.approx(
            stats.norm.cdf(0.05 / np.sqrt(0.3475 / size) - 1.96), abs=0.005
        )
    uneven = ba.plan(0.2, 0.25, split="90/10")
    assert plotted(ba.charts.power(uneven), "circle", "x") == [(uneven.total,)]
    cells = plotted(
        ba.charts.residuals(ba.stats.chi_square({"A": [30, 70], "B": [10, 90]})),
        "rect",
        "y",
        "color",
    )
    assert [own for row, own in cells if row == "A"] == pytest.approx(
        [10 / 20**0.5, -10 / 80**0.5], abs=1e-3
    )
    even = ba.simulate([0.1, 0.3], {"even": ba.policies.RoundRobin()}, trials=1000, runs=20, rng=0)
    assert plotted(ba.charts.regret(even), "line", "x", "y")[-1] == pytest.approx((1000, 100))
    assert plotted(ba.charts.reward(even), "line", "x", "y")[-1] == pytest.approx(
        (1000, 200), abs=10
    )


def test_of_many_arms_those_still_in_the_running_are_named_each_in_its_own_colour():
    rates = np.where(np.isin(np.arange(30), [3, 13, 23]), 300, 100)
    result = ba.analyze(
        ba.Tally.from_counts(
            [rates] * 3, np.full((3, 30), 2000), list(map("arm {}".format, range(30)))
        )
    )
    for chart in (ba.charts.course, ba.charts.traffic, ba.charts.evidence):
        scale = chart(result).to_dict()["layer"][-1]["encoding"]["color"]["scale"]
        assert set(scale["domain"]) == {"arm 3", "arm 13", "arm 23", "27 out of the running"}
        assert len(set(scale["range"])) == 4


def test_a_tiny_segment_does_not_stretch_the_axis():
    sizes = {"big": (5000, 500, 600), "large": (4000, 400, 440), "tiny": (12, 1, 9)}
    rows = [
        {"country": name, "arm": arm, "visitors": size, "orders": orders}
        for name, (size, *counts) in sizes.items()
        for arm, orders in zip("AB", counts, strict=True)
    ]
    chart = charts_of(ba.analyze(rows, segment="country"))["Lift in each segment"]
    assert chart["layer"][0]["encoding"]["x"]["scale"]["domain"][1] < 0.5
    assert dict(plotted(chart, "text", "y", "text")) == {
        "big": "+20%",
        "large": "+10%",
        "tiny": "+800%",
    }


def test_a_harmful_winner_and_an_untrusted_lift_are_marked():
    frame = pl.DataFrame(
        {
            "test": list("xxyy"),
            "arm": list("ABAB"),
            "visitors": 5000,
            "orders": [500, 700] * 2,
            "refunds": [20, 90, 20, 20],
        }
    )
    chart = charts_of(ba.analyze_each(frame, by="test", guardrails="refunds"))[
        "The best variant of each trusted test"
    ]
    assert dict(plotted(chart, "text", "y", "text")) == {"x": "+40%, harms", "y": "+40%"}
    assert len(set(chart["layer"][0]["encoding"]["color"]["scale"]["range"])) == 2
    untrusted = charts_of(ba.analyze({"A": (500, 5000), "B": (700, 4000)}))[
        "Lift of each arm, not to be trusted"
    ]
    assert untrusted["layer"][0]["encoding"]["color"] == {"value": parts.GREY}


def test_a_tooltip_calls_the_ends_of_a_range_by_their_names():
    range_layer, dot_layer, *_ = fitting.for_a_browser(charts_of(RESULT)["Lift of each arm"])[
        "layer"
    ]
    titles = [
        {own["title"]: own["field"] for own in layer["encoding"]["tooltip"]}
        for layer in (range_layer, dot_layer)
    ]
    assert titles == [
        {"Arm": "arm", "From": "low", "To": "high"},
        {"Arm": "arm", "Lift over the control": "value"},
    ]


def test_the_funnel_and_retention():
    start = datetime(2026, 3, 2)
    exposures = pl.DataFrame({"user_id": range(400), "arm": ["A", "B"] * 200, "exposed_at": start})
    did = [
        ("view", 1, range(200)),
        ("purchase", 2, range(1, 200, 4)),
        ("purchase", 2, range(0, 200, 10)),
    ]
    did += [("view", 30, range(0, 80, 2)), ("view", 30, range(1, 160, 2)), ("view", 200, [0])]
    events = [
        {"user_id": unit, "event": name, "time": start + timedelta(hours=hours)}
        for name, hours, units in did
        for unit in units
    ]
    result = ba.analyze(
        exposures, events=pl.DataFrame(events), funnel="view,purchase", retention=[1]
    )
    assert set(plotted(ba.charts.funnel(result), "bar", "y", "color", "x")) == {
        ("view", "A", 0.5), ("view", "B", 0.5), ("purchase", "A", 0.1), ("purchase", "B", 0.25),
    }  # fmt: skip
    assert plotted(ba.charts.retention(result), "line", "x", "color", "y") == [
        (1, "A", 0.2),
        (1, "B", 0.4),
    ]


def test_a_distribution_has_the_observed_statistic_and_its_resamples():
    chart = ba.charts.distribution(ba.stats.bootstrap([1.0, 3.0] * 50, rng=0))
    assert plotted(chart, "rule", "x")[-1] == (2.0,)
    low, high, share = np.array(plotted(chart, "rect", "x", "x2", "y")).T
    spread = np.sqrt(share @ ((low + high) / 2 - 2) ** 2)
    assert (share.sum(), spread) == pytest.approx((1, 0.1), abs=0.005)


def test_what_arms_are_worth_and_who_gets_which():
    number = np.arange(4000)
    device, arm = np.where(number % 8 < 2, "desk", "phone"), np.where(number % 2, "B", "A")
    bought = ((device == "desk") == (arm == "A")) & (number // 8 % 5 > 0)
    people = pl.DataFrame({"device": device, "arm": arm, "converted": bought})
    worths = ba.charts.worths(ba.evaluate(people, "A", probability=0.5))
    assert dict(plotted(worths, "circle", "y", "x")) == pytest.approx({"A": 0.2, "B": 0.6})
    shares = dict(plotted(ba.charts.groups(ba.target(people)), "bar", "color", "x"))
    assert shares == pytest.approx({"A": 0.25, "B": 0.75}, abs=0.02)
