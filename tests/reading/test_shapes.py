"""The same experiment, saved in many ways, reads the same."""

import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from twins import assert_replays

import bestarm as ba

COUNTS = {"A": (1200, 24000), "B": (1500, 23800)}


def counts_of(source, **keywords):
    return {arm.name: (arm.total, arm.visitors) for arm in ba.analyze(source, **keywords).arms}


@pytest.mark.parametrize(
    "text",
    [
        "variant,visitors,conversions\nA,24000,1200\nB,23800,1500",
        "CONVERSIONS\tGroup\tUnique Users\r\n1200\tA\t24000\r\n\r\n1500\t B \t23800\r\n",
        "sep=;\nVariante;Besucher;Klicks;Rate\nA;24.000;1.200;5,0 %\nB;23.800;1.500;6,3 %\n",
        'Report,March\n\nAd,Impr.,Clicks,Cost\nA,"24,000","1,200",$9\nB,"23,800","1,500",$8\nTotal: Ads,"47,800","2,700",$17\n',
        "# exported today\narm,n,successes\nA,24 000,1 200\nB,23 800,1 500\nAll,47800,2700\nSource: our own shop\n",
        "arm,converted,not converted\nA,1200,22800\nB,1500,22300\n",
        "arm,yes,no\nA,1200,22800\nB,1500,22300\n",
        "Page,Outcome,Count\nA,Click,1200\nA,No-click,22800\nB,Click,1500\nB,No-click,22300\n",
        "group,converted,n\nA,0,22800\nA,1,1200\nB,0,22300\nB,1,1500\n",
        ",A,B\nClick,1200,1500\nNo-click,22800,22300\n",
        "A,B,\n1200,1500,Click\n22800,22300,No-click\n",
        "Metric,A,B,Total\nVisitors,24000,23800,47800\nConversions,1200,1500,2700\n",
        "date,A visitors,A conversions,B visitors,B conversions\n2025-01-01,14000,700,13800,900\n2025-01-02,10000,500,10000,600\n",
        "variant,visitors,CVR\nA,24000,5%\nB,23800,6.303%\n",
        "variant,visitors,conversion rate\nA,24000,0.05\nB,23800,0.06303\n",
        "wariant,odslony,zakupy\nA,24000,1200\nB,23800,1500\n",
        "Ad,Clicks,Conversions\nA,24000,1200\nB,23800,1500\nAverage,23900,1350\nDifference,-200,300\n",
        "Subject,Delivered,Opens\nA,24000,1200\nB,23800,1500\nNULL,47800,2700\n",
        "Anzeige;Impressionen;Klicks;Kosten\nA;24.000;1.200;5,10\nB;23.800;1.500;7,20\n(not set);30;1;0\n",
        "Campaign,Headline 1,Impr.,Clicks\nSpring,A,24000,1200\nSpring,B,23800,1500\nTotal: Account,--,47800,2700\n",
        "arm,segment,users,orders\nA,All Visitors,24000,1200\nA,Mobile,500,40\nB,All Visitors,23800,1500\nB,Mobile,510,18\n",
        "arm,device,users,orders\nA,phone,4000,200\nA,desk,20000,1000\nA,NULL,24000,1200\nB,phone,3800,500\nB,desk,20000,1000\nB,,23800,1500\n",
        "arm,device,users,orders\nA,phone,4000,200\n,desk,20000,1000\nB,phone,3800,500\n,desk,20000,1000\n",
        "Variant,Event name,Total users\nA,page_view,24000\nA,purchase,1200\nB,page_view,23800\nB,purchase,1500\n",
        "Variation,Conversions/Visitors\nA,1200/24000\nB,1500/23800\n",
        ",A,,B,\nDate,Visitors,Orders,Visitors,Orders\n2025-01-01,14000,700,13800,900\n2025-01-02,10000,500,10000,600\n",
        "variant,count,mean\nA,24000,0.05\nB,23800,0.0630252\n",
        "variant,converted sum,converted count\nA,1200,24000\nB,1500,23800\n",
        '"variant" "visitors" "orders"\n"1" "A" 24000 1200\n"2" "B" 23800 1500\n',
        "A,24000,1200\nB,23800,1500\n",
        "variant visitors conversions\nA   24000 1200\nB   23800 1500\n",
        "| variant | visitors | conversions |\n|---|---|---|\n| A | 24000 | 1200 |\n| B | 23800 | 1500 |\n",
        ",variant,users,sessions,orders\n0,A,24000.0,30000,1200.0\n1,B,23800.0,31000,1500.0\n",
        "variant,device,users,orders\nA,phone,4000,200\nA,desk,20000,1000\nA,All,24000,1200\nB,phone,3800,500\nB,desk,20000,1000\nB,All,23800,1500\n",
        "variant,visitors,conversions\nA,24000,1200\nvariant,visitors,conversions\nB,23800,1500\n",
        '{"variant": "A", "visitors": 24000, "conversions": 1200}\n\n{"conversions": 1500, "variant": "B", "visitors": 23800}\n',
        '[{"variant": "A", "visitors": 24000, "conversions": 1200},\n{"variant": "B", "visitors": 23800, "conversions": 1500}]',
    ],
)  # fmt: skip
def test_totals(write, text):
    assert counts_of(write(text)) == COUNTS
    assert_replays(write(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_encodings(write, encoding, pack):
    text = "Variante;Visiteurs;Achats\nTémoin;100;7\nCœur;100;9\n"
    assert counts_of(write(pack(text.encode(encoding)))) == {"Témoin": (7, 100), "Cœur": (9, 100)}


def test_arm_names_stay_text(write):
    names = ["1.1", "1.10", "NA", "null", "007", "Buy now", "BUY NOW", "Total care"]
    rows = "".join(f"{name},100,{at}\n" for at, name in enumerate(names))
    assert list(counts_of(write("version,users,conversions\n" + rows))) == names


def visitor_frame(rows=600):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "user_id": rng.permutation(rows) + 1000,
            "variant": rng.choice(["A", "B"], rows),
            "converted": rng.binomial(1, 0.2, rows),
        }
    )


