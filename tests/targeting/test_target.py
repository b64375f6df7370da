"""Rules that are learned from a test."""

import itertools
import json
import sqlite3

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from twins import at_most
from worlds import ARMS, a_test, people, rates_of

import bestarm as ba
from bestarm.targeting.search import best_rule
from bestarm.targeting.splits import binned

PLANTED = a_test(0, 20_000, 0.2)


def worth_of(rule, frame, effect):
    rates = rates_of(frame, effect)
    return rates[np.arange(len(frame)), [ARMS.index(arm) for arm in rule.choose(frame)]].mean()


def test_a_planted_rule_is_found_with_a_gain_that_holds_for_new_people():
    found, others = ba.target(PLANTED), people(np.random.default_rng(9), 100_000)
    assert found.status == "personalize" and found.best_arm == "B"
    assert found.rule.choose({"device": "Phone", "age": 22, "visits": 4, "member": False}) == "C"
    true_gain = worth_of(found.rule, others, 0.2) - rates_of(others, 0.2)[:, 1].mean()
    assert true_gain > 0.02 and found.gain_interval[0] < true_gain < found.gain_interval[1]
    assert sum(group.share for group in found.groups) == pytest.approx(1)
    means = PLANTED.group_by("variant").agg(pl.col("converted").mean())
    assert {own.policy: own.value for own in found.arms} == pytest.approx(
        dict(means.rows()), abs=0.003
    )


@pytest.mark.parametrize("base", [(0.1, 0.1, 0.1), (0.1, 0.13, 0.125)])
def test_it_seldom_personalizes_where_people_are_alike(base):
    found = [ba.target(a_test(seed, 1500, base=base)) for seed in range(100)]
    assert at_most(np.mean([own.status == "personalize" for own in found]), 0.025, 100)
    assert any(len(own.tried.lines) > 1 for own in found)
    assert all(len(own.rule.lines) == 1 for own in found if own.status == "same_for_all")


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_the_search_finds_the_best_of_all_trees(seed):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame({"x": rng.integers(3, size=900), "y": rng.choice(["a", "b", "c"], 900)})
    scores, features = rng.normal(size=(3, 900)), binned(frame)
    splits = [own.holds(frame) for feature in features for own in feature.conditions]

    def best_of(rows):
        parts = [(rows & own, rows & ~own) for own in splits]
        return max(sum(scores[:, part].sum(axis=1).max() for part in both) for both in parts)

    found = best_rule(features, scores, range(3), caution=0, price=1e-9).choose(frame)
    assert scores[found, np.arange(900)].sum() == pytest.approx(
        max(best_of(own) + best_of(~own) for own in splits)
    )


def test_costs_and_directions():
    assert str(ba.target(PLANTED, costs={"B": 0.5, "C": 0.5}).rule) == "everyone: A"
    churn = ba.target(
        PLANTED.with_columns(converted=1 - pl.col("converted")).rename({"converted": "churned"})
    )
    assert (churn.rule, churn.gain) == (
        ba.target(PLANTED).rule,
        pytest.approx(ba.target(PLANTED).gain),
    )


def test_what_the_arm_changed_is_left_out_or_refused():
    leaky = PLANTED.with_columns(
        opened=(pl.col("variant") != "A") & (pl.col("visits") > 3),
        revenue=pl.col("converted") * 9.5,
    )
    found = ba.target(leaky, conversions="converted")
    assert found.features == ("device", "visits", "age", "member")
    with pytest.raises(ba.InputError, match="differ in opened"):
        ba.target(leaky, conversions="converted", features=["age", "opened"])


def test_a_split_that_moved_while_rates_drifted_fools_no_rule():
    rng, early = np.random.default_rng(0), np.arange(30_000) < 15_000
    is_b = rng.random(30_000) < np.where(early, 0.1, 0.9)
    frame = people(rng, 30_000).with_columns(
        date=np.where(early, "2026-01-01", "2026-01-02"),
        is_early=early,
        variant=np.where(is_b, "B", "A"),
        converted=rng.random(30_000) < np.where(early, 0.1, 0.4) - 0.05 * is_b,
    )
    found = ba.target(frame)
    assert (found.status, found.best_arm) == ("same_for_all", "A") and "is_early" in found.features


