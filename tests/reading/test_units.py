"""From rows to units: whose row it is, when it was, and what counts."""

import io
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twins import assert_replays

import bestarm as ba


def counts(result):
    return {arm.name: (arm.total, arm.visitors) for arm in result.arms}


def table(names, rows):
    return pl.DataFrame(rows, names.split(), orient="row")


@given(
    st.lists(
        st.tuples(
            st.integers(0, 11), st.booleans(), st.sampled_from(["phone", "desk"]), st.integers(0, 9)
        ),
        max_size=25,
    ),
    st.randoms(),
)
def test_units_match_a_plain_loop_in_any_order_of_rows(later, random):
    """Each later row has its user's arm or none, any device, and an amount."""
    start = datetime(2025, 3, 1, 9)
    first = [
        (user, "AB"[user % 2], start + timedelta(hours=user), ["phone", "desk"][user // 6], 1)
        for user in range(12)
    ]
    rest = [
        (
            user,
            "AB"[user % 2] if has_arm else None,
            start + timedelta(hours=user, minutes=at + 1),
            device,
            amount,
        )
        for at, (user, has_arm, device, amount) in enumerate(later)
    ]
    rows = first + rest
    random.shuffle(rows)
    frame = table("user_id variant seen_at device revenue", rows)
    result = ba.analyze(frame, value="sum(revenue)", segment="device")
    for segment in result.segments.each:
        for arm in segment.arms:
            own = [row[0] for row in first if (row[1], row[3]) == (arm.name, segment.name)]
            assert arm.visitors == len(own)
            assert arm.mean == pytest.approx(
                sum(row[4] for row in rows if row[0] in own) / len(own)
            )


@pytest.mark.parametrize("nothing", [None, "", "(not set)"])
def test_a_row_with_no_arm_belongs_to_its_unit_or_is_left_out(nothing):
    rows = [(1, "A", 0), (2, "A", 0), (3, "B", 0), (4, "B", 0), (3, nothing, 1), (9, nothing, 1)]
    result = ba.analyze(table("user_id variant converted", rows))
    assert counts(result) == {"A": (0, 2), "B": (1, 2)}
    assert "Left out 1 row" in " ".join(result.notes) and "Counted 1 row" in " ".join(result.notes)


def test_a_group_that_is_not_set_is_no_arm_however_large(write):
    result = ba.analyze(write("variant,users,orders\nA,400,20\nB,400,30\n(not set),390,90\n"))
    assert (
        list(counts(result)) == ["A", "B"]
        and "Left out 1 row named (not set) (row 4)." in result.notes
    )


def test_an_arm_with_no_visitors_fails_the_split_until_it_is_excluded(write):
    path = write("variant,visitors,orders\nA,4000,200\nB,4000,290\nC,0,0\n")
    verdict = ba.analyze(path).verdict
    assert verdict.status == "untrusted" and "exclude='C'" in verdict.text
    assert assert_replays(path, exclude="c").verdict.winner == "B"
    assert ba.analyze(path, split="platform").verdict.winner == "B"
    assert (
        ba.analyze({"A": (200, 4000), "B": (290, 4000), "C": (0, 0)}, exclude=["C"]).verdict.winner
        == "B"
    )


def test_an_excluded_arm_takes_its_faults_with_it_but_not_those_it_shares():
    rows = [(n, "ABC"[n % 3], str(n % 2)) for n in range(60)] + [(0, "C", "1"), (2, "C", "oops")]
    result = ba.analyze(table("user_id variant converted", rows), exclude="C")
    assert [arm.visitors for arm in result.arms] == [19, 20]
    with pytest.raises(ba.InputError, match="no arm 'Cc' for exclude"):
        ba.analyze(table("user_id variant converted", rows), exclude="Cc")
    gone = ba.analyze(table("user_id variant converted", rows[:60]), exclude="D")
    assert "No row has the excluded arm D." in gone.notes


@pytest.mark.parametrize(
    ("placeholder", "arms"), [("undefined", "AB"), ("0000-0000", "B"), ("guest", "AB")]
)
def test_a_placeholder_id_is_named_and_left_out(placeholder, arms):
    rows = [(f"u{n}", "AB"[n % 2], n % 3 == 0) for n in range(300)]
    rows += [(placeholder, arms[n % len(arms)], True) for n in range(100)]
    result = ba.analyze(table("user_id variant converted", rows))
    assert counts(result) == {"A": (50, 150), "B": (50, 150)}
    assert f"Left out 100 of 400 rows: their user_id is '{placeholder}'" in " ".join(result.notes)


def test_one_arm_in_three_spellings_is_one_arm():
    rows = [(n, ["Blue"] * 8 + ["blue", "BLUE"], n % 2) for n in range(200)]
    with pytest.raises(ba.InputError, match="only one arm, Blue"):
        ba.analyze(
            table("user_id variant converted", [(n, arms[n % 10], hit) for n, arms, hit in rows])
        )


SPELLINGS = {
    "offsets": lambda at, n: at.astimezone(
        timezone(timedelta(minutes=[0, -480, 330][n % 3]))
    ).isoformat(),
    "short offsets": lambda at, n: at.astimezone(timezone(timedelta(hours=9))).strftime(
        "%Y-%m-%d %H:%M:%S+09"
    ),
    "seconds": lambda at, n: int(at.timestamp()),
    "microseconds": lambda at, n: int(at.timestamp()) * 10**6,
    "spreadsheet": lambda at, n: at.timestamp() / 86_400 + 25_569,
    "twelve hours": lambda at, n: at.strftime("%m/%d/%Y %I:%M %p"),
    "day first": lambda at, n: at.strftime("%d.%m.%Y %H:%M:%S"),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_days_and_conversions_before_the_exposure_in_any_spelling(spell):
    rng, start = np.random.default_rng(0), datetime(2025, 3, 13, tzinfo=UTC)
    seen = [start + timedelta(minutes=int(minute)) for minute in rng.integers(0, 3 * 1440, 300)]
    delays = rng.choice([0, 0, -700, -5, 5, 700], 300).tolist()
    rows = [
        (
            n,
            "AB"[n % 2],
            spell(at, n),
            spell(at + timedelta(minutes=delay), n + 1) if delay else None,
            int(delay != 0),
        )
        for n, (at, delay) in enumerate(zip(seen, delays, strict=True))
    ]
    text = table("user_id variant event_timestamp converted_at converted", rows).write_csv()
    tally = ba.analyze(io.StringIO(text)).tally
    assert tally.periods == ("2025-03-13", "2025-03-14", "2025-03-15")
    days = [(at - start).days for at in seen]
    assert tally.visitors.sum(axis=1).tolist() == np.bincount(days).tolist()
    assert tally.total.sum(axis=1).tolist() == np.bincount(days, np.array(delays) > 0).tolist()


def test_a_conversion_dated_by_its_day_counts_on_the_day_of_exposure():
    rows = [
        (n, "AB"[n % 2], "2025-03-02 15:00", day)
        for n, day in enumerate(["2025-03-01", "2025-03-02", None, None])
    ]
    result = assert_replays(table("user_id variant exposed_at purchased_at", rows))
    assert counts(result) == {"A": (0, 2), "B": (1, 2)}


def test_conversions_credited_in_part_are_added_before_any_rounding(write):
    rows = [
        f"2025-03-{day:02},{arm},20,{share}"
        for day in range(1, 29)
        for arm, share in (("A", 0.49), ("B", 0.51))
    ]
    result = assert_replays(
        write("\n".join(["day,arm,clicks,conversions", *rows])),
        visitors="clicks",
        conversions="conversions",
    )
    assert [arm.total for arm in result.arms] == pytest.approx([13.72, 14.28])
    assert result.verdict.status == "undecided"


def test_blank_totals(write):
    days = "date,arm,cost,visitors,orders\n2025-03-01,A,5,100,9\n2025-03-01,B,5,100,7\n2025-03-02,B,5,100,4\n"
    result = ba.analyze(write(days + "2025-03-02,A,5,,\n"))
    assert counts(result) == {"A": (9, 100), "B": (11, 200)}
    assert "Left out 1 row with blank figures (row 5)." in result.notes
    path = write(days + "2025-03-02,A,5,100,\n")
    with pytest.raises(ba.Question, match=r"Row 5 \(arm A\) is missing its orders"):
        ba.analyze(path)
    assert counts(assert_replays(path, blank="zero"))["A"] == (9, 200)
    assert counts(ba.analyze(path, blank="skip"))["A"] == (9, 100)


def test_a_step_ratio_from_totals_matches_the_visitors_rows():
    steps = {"A": (1000, 300, 120), "B": (1000, 380, 110)}
    totals = table("arm visitors carts orders", [(arm, *sizes) for arm, sizes in steps.items()])
    rows = [
        (arm, 1 * (n < carts), 1 * (n < orders))
        for arm, (everyone, carts, orders) in steps.items()
        for n in range(everyone)
    ]
    found, expected = (
        ba.analyze(data, value="orders/carts") for data in (totals, table("arm carts orders", rows))
    )
    assert [arm.mean for arm in found.arms] == pytest.approx([0.4, 110 / 380])
    assert found.arms[1].lift_interval == pytest.approx(expected.arms[1].lift_interval)
    with pytest.raises(ba.InputError, match="more than its orders"):
        ba.analyze(totals, value="carts/orders")


def test_a_cap_is_a_percentile_of_the_values_that_are_not_zero_on_both_sides():
    rng = np.random.default_rng(0)
    profit = rng.binomial(1, 0.05, 20_000) * rng.standard_t(2, 20_000) * 10
    refunds = np.where(np.arange(20_000) % 1999 == 0, np.arange(20_000.0), 0)
    frame = pl.DataFrame({"arm": ["A", "B"] * 10_000, "profit": profit, "refunds": refunds})
    result = ba.analyze(frame, value="profit", guardrails="refunds", cap="99%")
    capped = profit.clip(*np.quantile(profit[profit != 0], [0.01, 0.99]))
    assert result.arms[1].mean == pytest.approx(capped[1::2].mean())
    assert result.metrics[0].arms[0].mean == pytest.approx(refunds[::2].mean())
    assert "Did not cap refunds" in " ".join(result.notes)


def test_a_covariate_may_be_a_category():
    rng = np.random.default_rng(0)
    tier = rng.integers(0, 3, 2000)
    revenue = 10.0 * tier**2 + rng.normal(size=2000)
    frame = pl.DataFrame(
        {
            "arm": ["A", "B"] * 1000,
            "tier": np.array(["tin", "gold", "iron"])[tier],
            "revenue": revenue,
        }
    )
    residuals = revenue - np.array([revenue[tier == own].mean() for own in range(3)])[tier]
    result = assert_replays(frame, covariate="tier")
    assert result.arms[1].difference == pytest.approx(
        residuals[1::2].mean() - residuals[::2].mean()
    )


@pytest.mark.parametrize("sequential", [False, True])
def test_there_is_no_lift_over_a_control_with_no_conversions(sequential):
    result = ba.analyze({"A": (0, 900), "B": (30, 910)}, sequential=sequential)
    variant = result.to_dict()["arms"][1]
    assert result.verdict.winner == "B" and result.verdict.lasting_lift is None
    assert (variant["lift"], variant["lift_interval"]) == (None, [None, None])


def test_one_odd_byte_late_in_a_large_file_is_not_read_row_by_row(write, monkeypatch):
    monkeypatch.setattr("bestarm.reading.sources.files._of_text", None)
    path = write(
        ("arm,city,converted\n" + "A,Paris,0\nB,Paris,1\n" * 100_000 + "A,Genève,1\n").encode(
            "cp1252"
        )
    )
    assert counts(ba.analyze(path)) == {"A": (1, 100_001), "B": (100_000, 100_000)}


def test_a_label_that_begins_with_all_is_a_total_only_if_it_covers_the_rest(write):
    notes = "date,arm,notes,visitors,orders\n2025-03-01,A,all good,90,1\n2025-03-01,B,all good,90,9\n2025-03-02,A,,80,9\n2025-03-02,B,,80,1\n"
    assert counts(ba.analyze(write(notes))) == {"A": (10, 170), "B": (10, 170)}
    campaigns = "arm,feed,visitors,orders\nA,All Products,100,1\nA,Shoes,400,9\nB,All Products,100,2\nB,Shoes,400,8\n"
    assert counts(ba.analyze(write(campaigns))) == {"A": (10, 500), "B": (10, 500)}


@pytest.mark.parametrize("label", ["Total", "All", None])
def test_subtotals_at_the_end_of_a_long_table(label):
    rows = [(arm, f"city {n}", 30, 3) for n in range(1500) for arm in "AB"]
    rows += [(arm, label, 45_000, 4500) for arm in "AB"]
    assert counts(ba.analyze(table("variant city visitors orders", rows))) == {
        "A": (4500, 45_000),
        "B": (4500, 45_000),
    }


def test_repeated_totals_are_refused_even_without_periods(write):
    path = write("date,arm,visitors,orders\n" + "2025-03-01,A,90,1\n2025-03-01,B,90,2\n" * 2)
    with pytest.raises(ba.InputError, match="there 2 times"):
        ba.analyze(path, time="none")


@pytest.mark.parametrize("repeats", [1, 3])
def test_an_average_with_blanks_and_a_cap(repeats):
    rng = np.random.default_rng(0)
    load = rng.lognormal(5, 1, 600 * repeats)
    load[::50] = np.nan
    user = np.arange(600 * repeats) % 600
    frame = pl.DataFrame({"user_id": user, "arm": user % 2, "spent": user % 3, "load_ms": load})
    result = ba.analyze(frame, value="spent > 0", guardrails="avg(load_ms)", cap="90%")
    assert result.spec.value.startswith("spent > 0")
    capped = load.clip(None, np.nanquantile(load, 0.9))
    assert result.metrics[0].arms[0].mean == pytest.approx(np.nanmean(capped[::2]))


def test_two_segments_are_crossed(command, write):
    rows = [
        f"{arm},{os},{land},900,{90 + n}"
        for n, arm in enumerate("AB")
        for os in "xy"
        for land in ("de", "fr")
    ]
    path = write("\n".join(["arm,os,country,visitors,orders", *rows]))
    found = command("analyze", path, "--segment", "os", "--segment", "country", "--json").json
    assert [own["name"] for own in found["segments"]["each"]] == [
        "x / de",
        "x / fr",
        "y / de",
        "y / fr",
    ]


@pytest.mark.parametrize(
    "as_source", [lambda frame: frame, lambda frame: frame.write_csv().encode()]
)
def test_a_small_table_gives_the_same_figures_to_the_last_digit_every_time(as_source):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "arm": rng.choice(["A", "B"], 2000),
            "revenue": rng.uniform(5, 60, 2000).round(2),
            "views": rng.integers(0, 3, 2000),
        }
    )
    results = [ba.analyze(as_source(frame), value="revenue", metrics="views") for _ in range(10)]
    assert len({str(result.to_dict()) for result in results}) == 1