def expected_counts(frame, outcome="converted"):
    totals = frame.group_by("variant").agg(pl.col(outcome).sum(), pl.len())
    return {arm: (pytest.approx(total), n) for arm, total, n in totals.iter_rows()}


@pytest.mark.parametrize(
    "words",
    [
        ("0", "1"),
        ("no", "Yes"),
        ("FALSE", "true"),
        ("", "x"),
        ("nein", "ja"),
        ("not bought", "bought"),
    ],
)
@pytest.mark.parametrize("rows", [600, 120_000])
def test_visitor_rows_in_any_words(write, words, rows):
    frame = visitor_frame(rows)
    spelled = frame.with_columns(pl.col("converted").replace_strict(dict(enumerate(words))))
    assert counts_of(write("Our test\n\n" + spelled.write_csv())) == expected_counts(frame)


def test_every_container(tmp_path):
    frame = visitor_frame()
    frame.write_parquet(tmp_path / "[a].parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Spring test")
        frame.write_excel(book, "Data", position="B3")
    pandas = frame.to_pandas()
    sources = [
        *tmp_path.iterdir(),
        frame,
        frame.lazy(),
        frame.to_arrow(),
        frame.to_dict(as_series=False),
        frame.to_dicts(),
        io.StringIO(frame.write_csv()),
        pandas,
        pandas.set_index("user_id").astype({"variant": "category", "converted": bool}),
        pd.crosstab(pandas.variant, pandas.converted, margins=True),
        pandas.groupby("variant").converted.agg(visitors="count", conversions="sum"),
    ]
    for source in sources:
        assert counts_of(source) == expected_counts(frame)


@pytest.mark.parametrize("rows", [600, 120_000])
def test_a_visitor_counts_once(write, rows):
    frame = visitor_frame(rows)
    again = frame.tail(50).with_columns(converted=pl.lit(1, pl.Int64))
    strays = frame.head(5).with_columns(variant=pl.col("variant").replace({"A": "b", "B": "A"}))
    result = ba.analyze(write(pl.concat([frame, again, strays]).write_csv()))
    kept = pl.concat([frame[5:-50], again])
    assert {arm.name: (arm.total, arm.visitors) for arm in result.arms} == expected_counts(kept)
    assert "55 rows" in result.checks["repeated_units"].text
    assert "5 users" in result.checks["units_in_several_arms"].text


@pytest.mark.parametrize(
    "name", ["distinct_id", "Kunden-ID", "Kundennummer", "id_cliente", "id", "uid"]
)
def test_ids_under_other_names(name):
    frame = visitor_frame()
    assert counts_of(pl.concat([frame, frame]).rename({"user_id": name})) == expected_counts(frame)


def test_a_trait_is_neither_the_arm_nor_the_outcome():
    frame = visitor_frame().with_columns(
        treated=pl.col("variant") == "B",
        gender=pl.Series(["m", "f"] * 300),
        age=pl.col("user_id") % 60,
    )
    result = ba.analyze(frame.drop("variant").rename({"converted": "y"}))
    assert (result.control, result.metric) == ("False", "y")


def test_a_visitors_values_add_up_in_their_first_period():
    rows = [("u1", "A", "2025-01-02 09:00", 5), ("u1", "A", "2025-01-01 10:00", 7), ("u2", "A", "2025-01-02 11:00", 0),
            ("u3", "B", "2025-01-01 12:00", 2), (None, "B", "2025-01-02 13:00", 4), (None, "B", "2025-01-02 14:00", 4)]  # fmt: skip
    tally = ba.analyze(
        pl.DataFrame(rows, ["user_id", "arm", "seen_at", "revenue"], orient="row")
    ).tally
    assert (tally.periods, tally.total.tolist()) == (
        ("2025-01-01", "2025-01-02"),
        [[12, 2], [0, 8]],
    )
    assert tally.visitors.tolist() == [[1, 1], [1, 2]]


