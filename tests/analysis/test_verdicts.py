import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twins import tally_of_values

import bestarm as ba

counts = st.tuples(st.integers(0, 300), st.sampled_from([0, 1, 5, 300, 10**6])).map(
    lambda c: (c[0], sum(c))
)
SIMPSON = ba.Tally.from_counts([[250, 200], [540, 48]], [[1000, 1000], [10800, 1200]])


def test_three_headlines_are_undecided():
    result = ba.analyze({"A": (14, 1000), "B": (8, 1000), "C": (12, 1000)})
    assert result.verdict.status == "undecided"
    assert result.tests["chi_square"].statistic == pytest.approx(1.6659, abs=5e-5)
    assert result.tests["chi_square"].pvalue == pytest.approx(0.4348, abs=5e-5)
    assert result.tests["fisher_exact"].pvalue == pytest.approx(0.482414, abs=5e-7)
    assert "allow C to be anywhere from 59% lower to 81% higher than A" in result.verdict.text


def test_a_winner_is_safe_to_stop_only_with_sequential_evidence():
    narrow = ba.analyze({"A": (120, 2400), "B": (158, 2400)})
    assert (narrow.verdict.winner, narrow.verdict.safe_to_stop) == ("B", False)
    assert "If the test ended as planned" in narrow.verdict.text
    assert 0 < narrow.verdict.lasting_lift < narrow.arms[1].lift
    assert ba.analyze({"A": (120, 2400), "B": (158, 2400)}, sequential=True).verdict.winner is None
    assert ba.analyze({"A": (120, 2400), "B": (220, 2400)}).verdict.safe_to_stop


def test_a_shortlist_says_who_beats_the_control():
    result = ba.analyze({"B": (300, 5000), "Original": (200, 5000), "C": (305, 5000)})
    assert (result.control, result.verdict.shortlist) == ("Original", ("B", "C"))
    assert [arm.beats_control for arm in result.arms] == [True, None, True]
    assert "both beat the control, Original: ship either" in result.verdict.text


def test_a_changed_split_names_the_arm_that_is_better_within_each_day():
    result = ba.analyze(SIMPSON)
    assert result.arms[1].mean > result.arms[0].mean
    assert result.verdict.winner == "A"
    assert result.arms[0].prob_best > 0.95
    assert result.arms[1].lift == pytest.approx(-0.2)  # as on each day
    assert "totals mislead" in result.verdict.text
    assert ba.analyze(SIMPSON, split="50/50").verdict.status == "untrusted"


def test_an_uneven_split_is_untrusted_until_explained():
    data = {"A": (450, 9000), "B": (90, 1000)}
    verdict = ba.analyze(data).verdict
    assert (verdict.status, verdict.winner, verdict.leader) == ("untrusted", None, "B")
    assert "split='platform'" in verdict.text
    for split in ("90/10", "B=10/A=90", [9, 1], {"a": 0.9, "b": 0.1}, "platform"):
        assert ba.analyze(data, split=split).verdict.winner == "B"
    assert "audiences may differ" in ba.analyze(data, split="platform").verdict.text


def test_lower_is_better_reverses_the_comparison_only():
    result = ba.analyze({"A": (120, 2400), "B": (220, 2400)}, lower_is_better=True)
    assert (result.verdict.winner, result.arms[0].mean) == ("A", 0.05)
    assert result.arms[0].prob_best > 0.99
    assert "makes B 83% higher" in result.verdict.text


def test_a_goal_gives_the_next_split_by_the_sequential_rule():
    data = {"A": (100, 5000), "B": (190, 5000), "C": (180, 5000)}
    assert ba.analyze(data).next_split is None
    decide, earn = (ba.analyze(data, goal=goal) for goal in ("decide", "earn"))
    assert decide.next_split == {"A": 0, "B": 0.5, "C": 0.5}
    assert earn.next_split["B"] > 0.7 and earn.next_split["A"] == pytest.approx(0.01 / 3, abs=1e-4)
    assert earn.verdict.rule == "sequential"
    assert "export a row per arm and day" in earn.verdict.text


def test_an_arm_of_one_value_has_too_little_data():
    result = ba.analyze({"A": np.arange(50.0), "B": [900.0]}, split="50/1")
    assert result.verdict.status == "undecided"
    assert "B has too little data" in result.verdict.text


def test_the_outlier_check_says_when_one_visitor_decides():
    rng = np.random.default_rng(0)
    a, b = rng.normal(10, 1, 400), rng.normal(11, 1, 400)
    assert ba.analyze({"A": a, "B": b}).checks["outliers"].passed
    a[0] = 5000
    check = ba.analyze({"A": a, "B": b}).checks["outliers"]
    assert not check.passed
    assert "A has 5,000" in check.text and "changes without them" in check.text


@given(st.lists(counts, min_size=2, max_size=4), st.booleans(), st.booleans())
def test_any_counts_give_a_finite_answer_in_any_order(arms, sequential, lower_is_better):
    data = dict(zip("ABCD", arms, strict=False))
    keywords = {"split": "platform", "sequential": sequential, "lower_is_better": lower_is_better}
    result = ba.analyze(data, **keywords)
    json.dumps(result.to_dict(), allow_nan=False)
    assert not {"nan", "inf", "nan%", "inf%"} & set(str(result).split())
    assert sum(arm.prob_best for arm in result.arms) == pytest.approx(1)
    mirrored = ba.analyze(dict(reversed(data.items())), **keywords)
    assert set(mirrored.verdict.shortlist) == set(result.verdict.shortlist)


values = st.lists(st.sampled_from([0.0, 0.0, 1.5, -3.0, 1e9, 7.0]), max_size=60).map(np.array)


@given(st.lists(st.tuples(values, values), min_size=1, max_size=3), st.booleans())
def test_any_values_give_a_finite_answer(periods, sequential):
    result = ba.analyze(tally_of_values(periods), sequential=sequential, margin=0.1)
    json.dumps(result.to_dict(), allow_nan=False)
    assert not {"nan", "inf", "nan%", "inf%"} & set(str(result).split())


def test_one_unusable_test_does_not_stop_the_rest():
    frame = pl.DataFrame(
        {
            "test": ["ok", "ok", "lonely", "broken", "broken"],
            "arm": ["A", "B", "A", "A", "B"],
            "visitors": [2400, 2400, 10, 10, 10],
            "conversions": [120, 220, 1, 11, 1],
        }
    )
    results = ba.analyze_each(frame, by="test")
    assert results["ok"].verdict == ba.analyze({"A": (120, 2400), "B": (220, 2400)}).verdict
    assert "only one arm" in results["lonely"].error
    assert "Row 4" in results.to_dict()["broken"]["error"]
    assert "2 unusable, 1 win." in str(results)
    with pytest.raises(ba.InputError, match="by='test'"):
        ba.analyze(frame)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"control": "Z"}, "no arm 'Z'"),
        ({"split": "1/2/3"}, "one positive share"),
        ({"alpha": 5}, "percent sign"),
        ({"alpha": 0}, "above 0"),
        ({"margin": "2"}, "could mean 2% or 200%"),
        ({"colour": 1}, "no keyword colour"),
    ],
)
def test_bad_settings_are_named(keywords, cause):
    with pytest.raises(ba.InputError, match=cause):
        ba.analyze({"A": (1, 10), "B": (2, 10)}, **keywords)