def test_repeated_rows_count_once():
    once = PLANTED.with_row_index("user_id")
    twice = pl.concat([once, once[::2].with_columns(converted=pl.lit(0, pl.Int64))])
    assert ba.target(twice).gain == pytest.approx(ba.target(once).gain)


@pytest.mark.parametrize(
    ("data", "keywords", "cause"),
    [
        ({"A": (10, 200), "B": (20, 200)}, {}, "no features"),
        (PLANTED[:90], {}, "100 visitors"),
        (PLANTED.filter((pl.col("variant") != "A") | pl.col("member")), {}, "Do not trust"),
        (PLANTED.select("variant", "converted"), {}, "1 to 100 features"),
        (PLANTED, {"features": ["converted"]}, "no feature"),
        (PLANTED, {"features": "agee"}, "Did you mean age"),
        (PLANTED, {"costs": {"D": 1}}, "D"),
        (PLANTED, {"costs": {"B": 45}}, "in conversions"),
        (PLANTED, {"where": "age > 3"}, "takes no where"),
    ],
)
def test_refusals(data, keywords, cause):
    with pytest.raises(ba.InputError, match=cause):
        ba.target(data, **keywords)


def test_sql_a_saved_rule_and_choose_agree_on_odd_names_and_missing_values(tmp_path):
    rng = np.random.default_rng(0)
    name, labels = 'it\'s "odd"; --', ["O'Neil", "o'neil ", "b", "c", "d", "e", None]
    frame = pl.DataFrame(
        {name: [labels[at] for at in rng.integers(7, size=9000)], "height": rng.normal(size=9000)}
    )
    frame = frame.with_columns(height=pl.when(pl.col("height") > -1).then("height"))
    suits = (
        frame.select(pl.col(name).is_in(labels[:3]).fill_null(False) ^ pl.col("height").is_null())
        .to_series()
        .to_numpy()
    )
    is_b = rng.random(9000) < 0.5
    test = frame.with_columns(
        variant=np.where(is_b, "B's", "A"), converted=rng.random(9000) < 0.1 + 0.4 * (suits == is_b)
    )
    found = ba.target(test, conversions="converted")
    found.rule.save(tmp_path / "rule.json")
    rule = ba.Rule.load(tmp_path / "rule.json")
    assert rule == found.rule and rule.choose(frame) == np.where(suits, "B's", "A").tolist()
    assert [rule.choose(row) for row in frame[:30].iter_rows(named=True)] == rule.choose(frame[:30])
    database = sqlite3.connect(":memory:")
    database.execute('CREATE TABLE people ("it\'s ""odd""; --", height)')
    database.executemany("INSERT INTO people VALUES (?, ?)", frame.rows())
    by_sql = database.execute(f"SELECT {rule.to_sql('sqlite')} FROM people")
    assert list(itertools.chain(*by_sql)) == rule.choose(frame)
    database.close()
    with pytest.raises(ba.InputError, match="needs the feature"):
        rule.choose({"height": 1})


def test_the_command_its_report_and_its_charts(command, tmp_path):
    file, rule, report = tmp_path / "test.csv", tmp_path / "rule.json", tmp_path / "report.html"
    PLANTED.write_csv(file, separator=";")
    status, out, _ = command(
        "target", file, "--save-rule", rule, "--report", report, "--cost", "C=0.01"
    )
    assert status == 0 and out.startswith("Personalize")
    assert (
        "Who gets which arm" in report.read_text() and "What each would earn" in report.read_text()
    )
    found = ba.target(PLANTED, costs={"C": 0.01})
    assert json.loads(command("target", file, "--cost", "C=0.01", "--json")[1])[
        "gain"
    ] == pytest.approx(found.gain)
    assert (
        command("target", file, "--cost", "C=0.01", "--sql", "standard")[1].strip()
        == ba.Rule.load(rule).to_sql()
    )
    assert "mail=0.4" in command("target", file, "--cost", "0.4")[2]
    assert ba.charts.groups(found).to_dict() and ba.charts.worths(found).to_dict()
    assert found.to_frame()["arm"].to_list() == [line.arm for line in found.rule.lines]


def test_a_column_that_numbers_the_rows_is_no_feature_whatever_its_name():
    assert "place" not in ba.target(PLANTED.with_row_index("place", 1)).features
