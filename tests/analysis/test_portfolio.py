"""Many tests at once, and what they lend to one."""

import numpy as np
import polars as pl
import pytest

import bestarm as ba


def past_tests(log_lifts, visitors=40_000, seed=0):
    rates = 0.1 * np.exp(np.column_stack([np.zeros(len(log_lifts)), log_lifts]))
    return pl.DataFrame(
        {
            "experiment": np.repeat([f"t{at}" for at in range(len(rates))], 2),
            "variant": ["control", "treatment"] * len(rates),
            "visitors": visitors,
            "conversions": np.random.default_rng(seed).binomial(visitors, rates).ravel(),
        }
    )


def test_wins_and_losses_are_against_each_control():
    results = ba.analyze_each(past_tests([0.2, -0.2, 0]), by="experiment")
    assert (results.portfolio.wins, results.portfolio.losses, results.portfolio.spread) == (
        1,
        1,
        None,
    )
    assert "3 tests by experiment: 1 win, 1 loss, 1 undecided." in str(results)


def test_shrunk_lifts_of_the_winners_are_right_on_average():
    truth = np.random.default_rng(1).normal(0, 0.02, 800)
    results = ba.analyze_each(past_tests(truth), by="experiment")
    assert results.portfolio.spread == pytest.approx(0.02, rel=0.12)
    variants = [result.arms[1] for result in results.values()]
    won = np.array([arm.beats_control for arm in variants])
    seen, lasting = np.array([(arm.lift, arm.lasting_lift) for arm in variants])[won].mean(axis=0)
    real = np.expm1(truth[won]).mean()
    assert lasting == pytest.approx(real, rel=0.15) and seen > 1.7 * real
    first = list(results.values())[won.argmax()]
    assert first.verdict.lasting_lift == first.arms[1].lasting_lift


@pytest.mark.parametrize("real", [0, 300])
def test_lucky_wins_are_those_of_variants_with_no_effect(real):
    results = ba.analyze_each(past_tests([0.2] * real + [0] * (1000 - real)), by="experiment")
    lucky = sum(result.arms[1].beats_control for result in list(results.values())[real:])
    assert results.portfolio.lucky_wins == pytest.approx(lucky, abs=8)
    assert "of the wins are likely to be luck" in " ".join(str(results).split())


def test_a_history_may_be_data_a_spec_or_its_results(tmp_path, command):
    past = past_tests(np.random.default_rng(1).normal(0, 0.02, 60))
    past.write_csv(path := tmp_path / "past.csv")
    results = ba.analyze_each(path, by="experiment", save_spec=tmp_path / "past.toml")
    today, spread = {"A": (1000, 10_000), "B": (1100, 10_000)}, results.portfolio.spread
    variance = 0.9 / 1000 + 0.89 / 1100
    expected = 1.1 ** (spread**2 / (spread**2 + variance)) - 1
    for history in (past, path, tmp_path / "past.toml", results):
        assert ba.analyze(today, history=history).verdict.lasting_lift == pytest.approx(
            expected, rel=1e-3
        )

    saved = tmp_path / "today.toml"
    said = command(
        "analyze", "1000/10000", "1100/10000", "--history", path, "--save-spec", saved
    ).text
    assert "since 60 past variants show real lifts of typically" in said
    assert 'history = "past.csv"' in saved.read_text()
    assert ba.analyze(today, spec=saved).history == results.portfolio
    with pytest.raises(ba.InputError, match="only name its history"):
        ba.analyze(today, history=past, save_spec=saved)


def test_a_history_tells_a_plan_whether_its_lift_is_realistic():
    past = past_tests(np.random.default_rng(1).normal(0, 0.05, 200))
    modest, bold = (ba.plan("5%", lift=lift, history=past) for lift in (0.05, 0.2))
    assert modest.chance_of_lift == pytest.approx(0.16, abs=0.04)
    assert "That lift is realistic" in " ".join(str(modest).split())
    assert "is not realistic" in " ".join(str(bold).split())


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        (past_tests([0.1, 0.2]), "fewer than 5 variants"),
        ("missing.csv", "In the history: .*missing.csv"),
        (
            past_tests([0] * 9).with_columns(signups=pl.col("conversions") // 2),
            "save_spec='past.toml'",
        ),
    ],
)
def test_an_unusable_history_is_named(history, cause):
    with pytest.raises(ba.InputError, match=cause):
        ba.analyze({"A": (10, 100), "B": (20, 100)}, history=history)


def test_a_few_large_real_lifts_count_beyond_the_normal_curve():
    past = ba.analyze_each(past_tests([0.1] * 3 + [0] * 97, visitors=10**7), by="experiment")
    assert ba.plan("5%", lift="9%", history=past).chance_of_lift == pytest.approx(0.03)
    bold = ba.analyze({"A": (1000, 10_000), "B": (1500, 10_000)}, history=past)
    assert "far beyond those of 100 past variants" in str(bold)
    assert "likely to last" not in str(bold)


def test_arms_that_are_sorted_by_their_results_have_no_wins_or_losses():
    tests = past_tests(np.random.default_rng(2).normal(0, 0.1, 30))
    ranked = tests.sort("experiment", "conversions", descending=True).with_columns(
        variant=pl.Series(["0", "1"] * 30)
    )
    results = ba.analyze_each(ranked, by="experiment")
    assert results.portfolio.are_ranked and results.portfolio.spread is None
    assert "sorted by their results" in " ".join(str(results).split())
    assert "lost to it" not in str(results)
    assert not ba.analyze_each(ranked, by="experiment", control="0").portfolio.are_ranked
    assert not ba.analyze_each(tests, by="experiment").portfolio.are_ranked
    with pytest.raises(ba.InputError, match="chosen by its result"):
        ba.analyze({"A": (10, 100), "B": (20, 100)}, history=results)


def test_any_id_of_a_test_keeps_the_tests_apart():
    with pytest.raises(ba.Question, match="clickability_test_id") as asked:
        ba.analyze(past_tests([0.2, -0.2, 0]).rename({"experiment": "clickability_test_id"}))
    assert asked.value.option == "by"