@pytest.mark.parametrize("late", ["12.5", "$12.50", '"12.50"', " 12.5 "])
def test_a_large_file_may_change_its_spelling_late(write, late):
    text = "variant,revenue\n" + "A,0\nB,0\n" * 150_000 + f"A,{late}\nB,NA\nSource: our own shop\n"
    assert counts_of(write(text)) == {"A": (12.5, 150_001), "B": (0, 150_000)}


def test_a_large_sorted_file_in_an_old_encoding(write):
    text = "colour;spend\n" + "blau;0\n" * 200_000 + "grün;1.234,5\n" * 200_000
    assert counts_of(write(text.encode("cp1252"))) == {
        "blau": (0, 200_000),
        "grün": (246_900_000, 200_000),
    }


def test_large_json_lines(write):
    frame = visitor_frame(40_000).with_columns(pl.col("converted").cast(bool))
    assert counts_of(write(frame.write_ndjson())) == expected_counts(frame)


@given(
    st.lists(st.integers(-(10**8), 10**8), min_size=4, max_size=8),
    st.sampled_from(["{:.2f}", "${:,.2f}", "{:,.2f} €", "{:.9e}"]),
    st.booleans(),
)
def test_money_in_any_spelling(cents, form, continental):
    swap = str.maketrans(",.", ".,") if continental else {}
    rows = [f"{'AB'[at % 2]}\t{form.format(c / 100).translate(swap)}" for at, c in enumerate(cents)]
    result = ba.analyze(io.StringIO("\n".join(["arm\trevenue", *rows])), value="revenue")
    assert result.arms[0].total == pytest.approx(sum(cents[::2]) / 100, abs=1e-6)


def test_values_across_columns_and_as_summaries(write):
    expected = ba.analyze({"arm": list("AAAABBB"), "time": [1, 2, 3, 6, 5, 7, 9]})
    for text in (
        "Page A,Page B\n1,5\n2,7\n3,9\n6,\n",
        "arm,n,mean,Std. Error\nA,4,3,1.0801234497\nB,3,7,1.1547005384\n",
        "arm,n,mean,sd\nA,4,3,2.160246899469\nB,3,7,2\n",
    ):
        assert ba.analyze(write(text)).tests["welch"].pvalue == pytest.approx(
            expected.tests["welch"].pvalue
        )


def test_large_values_keep_their_spread():
    noise = np.random.default_rng(0).normal(size=200_000)
    frame = pl.DataFrame({"arm": ["A", "B"] * 100_000, "value": 1e9 + noise})
    assert ba.analyze(frame).tally.squares[0, 0] == pytest.approx(
        noise[::2].var() * 100_000, rel=1e-6
    )


@pytest.mark.parametrize(
    "days",
    [
        ["2025-01-31", "2025-02-01", "2025-02-02"],
        ["31/01/2025", "01/02/2025", "02/02/2025"],
        ["1/31/25", "2/1/25", "2/2/25"],
        ["11.02.2025", "12.02.2025", "01.03.2025"],
        ['"Jan 31, 2025"', '"Feb 1, 2025"', '"Feb 2, 2025"'],
        ["20250131", "20250201", "20250202"],
        ["31 janv. 2025", "1 févr. 2025", "2 mars 2025"],
        ["31. Dezember 2024", "1. März 2025", "2. Mai 2025"],
        ["Day 9", "Day 10", "Day 11"],
    ],
)
def test_periods_are_put_in_order(write, days):
    rows = [f"{days[at]},{arm},{300 - at},{at}" for at in (1, 2, 0) for arm in "AB"]
    tally = ba.analyze(write("\n".join(["day,arm,visitors,conversions", *rows]))).tally
    assert tally.total[:, 0].tolist() == [0, 1, 2]


def test_running_totals_are_asked_about_and_then_differenced(write):
    rows = "1,A,100,5\n1,B,100,9\n2,A,200,11\n2,B,200,17\n3,B,300,26\n4,A,400,20\n4,B,400,33\n"
    path = write("day,arm,visitors,conversions\n" + rows)
    with pytest.raises(ba.InputError, match=r"running totals.*cumulative=True.*cumulative=False"):
        ba.analyze(path)
    assert counts_of(path, cumulative=True) == {"A": (20, 400), "B": (33, 400)}
    assert counts_of(path, cumulative=False) == {"A": (36, 700), "B": (85, 1000)}


def test_the_notes_say_what_was_chosen_and_left_out(write):
    text = "Title\nvariant,visitors,clicks,cost\nA,100,5,1.5\nB,100,9,2.5\nTotal,200,14,4.0\n"
    notes = " ".join(ba.analyze(write(text)).notes)
    for fact in (
        "arms from variant",
        "conversions from clicks",
        "not analyzed: cost",
        "Total (row 5)",
    ):
        assert fact in notes
