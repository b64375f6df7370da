"""Logs, joins, filters and SQL, on tables small enough to count by eye."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import bestarm as ba

START, DAY = datetime(2026, 3, 2, 9, 30), timedelta(days=1)
USERS = pl.DataFrame({"user_id": range(1, 201), "variant": ["A", "B"] * 100, "exposed_at": START})


def purchases(users, days=1, amount=10.0):
    columns = {"event": "purchase", "timestamp": START + days * DAY, "amount": amount}
    return pl.DataFrame({"user_id": users} | columns)


EVENTS = pl.concat([purchases(range(1, 41)), purchases(range(42, 61, 2), amount=30.0)])


def counts(result):
    return [(arm.total, arm.visitors) for arm in result.arms]


def test_one_log_counts_from_the_exposure():
    seen = USERS.select("user_id", "variant", event=pl.lit("exposure"), timestamp="exposed_at")
    early = purchases(range(100, 150), days=-1)
    log = pl.concat([early, seen, EVENTS], how="diagonal")
    result = ba.analyze(log, conversions="purchase")
    assert counts(result) == [(20, 100), (30, 100)]
    assert result.events.early == 50


def test_totals_of_exposures_beside_orders():
    visits = pl.DataFrame(
        {"date": ["2026-03-02"] * 2 + ["2026-03-03"] * 2, "variant": ["A", "B"] * 2, "visits": 500}
    )
    orders = pl.DataFrame(
        {"order_id": range(70), "variant": ["A"] * 30 + ["B"] * 40, "date": "2026-03-03"}
    ).with_columns(revenue=20.0)
    result = ba.analyze(visits, events=orders, conversions="*", metrics="revenue")
    assert counts(result) == [(30, 1000), (40, 1000)]
    assert [arm.mean for arm in result.metrics[0].arms] == pytest.approx([0.6, 0.8])


def test_a_join_gives_columns_to_filter_on():
    people = pl.DataFrame({"user_id": range(1, 201), "country": ["US"] * 50 + ["DE"] * 150})
    result = ba.analyze(
        USERS, events=EVENTS, join=people, where="country = 'US'", conversions="purchase"
    )
    assert counts(result) == [(20, 25), (25, 25)]


def test_a_filter_on_what_the_arm_changes_fails_the_split():
    users = pl.DataFrame(
        {"user_id": range(4000), "variant": ["A", "B"] * 2000, "exposed_at": START}
    )
    events = pl.concat([purchases(range(0, 600, 2)), purchases(range(1, 1200, 2), amount=12.0)])
    result = ba.analyze(users, events=events, where="count(purchase) > 0", value="amount")
    assert result.verdict.status == "untrusted"


def test_a_covariate_from_before_the_exposure_is_that_of_a_tidy_table():
    rng = np.random.default_rng(0)
    before = rng.gamma(4, 5, 200)
    after = before + rng.gamma(2, 2, 200)
    events = pl.concat([purchases(range(1, 201), -3, before), purchases(range(1, 201), 1, after)])
    linked = ba.analyze(USERS, events=events, value="amount", covariate="amount")
    tidy = USERS.drop("exposed_at").with_columns(amount=after, before=before)
    expected = ba.analyze(tidy, value="amount", covariate="before")
    assert linked.verdict.lift_interval == pytest.approx(expected.verdict.lift_interval)


@pytest.mark.parametrize(
    ("metric", "means"),
    [
        ("amount >= 30", [0, 0.1]),
        ("least(sum(amount), 20)", [2, 4]),
        ("sum(case when amount > 10 then amount - 5 else 0 end)", [0, 2.5]),
    ],
)
def test_metrics_in_sql(metric, means):
    result = ba.analyze(USERS, events=EVENTS, conversions="purchase", metrics=metric)
    assert [arm.mean for arm in result.metrics[0].arms] == pytest.approx(means)


@pytest.mark.parametrize("as_saved", [pl.String, pl.Float64, pl.Int32])
def test_ids_match_whatever_their_type(as_saved):
    events = EVENTS.with_columns(pl.col("user_id").cast(as_saved))
    assert counts(ba.analyze(USERS, events=events, conversions="purchase")) == [
        (20, 100),
        (30, 100),
    ]


@pytest.mark.parametrize(("step", "first"), [(1, 0), (3, -300), (10**9, 0), (1, 2**63 - 202)])
def test_whole_ids_match_however_far_apart(step, first):
    strangers = purchases([0, 201]).vstack(purchases([1]).with_columns(user_id=pl.lit(None, int)))
    moved = pl.col("user_id") * step + first
    events = EVENTS.vstack(strangers).with_columns(moved)
    result = ba.analyze(USERS.with_columns(moved), events=events, conversions="purchase")
    assert counts(result) == [(20, 100), (30, 100)]
    assert result.events.unknown == 3


def test_the_column_of_events_is_no_outcome():
    result = ba.analyze(
        USERS,
        events=EVENTS.vstack(purchases(range(1, 201)).with_columns(event=pl.lit("view"))),
        conversions="event",
    )
    assert counts(result) == [(20, 100), (30, 100)]


def test_the_charts_plot_each_arms_own_shares():
    views = purchases(range(1, 151), days=0).with_columns(event=pl.lit("view"))
    events = pl.concat([views, EVENTS, purchases([200], days=3)])
    result = ba.analyze(USERS, events=events, funnel="view,purchase", retention=[0, 1])

    def plotted(chart, *fields):
        spec = chart.to_dict()
        data = spec["layer"][0].get("data") or spec["data"]
        rows = data.get("values") or spec["datasets"][data["name"]]
        return [tuple(row[field] for field in fields) for row in rows]

    assert plotted(ba.charts.funnel(result), "step", "arm", "share") == [
        ("view", "A", 0.75), ("view", "B", 0.75), ("purchase", "A", 0.2), ("purchase", "B", 0.3),
    ]  # fmt: skip
    assert plotted(ba.charts.retention(result), "day", "arm", "share") == [
        (0, "A", 0.75), (0, "B", 0.75), (1, "A", 0.2), (1, "B", 0.3),
    ]  # fmt: skip


def test_each_of_several_tests_has_its_own_exposure():
    later = USERS.with_columns(exposed_at=START + 2 * DAY, experiment=pl.lit("later"))
    users = pl.concat([USERS.with_columns(experiment=pl.lit("first")), later])
    events = pl.concat([EVENTS, purchases(range(101, 107), days=3)])
    results = ba.analyze_each(users, events=events, by="experiment", conversions="purchase")
    assert counts(results["first"]) == [(23, 100), (33, 100)]
    assert counts(results["later"]) == [(3, 100), (3, 100)]


@pytest.mark.parametrize(
    ("events", "options", "says"),
    [
        (EVENTS.with_columns(user_id=pl.format("u{}", "user_id")), {}, "write the IDs alike"),
        (EVENTS.with_columns(timestamp=START.replace(tzinfo=UTC)), {}, "have a zone"),
        (EVENTS, {"conversions": "purchse"}, "purchase"),
        (EVENTS, {"where": "amount > (3"}, "SQL"),
        (EVENTS, {"where": "1 = 1; DROP TABLE users"}, "expression"),
        (EVENTS, {"where": "user_id in (select 1)"}, "expression|query"),
        (EVENTS, {"window": "30d"}, "No .* window has closed"),
    ],
)
def test_bad_input_names_its_cause(events, options, says):
    with pytest.raises(ba.InputError, match=says):
        ba.analyze(USERS, events=events, **{"conversions": "purchase"} | options)


def test_a_saved_spec_gives_the_same_answer(command, write, tmp_path):
    files = [write(USERS.write_csv(), "users.csv"), "--events", write(EVENTS.write_csv(), "e.csv")]
    spec = tmp_path / "spec.toml"
    first = command("analyze", *files, "--conversions", "amount > 5", "--save-spec", spec)
    again = command("analyze", *files, "--spec", spec)
    assert first.status == again.status == 0
    assert first.out.split("\n\n")[1] == again.out.split("\n\n")[1]


def test_a_plan_starts_from_events(command, write):
    files = [write(USERS.write_csv(), "users.csv"), "--events", write(EVENTS.write_csv(), "e.csv")]
    planned = command("plan", "--from", *files, "--conversions", "purchase", "--lift", "10%")
    assert "20%" in planned.out


def lognormal(rng, units):
    return rng.lognormal(5, 0.6, len(units))


def alike_within_a_unit(rng, units):
    return rng.lognormal(5 + 0.48 * rng.normal(size=units.max() + 1)[units], 0.36)


def whole_milliseconds(rng, units):
    return lognormal(rng, units).round()


def mostly_zero(rng, units):
    return lognormal(rng, units) * (rng.random(len(units)) < 0.25)


@pytest.mark.parametrize(
    ("draw", "rows_a_unit"),
    [(lognormal, 1), (alike_within_a_unit, 5), (whole_milliseconds, 1), (mostly_zero, 1)],
)
def test_a_quantiles_range_covers(draw, rows_a_unit):
    """Each of 800 tests has two equal arms, so its range should hold zero."""
    rng, tests, size = np.random.default_rng(1), 800, 1600
    units = np.arange(tests * size).repeat(rows_a_unit)
    frame = pl.DataFrame(
        {"test": units // size, "user_id": units, "arm": units % 2, "load_ms": draw(rng, units)}
    )
    results = ba.analyze_each(
        frame, by="test", arm="arm", unit="user_id", value="p90(load_ms):lower"
    )
    ranges = [result.arms[1].difference_interval for result in results.values()]
    assert 0.93 <= np.mean([low <= 0 <= high for low, high in ranges]) <= 0.97


def test_a_quantile_among_ties_says_that_it_cannot_move():
    frame = pl.DataFrame({"variant": ["A", "B"] * 500, "spent": [0, 0, 0, 0, 5] * 200})
    assert "quantile cannot move" in ba.analyze(frame, value="median(spent)").verdict.text


def test_a_row_of_totals_under_the_events_is_of_no_unit(write):
    events = write(EVENTS.write_csv() + "Total,,,700\n")
    result = ba.analyze(USERS, events=events, value="amount")
    assert (counts(result), result.events.unknown) == ([(200, 100), (500, 100)], 1)


def test_a_lower_quantile_of_load_time_wins():
    rng = np.random.default_rng(2)
    loads = np.concatenate([rng.lognormal(5, 0.5, 3000), rng.lognormal(4.7, 0.5, 3000)])
    frame = pl.DataFrame({"variant": ["A"] * 3000 + ["B"] * 3000, "load_ms": loads})
    result = ba.analyze(frame, value="p95(load_ms)")
    assert result.verdict.winner == "B"
    assert result.arms[0].mean == pytest.approx(np.quantile(loads[:3000], 0.95))


def test_a_filter_on_events_that_drops_those_with_none_is_untrusted():
    events = purchases(range(1, 81), amount=np.arange(80.0))
    verdict = ba.analyze(USERS, events=events, value="amount", where="amount < 500").verdict
    assert verdict.status == "untrusted" and "all 120 users who had none" in verdict.text
    everyone = purchases(range(1, 201), amount=np.arange(200.0))
    assert (
        ba.analyze(USERS, events=everyone, value="amount", where="amount < 99").verdict.status
        == "undecided"
    )


def over_forty_days():
    users = pl.DataFrame({"user_id": range(800), "variant": ["A", "B"] * 400})
    users = users.with_columns(exposed_at=START + pl.duration(days=pl.col("user_id") // 20))
    soon = pl.col("exposed_at") + pl.duration(minutes=5)
    bought = users.filter(pl.col("user_id") % 4 < 2).select(
        "user_id", event=pl.lit("purchase"), timestamp=soon
    )
    return users, bought


@pytest.mark.parametrize(("window", "each"), [(None, 200), ("2d", 180)])
def test_events_that_stop_early_end_the_data(window, each):
    users, bought = over_forty_days()
    result = ba.analyze(users, events=bought.head(200), window=window)
    assert counts(result) == [(each / 2, each)] * 2


def test_an_event_from_the_future_closes_no_window():
    users, bought = over_forty_days()
    stray = bought.head(1).with_columns(timestamp=datetime(2132, 1, 1))
    assert ba.analyze(users, events=bought.vstack(stray), window="2d").events.too_new == 40


def test_clocks_that_seem_to_differ_are_asked_about():
    users, bought = over_forty_days()
    with pytest.raises(ba.Question, match="clocks seem to differ"):
        ba.analyze(users, events=bought.with_columns(pl.col("timestamp") - pl.duration(hours=4)))


def test_a_filter_picks_one_of_several_tests():
    other = USERS.with_columns(variant=pl.lit("A"), experiment=pl.lit("other"))
    users = pl.concat([other, USERS.with_columns(experiment=pl.lit("ours"))])
    result = ba.analyze(users, events=EVENTS, where="experiment = 'ours'")
    assert counts(result) == [(20, 100), (30, 100)]


def test_events_find_their_units_through_their_sessions():
    sessions = pl.DataFrame({"session_id": range(1, 201), "user_id": range(200, 0, -1)})
    events = EVENTS.rename({"user_id": "session_id"})
    assert counts(ba.analyze(USERS, events=events, join=sessions)) == [(30, 100), (20, 100)]
    with pytest.raises(ba.InputError, match="not the same ID"):
        ba.analyze(USERS, events=events, event_unit="session_id")


@pytest.mark.parametrize("metrics", [None, "amount"])
def test_a_column_of_the_units_may_be_the_outcome(metrics):
    users = USERS.with_columns(signed_up=pl.col("user_id") <= 7)
    assert counts(ba.analyze(users, events=EVENTS, conversions="signed_up", metrics=metrics)) == [
        (4, 100),
        (3, 100),
    ]


def test_in_a_log_a_units_own_value_counts_once():
    seen = USERS.with_columns(action=pl.lit("view"), duration=pl.col("user_id") * 1.5)
    log = seen.vstack(seen.head(20).with_columns(action=pl.lit("enroll")))
    (metric,) = ba.analyze(log, conversions="enroll", metrics="duration").metrics
    assert [arm.mean for arm in metric.arms] == pytest.approx([150, 151.5])


def test_retention_that_decides_shows_those_old_enough():
    users, bought = over_forty_days()
    returns = bought.with_columns(pl.col("timestamp") + pl.duration(days=3)).head(370)
    row = next(
        line
        for line in str(ba.analyze(users, events=returns, retention=[3])).splitlines()
        if line[:2] == "A "
    )
    assert row.split()[1:4] == ["180", "360", "50.00%"]


def test_a_misspelt_label_or_event_gets_the_nearest():
    with pytest.raises(ba.InputError, match="Did you mean success"):
        ba.analyze(
            USERS,
            events=EVENTS.with_columns(state=pl.lit("success")),
            conversions="state = 'sucess'",
        )
    log = USERS.with_columns(
        action=pl.when(pl.col("user_id") < 9).then(pl.lit("click")).otherwise(pl.lit("view"))
    )
    with pytest.raises(ba.InputError, match="Did you mean click"):
        ba.analyze(log, conversions="clik")
