"""A guess needs evidence. Without it there is a question, if the answer could matter."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from twins import assert_replays

import bestarm as ba

SHOP = Path(__file__).parents[2] / "examples/data/shop.csv"


def question(data, **keywords):
    with pytest.raises(ba.Question) as asked:
        ba.analyze(data, **keywords)
    return [choice[:2] for choice in asked.value.choices]


def counts(result):
    return {arm.name: (arm.total, arm.visitors) for arm in result.arms}


def users(n=600, **columns):
    rng = np.random.default_rng(0)
    drawn = {name: rng.choice(cells, n) for name, cells in columns.items()}
    return pl.DataFrame({"user_id": np.arange(n) + 100} | drawn)


def test_the_last_column_left_is_not_the_arm():
    assert question(pl.read_csv(SHOP).drop("variant"), value="orders") == [("arm", "device")]
    assert question(users(plan=["free", "pro"], converted=[0, 1])) == [("arm", "plan")]


@pytest.mark.parametrize(
    ("columns", "arm"),
    [
        ({"tier": ["gold", "tin"], "exp": ["Control", "Shiny"]}, "exp"),
        ({"tier": ["gold", "tin"], "list": ["No mail", "Long mail", "Short mail"]}, "list"),
        ({"tier": ["gold", "tin"], "Variante": ["rot", "blau"]}, "Variante"),
        ({"size": ["S", "M", "L", "L"], "promotion": [1, 2, 3]}, "promotion"),
        ({"group": ["control", "treatment"], "version": ["1.2", "1.3"]}, "group"),
        ({"country": ["DE", "FR"], "x": ["A", "B"]}, "x"),
    ],
)
def test_the_arm_is_known_by_its_name_or_its_labels(columns, arm):
    assert assert_replays(users(**columns, converted=[0, 1])).spec.arm == arm


def test_two_randomized_columns_are_asked_about_and_can_be_crossed(write):
    path = write(
        "subject,emoji,sent,opens\nshort,with,900,50\nshort,plain,900,60\nlong,with,900,70\nlong,plain,900,80\n"
    )
    assert question(path) == [("arm", "subject"), ("arm", "emoji"), ("arm", ("subject", "emoji"))]
    found = counts(assert_replays(path, arm="subject,emoji"))
    assert found == {
        "short / with": (50, 900),
        "short / plain": (60, 900),
        "long / with": (70, 900),
        "long / plain": (80, 900),
    }


@pytest.mark.parametrize(
    ("arms", "control"),
    [
        (["Mail", "No mail"], "No mail"),
        (["test", "blue"], "blue"),
        (["drug", "Placebo"], "Placebo"),
        (["red", "blue"], "red"),
    ],
)
def test_the_control(arms, control):
    result = ba.analyze(dict.fromkeys(arms, (10, 100)))
    assert result.control == control
    assert [own.has_evidence for own in result.assumed if own.about == "control"] == [
        control != "red"
    ]


def test_a_loosely_named_number_is_not_the_outcome():
    frame = users(variant=["A", "B"], time_since_start=[1.5, 2.5], x1=[0.1, 0.7])
    assert question(frame) == [("value", "time_since_start"), ("value", "x1")]
    assert ba.analyze(frame.drop("time_since_start")).metric == "x1"


def test_a_donors_own_count_does_not_make_the_rows_totals():
    frame = users(group=["control", "treatment"], freq=[1, 2, 9], gave=[0, 0, 1]).drop("user_id")
    assert sum(arm.visitors for arm in ba.analyze(frame, conversions="gave").arms) == 600


@pytest.mark.parametrize(
    "name", ["churned", "latency_ms", "bounces", "Error count", "not_converted", "cost_per_order"]
)
def test_less_of_a_harm_is_better(name):
    frame = pl.DataFrame({"variant": ["A", "B"] * 100, name: np.tile([1.0, 3, 2, 4], 50)})
    result = assert_replays(frame, value=name)
    assert result.verdict.winner == "A" and f"For {name}, lower is better" in str(result)
    assert ba.analyze(frame, value=name, higher_is_better=True).verdict.winner == "B"
    assert ba.analyze(frame, value=name, lower_is_better=False).verdict.winner == "B"
    assert ba.analyze(frame, metrics=[f"{name}:higher"]).verdict.winner == "B"


def test_a_neutral_name_is_taken_as_higher_and_the_verdict_says_so():
    frame = pl.DataFrame({"variant": ["A", "B"] * 100, "depth": np.tile([1.0, 3, 2, 4], 50)})
    assert "takes higher depth as better" in ba.analyze(frame).verdict.text
    assert "takes higher" not in ba.analyze(frame.rename({"depth": "revenue"})).verdict.text


@pytest.mark.parametrize("name", ["outcome", "events", "result"])
def test_a_bare_outcome_against_a_placebo_has_no_direction(name):
    ill = [1] * 60 + [0] * 240 + [1] * 25 + [0] * 275
    trial = {"arm": ["0_placebo"] * 300 + ["1_drug"] * 300, name: ill}
    assert question(trial) == [("conversions", f"{name}:higher"), ("conversions", f"{name}:lower")]
    assert ba.analyze(trial, conversions=f"{name}:lower").verdict.winner == "1_drug"
    shop = {**trial, "arm": ["control"] * 300 + ["test"] * 300}
    assert ba.analyze(shop).verdict.winner == "control"


def test_a_name_that_leans_both_ways_is_asked_about_only_if_there_is_a_winner():
    apart = pl.DataFrame({"variant": ["A", "B"] * 100, "errors_fixed": np.tile([1.0, 3, 2, 4], 50)})
    assert question(apart) == [("value", "errors_fixed:higher"), ("value", "errors_fixed:lower")]
    alike = apart.with_columns(errors_fixed=np.tile([1.0, 1, 2, 2], 50))
    assert ba.analyze(alike).verdict.status == "undecided"


def sessions(name, visits=(2, 4), levels=(100, 80)):
    """Users of B come back more often, and each of their rows is lower."""
    rng = np.random.default_rng(0)
    rows = [
        (user, "AB"[user % 2], rng.normal(levels[user % 2], 5))
        for user in range(200)
        for _ in range(visits[user % 2])
    ]
    return pl.DataFrame(rows, ["user_id", "variant", name], orient="row")


@pytest.mark.parametrize(
    ("name", "per"), [("load_time_ms", "rows"), ("rating", "rows"), ("revenue", "users")]
)
def test_rows_are_averaged_or_summed_by_what_they_hold(name, per):
    frame = sessions(name)
    own = frame.filter(variant="B")[name]
    arm = assert_replays(frame).arms[1]
    assert (arm.total, arm.visitors) == (pytest.approx(own.sum()), 100)
    assert arm.mean == pytest.approx(own.sum() / {"rows": 400, "users": 100}[per])


def test_an_average_has_the_interval_of_its_ratio():
    frame = sessions("rating", levels=(1e6, 1e6 + 1)).sample(fraction=0.8, seed=0)
    ratio = ba.analyze(frame.with_columns(pl.col("rating") - 1e6, n=1), value="rating/n")
    assert ba.analyze(frame).arms[1].difference_interval == pytest.approx(
        ratio.arms[1].difference_interval
    )


def test_sum_or_average_is_asked_only_if_the_verdict_turns_on_it():
    assert question(sessions("depth")) == [("value", "sum(depth)"), ("value", "avg(depth)")]
    result = ba.analyze(sessions("depth", visits=(3, 3)))
    assert result.verdict.winner == "A"
    assert "For depth, a user's rows are added up." in [own.text for own in result.assumed]


def test_an_orders_total_on_each_of_its_lines_counts_once():
    orders = [
        (1, "A", "a", 30.0, 3),
        (1, "A", "b", 30.0, 2),
        (2, "A", None, 0.0, 1),
        (3, "B", "c", 12.0, 4),
        (4, "B", "d", 7.0, 2),
        (5, "B", None, 0.0, 1),
    ]
    rows = [(*order, line + 1) for *order, lines in orders for line in range(lines)]
    frame = pl.DataFrame(rows, ["user_id", "arm", "order_id", "total", "quantity"], orient="row")
    result = assert_replays(frame, value="total", metrics="quantity")
    assert counts(result) == {"A": (pytest.approx(60), 2), "B": (pytest.approx(19), 3)}
    assert result.metrics[0].arms[0].mean == (6 + 3 + 1) / 2


def test_a_users_own_value_on_each_of_their_rows_is_asked_about():
    frame = sessions("revenue").with_columns(pl.col("revenue").first().over("user_id"))
    assert question(frame) == [("value", "max(revenue)"), ("value", "sum(revenue)")]


@pytest.mark.parametrize(
    "columns",
    [
        {"order_id": range(7, 607), "revenue": [5.0, 9.5]},
        {"order_value": [5.0, 9.5]},
        {"converted": [1]},
        {"purchase_date": ["2025-03-01", "2025-03-02"], "amount": [0.0, 9.5]},
        {"Order number": range(7, 607)},
    ],
)
def test_a_file_of_buyers_asks_for_everyone(columns):
    frame = users(variant=["A", "B"], **columns)
    assert question(frame) == [("exposed", "A=10000,B=10000"), ("exposed", "all")]


def test_exposed_gives_the_result_of_the_whole_file():
    everyone = users(variant=["A", "B"], revenue=[0, 0, 0, 5.5, 20], refunds=[0, 0, 2.5])
    everyone = everyone.with_columns(pl.col("refunds") * (pl.col("revenue") > 0))
    exposed = dict(everyone["variant"].value_counts().iter_rows())
    buyers = everyone.filter(pl.col("revenue") > 0)
    keywords = {"value": "revenue", "guardrails": "refunds", "cap": "90%"}
    whole, found = ba.analyze(everyone, **keywords), ba.analyze(buyers, exposed=exposed, **keywords)
    assert found.arms[1].lift_interval == pytest.approx(whole.arms[1].lift_interval)
    assert found.metrics[0].arms[1].pvalue == pytest.approx(whole.metrics[0].arms[1].pvalue)
    listed = ba.analyze(buyers.select("user_id", "variant"), exposed=exposed | {"C": 300})
    assert counts(listed) == {
        arm: (len(buyers.filter(variant=arm)), n) for arm, n in (exposed | {"C": 300}).items()
    }
    for wrong, cause in (
        ({"A": 9000}, "no count for B"),
        ({"A": 5, "B": 9000}, "more than the 5"),
        ("lots", "Give each arm"),
    ):
        with pytest.raises(ba.InputError, match=cause):
            ba.analyze(buyers, exposed=wrong, **keywords)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("converted_at", ["2025-03-01 10:00", None]),
        ("order_id", ["#1001", ""]),
        ("order_id", [1001, None]),
        ("spent", [12.5, 0]),
        ("spent", ["$3.00", ""]),
    ],
)
def test_converted_may_be_a_date_an_order_or_an_amount(name, cells):
    frame = pl.DataFrame(
        {"variant": ["A"] * 4 + ["B"] * 4, name: [cells[at] for at in (0, 1, 1, 1, 0, 0, 0, 1)]}
    )
    assert counts(assert_replays(frame, conversions=name)) == {"A": (1, 4), "B": (3, 4)}


def test_each_file_is_an_arm_if_no_column_is(write, command):
    rows = "Date,Visitors,Orders\n2025-03-01,900,{}\n2025-03-02,800,30\n"
    paths = [write(rows.format(20), "blue.csv"), write(rows.format(45).lower(), "green.csv")]
    assert counts(assert_replays(paths)) == {"blue": (50, 1700), "green": (75, 1700)}
    for names in (["part-0.csv", "part-1.csv"], ["january.csv", "february.csv"]):
        assert question([write(rows.format(20 + at), name) for at, name in enumerate(names)]) == [
            ("arm", "file")
        ]
    paths[1].write_text(rows.format("lots"))
    assert "Row 2 of green" in command("analyze", *paths).err


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


def test_sheets_are_arms_despite_working_beside_them_and_a_scratch_sheet(tmp_path):
    header = ["Date", "Visitors", "Clicks"]
    path = workbook(
        tmp_path / "a.xlsx",
        Scratch=[["Metric", "Old", "New"], ["Visitors", 50, 50], ["Clicks", 1, 40]],
        Control=[
            header,
            ["2025-03-01", 900, 20, None, "SE", 0.01],
            ["2025-03-02", 800, 30],
            ["Total", 1700, 50],
            *[[None] * 4 + ["z", 1.5, 2, 3]] * 5,
        ],
        Experiment=[header, ["2025-03-01", 900, 25], ["2025-03-02", 800, 35]],
    )
    assert counts(assert_replays(path)) == {"Control": (50, 1700), "Experiment": (60, 1700)}


def test_a_sheet_is_not_chosen_because_the_other_raises_a_question(tmp_path):
    path = workbook(
        tmp_path / "a.xlsx",
        Data=[["arm", "users", "clicks", "orders"], ["A", 900, 50, 5], ["B", 900, 60, 9]],
        Draft=[["arm", "users", "clicks"], ["A", 9, 1], ["B", 9, 8]],
    )
    assert question(path) == [("sheet", "Data"), ("sheet", "Draft")]


@pytest.mark.parametrize(
    ("shown_as", "converted"), [("0.0%", 5200), ("0.000", 52), ('0.000"%"', 52)]
)
def test_a_cell_that_shows_a_percentage_holds_a_fraction(tmp_path, shown_as, converted):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["variant", "visitors", "Rate (%)"])
        for row, (arm, rate) in enumerate([("A", 0.052), ("B", 0.061)], 1):
            sheet.write_row(row, 0, [arm, 100_000])
            sheet.write(row, 2, rate, book.add_format({"num_format": shown_as}))
    assert assert_replays(tmp_path / "a.xlsx").arms[0].total == converted


def test_summaries_side_by_side_lead_by_questions_to_each_test():
    rows = [
        (test, 1, day / 2, 1000 * day, 1000 * day, 0.5, 0.5 + lift, 0.25, 0.25)
        for test, lift in (("e1", 0.1), ("e2", 0.0))
        for day in range(1, 5)
    ]
    names = "experiment_id variant_id time_since_start count_c count_t mean_c mean_t variance_c variance_t"
    frame = pl.DataFrame(rows, names.split(), orient="row")
    assert question(frame)[0] == ("by", "experiment_id")
    with pytest.raises(ba.Question, match="running totals"):
        ba.analyze_each(frame, "experiment_id")
    results = ba.analyze_each(frame, "experiment_id", cumulative=True)
    assert (results["e1"].control, results["e1"].verdict.winner, results["e2"].verdict.winner) == (
        "c",
        "t",
        None,
    )
    assert results["e1"].arms[1].visitors == 4000


@pytest.mark.parametrize(
    ("header", "row", "noun"),
    [
        ("store_id,week,promotion,sales", "{unit},{week},{arm},{value}", "stores"),
        ("date,variant,revenue", "2025-01-{day:02},{arm},{value}", "days"),
        ("customerID,variant,revenue", "{unit},{arm},{value}", "customers"),
    ],
)
def test_the_sentences_use_the_units_own_noun(write, header, row, noun):
    rows = [
        row.format(
            unit=n // 2,
            week=n % 2,
            day=n // 4 * 2 + n % 2 + 1,
            arm="AB"[n // 2 % 2],
            value=n * 37 % 11,
        )
        for n in range(56)
    ]
    text = str(ba.analyze(write("\n".join([header, *rows])), value=header.rpartition(",")[2]))
    assert noun.capitalize() in text and "visitor" not in text.lower()


@pytest.mark.parametrize(
    ("name", "winner"),
    [
        ("free_trial_signup", "B"), ("recovered", "B"), ("revenue_without_tax", "B"), ("no_orders", "B"),
        ("delivery_time", "A"), ("time_to_purchase", "A"), ("app_crashes", "A"), ("latency_p95", "A"),
        ("load_more_clicks", None), ("cost_savings", None), ("crash_free_sessions", None),
    ],
)  # fmt: skip
def test_one_word_does_not_turn_a_good_outcome_into_a_harm(name, winner):
    frame = pl.DataFrame({"variant": ["A", "B"] * 100, name: np.tile([0.0, 3, 2, 4], 50)})
    if winner:
        assert ba.analyze(frame).verdict.winner == winner
    else:
        assert question(frame) == [("value", f"{name}:higher"), ("value", f"{name}:lower")]


def order_lines(users=3000):
    """Each third user has one order, on more lines in A than in B. Its total is on every line."""
    rows = [(user, "AB"[user % 2], None, 0.0, 0) for user in range(users) if user % 3]
    for user in range(0, users, 3):
        rows += [(user, "AB"[user % 2], f"o{user}", 10.0 + user // 6 % 50, 1)] * (3 - user % 2)
    names = ["user_id", "variant", "order_id", "revenue", "orders"]
    return pl.DataFrame(rows, names, orient="row", infer_schema_length=None)


@pytest.mark.parametrize("descending", [False, True])
def test_the_order_of_a_long_files_rows_changes_nothing(descending):
    frame = order_lines(12_000).sort("revenue", descending=descending)
    assert [arm.mean for arm in ba.analyze(frame, value="revenue").arms] == pytest.approx(
        [11.5, 11.5]
    )
    assert [arm.mean for arm in ba.analyze(frame, value="revenue/orders").arms] == pytest.approx(
        [34.5, 34.5]
    )


def test_a_users_own_value_is_noticed_in_a_file_sorted_by_date():
    rows = [
        (user, "AB"[user % 2], day, 20.0 + user % 37)
        for day in range(3)
        for user in range(3000)
        if day < 2 + user % 2
    ]
    frame = pl.DataFrame(rows, ["user_id", "variant", "day", "lifetime_revenue"], orient="row")
    assert question(frame) == [
        ("value", "max(lifetime_revenue)"),
        ("value", "sum(lifetime_revenue)"),
    ]


@pytest.mark.parametrize("descending", [False, True])
def test_a_long_file_sorted_by_its_outcome(descending):
    rows = [
        (user, "AB"[user % 2], "2025-03-02 12:00", f"2025-03-0{1 + user // 4 % 2 * 2} 12:00", "yes")
        if user % 4 < 2
        else (user, "AB"[user % 2], "2025-03-02 12:00", None, None)
        for user in range(8000)
    ]
    frame = pl.DataFrame(
        rows, ["user_id", "variant", "exposed_at", "converted_at", "converted"], orient="row"
    )
    frame = frame.sort("converted", nulls_last=descending)
    assert counts(ba.analyze(frame)) == {"A": (1000, 4000), "B": (1000, 4000)}


def test_a_few_blank_rows_can_be_many_users():
    rows = [(user, "AB"[user % 2], 5.0 + line) for user in range(80) for line in range(8)]
    rows += [(user, "AB"[user % 2], None) for user in range(80, 100)]
    frame = pl.DataFrame(rows, ["user_id", "variant", "revenue"], orient="row")
    assert question(frame) == [("blank", "zero"), ("blank", "skip")]


@pytest.mark.parametrize("name", ["revenue", "order_id"])
def test_a_stray_blank_does_not_make_orders_visitors(name):
    frame = users(variant=["A", "B"], order_id=range(7, 9000), revenue=[5.0, 9.5])
    assert question(frame.with_columns(frame[name].scatter(9, None)))[1] == ("exposed", "all")


@pytest.mark.parametrize(
    ("columns", "option"),
    [
        ({"variant": ["A", "B"], "price": [9.0, 12.5], "paid": [0, 1]}, "conversions"),
        ({"variant": ["A", "B"], "logged_in": [0, 1], "add_to_cart": [0, 1]}, "conversions"),
        (
            {"variant": ["A", "B"], "spent": [1.5, 2.5]} | {f"x{n}": [0.5, 2.5] for n in range(9)},
            "value",
        ),
        ({"layout": ["grid", "list"], "version": ["1.2", "1.3"], "converted": [0, 1]}, "arm"),
    ],
)
def test_a_loose_name_does_not_decide_among_rivals(columns, option):
    assert option in dict(question(users(**columns)))


def test_files_are_not_the_arms_if_a_column_could_be(write):
    text = users(algorithm=["knn", "svd"], converted=[0, 1]).drop("user_id").write_csv()
    assert question([write(text, "north.csv"), write(text, "south.csv")]) == [
        ("arm", "algorithm"),
        ("arm", "file"),
    ]


def test_an_id_that_only_some_have_yields_to_one_that_all_have():
    frame = users(variant=["A"], converted=[0, 1]).select(
        anonymous_id="user_id",
        user_id=pl.when(pl.col("converted") == 1).then(pl.col("user_id") + 9000),
        variant=pl.col("user_id") % 2,
        converted="converted",
    )
    assert sum(arm.visitors for arm in ba.analyze(pl.concat([frame, frame])).arms) == 600


def test_a_column_of_labels_asks_which_is_the_conversion():
    rows = [(user, "AB"[user % 2], "view") for user in range(40)] + [
        (1, "B", "Hover"),
        (3, "B", "Hover"),
    ]
    frame = pl.DataFrame(rows, ["user_id", "group", "action"], orient="row")
    choices = [("conversions", "action = 'Hover'"), ("conversions", "action = 'view'")]
    assert question(frame) == question(frame, conversions="action") == choices
    two_of_b = {"A": (0, 20), "B": (2, 20)}
    assert counts(assert_replays(frame, conversions="action = hover")) == two_of_b

    named_as_a_conversion = frame.with_columns(pl.col("action").replace("Hover", "Click"))
    assert counts(assert_replays(named_as_a_conversion)) == two_of_b


def test_a_days_revenue_is_compared_per_session():
    rows = [
        (f"2025-03-{day:02}", arm, sessions + day, (sessions + day) * each + day % 3)
        for day in range(1, 16)
        for arm, sessions, each in (("A", 900, 1.0), ("B", 100, 1.3))
    ]
    frame = pl.DataFrame(rows, ["date", "variant", "sessions", "revenue"], orient="row")
    assert question(frame, value="revenue")[0] == ("value", "revenue/sessions")
    result = assert_replays(frame, value="revenue/sessions")
    assert (result.verdict.winner, result.tally.noun) == ("B", "day")


def test_a_rate_is_a_share_of_the_count_that_gives_it(write):
    path = write(
        "ad,impressions,cliques,compras,CVR (%)\nA,12000,350,18,5.14\nB,12500,420,25,5.95\n"
    )
    assert counts(assert_replays(path, conversions="CVR (%)")) == {"A": (18, 350), "B": (25, 420)}


@pytest.mark.parametrize(
    ("text", "keywords"),
    [
        ("Métrique,Groupe A,Groupe B\nNombre de views,9000,8000\nNombre de paniers,90,70\n", {}),
        ("what,red,blue\nlooked,9000,8000\ntook,90,70\n", {"shape": "transposed"}),
        (
            "A (Visitors),A (Orders),A (Basket size),B (Visitors),B (Orders),B (Basket size)\n9000,90,1.5,8000,70,2.5\n",
            {"conversions": "orders"},
        ),
    ],
)
def test_arms_across_the_columns_beside_unknown_measures(write, text, keywords):
    assert list(counts(assert_replays(write(text), **keywords)).values()) == [
        (90, 9000),
        (70, 8000),
    ]


def test_a_time_for_every_row_does_not_make_a_column_the_key():
    frame = users(position=[1, 2, 3], weight=[0.5, 0.7], click=[0, 1]).drop("user_id")
    seen = [f"2025-03-01 {n // 60:02}:{n % 60:02}" for n in range(600)]
    assert ("arm", "position") in question(frame.with_columns(timestamp=pl.Series(seen)))


def test_a_file_for_each_test_is_not_a_file_for_each_arm(write):
    def export(partner, offers):
        rows = [f"{partner},Offer {offer},1000,{100 + offer}" for offer in range(1, offers + 1)]
        return write("\n".join(["partner,who got,visitors,conversions", *rows]), f"{partner}.csv")

    results = ba.analyze_each([export("north", 3), export("south", 2)], by="partner")
    assert [len(result.arms) for result in results.values()] == [3, 2]


def test_spend_for_each_of_something_may_be_a_cost():
    rows = [
        (arm, clicks * (cost + day % 3 / 10), clicks, clicks * cost * (3 + day % 2))
        for arm, cost in (("control", 1), ("test", 2))
        for day, clicks in enumerate(range(100, 130))
    ]
    frame = pl.DataFrame(rows, ["variant", "spend", "clicks", "revenue"], orient="row")
    assert question(frame, value="spend/clicks") == [
        ("value", "spend/clicks:higher"),
        ("value", "spend/clicks:lower"),
    ]
    verdict = ba.analyze(frame, value="revenue/clicks", guardrails="spend/clicks").verdict
    assert (verdict.winner, verdict.recommended) == ("test", None)
