"""The figures of a verdict agree with it."""

import re

import numpy as np
import pytest
import scipy.stats
from designs import accounts, prices
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import confint_proportions_2indep
from twins import revenue, tally_of_values

import bestarm as ba


@st.composite
def experiments(draw):
    """Lifts are drawn near the edge of what each size can show, where a range could disagree."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    kind = draw(st.sampled_from(["rate", "rate", "rare", "values", "signed", "clusters"]))
    arms, periods = draw(st.sampled_from([2, 2, 3, 6])), draw(st.sampled_from([1, 1, 5]))
    size = draw(st.sampled_from([30, 300, 3000]))
    keywords = {
        "sequential": draw(st.booleans()),
        "lower_is_better": draw(st.booleans()),
        "alpha": draw(st.sampled_from([0.05, 0.2])),
        "margin": draw(st.sampled_from([None, 0.3])),
        "split": "platform",
    }
    if kind == "clusters":
        return accounts(rng, 15, rng.uniform(0, 1.2), 0.7), keywords
    shares = rng.choice([1, 1, 5], (draw(st.sampled_from([1, periods])), arms))
    visitors = np.broadcast_to(size * shares, (periods, arms))
    levels = np.exp(rng.normal(0, 8 / np.sqrt(size * periods), arms))
    levels = levels * rng.lognormal(0, draw(st.sampled_from([0, 0.3])), (periods, arms))
    if kind == "rate":
        rates = (draw(st.sampled_from([0.01, 0.1, 0.6])) * levels).clip(0, 1)
        return ba.Tally.from_counts(rng.binomial(visitors, rates), visitors), keywords
    values = {
        "rare": lambda n, level: revenue(rng, n, 0.1 * level),
        "values": lambda n, level: rng.gamma(0.5, level, n),
        "signed": lambda n, level: rng.normal(level - 1, 4, n),
    }[kind]
    return tally_of_values(
        [list(map(values, *own)) for own in zip(visitors, levels, strict=True)]
    ), keywords


@settings(max_examples=500)
@given(experiments())
def test_the_range_excludes_zero_exactly_when_one_arm_is_said_to_beat_the_other(experiment):
    data, keywords = experiment
    verdict = ba.analyze(data, **keywords).verdict
    won = re.search(r"% range ([-\d.,]+)\D* to ([-\d.,]+)", verdict.text)
    allowed = re.search(r"anywhere from .*?(lower|higher) to .*?(lower|higher) than", verdict.text)
    if won:
        assert verdict.status == "winner" and verdict.winner in verdict.compared
        assert 0 <= float(won[1].replace(",", "")) <= float(won[2].replace(",", ""))
    if allowed:
        assert verdict.status != "winner" and allowed.groups() == ("lower", "higher")
    if verdict.lift_interval and verdict.status != "untrusted":
        low, high = verdict.lift_interval
        assert low <= verdict.lift <= high
        if np.isfinite(high):
            assert (low > 0 or high < 0) == (verdict.status == "winner")
    if verdict.lasting_lift is not None:
        assert 0 <= verdict.lasting_lift / verdict.lift <= 1


@settings(max_examples=300)
@given(experiments())
def test_between_two_arms_the_table_agrees_too(experiment):
    data, keywords = experiment
    result = ba.analyze(data, **keywords)
    variant = next(arm for arm in result.arms if arm.name != result.control)
    if variant.lasting_lift is not None and variant.lift:
        assert 0 <= variant.lasting_lift / variant.lift <= 1
    if (
        len(result.arms) == 2
        and result.verdict.rule == "fixed"
        and result.verdict.status != "untrusted"
    ):
        low, high = variant.difference_interval or (-1, 1)
        assert (low > 0 or high < 0) == (result.verdict.status == "winner")
        assert result.verdict.lift == variant.lift
        assert (result.verdict.lift_interval is None) == (variant.lift is None)


@pytest.mark.parametrize("visitors", [(40, 40), (400, 30)])
def test_every_small_table_has_the_range_of_the_test_that_decided(visitors):
    for control in range(16):
        for variant in range(16):
            data = {"A": (control, visitors[0]), "B": (variant, visitors[1])}
            result = ba.analyze(data, split="platform")
            ranges = [result.arms[1].difference_interval] + [result.arms[1].lift_interval] * (
                control > 0
            )
            for low, high in ranges:
                assert (low > 0 or high < 0) == (result.verdict.status == "winner")


def test_a_rates_difference_has_newcombes_interval():
    arm = ba.analyze({"A": (120, 2400), "B": (180, 2380)}).arms[1]
    assert arm.difference_interval == pytest.approx(
        confint_proportions_2indep(180, 2380, 120, 2400, "newcomb")
    )


def test_the_lasting_lift_is_the_log_lift_shrunk_by_its_variance():
    verdict = ba.analyze({"A": (120, 2400), "B": (185, 2400)}).verdict
    variance = (1 / 120 - 1 / 2400) + (1 / 185 - 1 / 2400)
    expected = (185 / 120) ** (0.35**2 / (0.35**2 + variance)) - 1
    assert verdict.lasting_lift == pytest.approx(expected, rel=1e-3)


def test_the_headline_has_the_direction_of_the_table():
    result = ba.analyze({"A": (1000, 10_000), "B": (820, 10_000)})
    assert "A wins" in result.verdict.text and "That makes B 18% lower" in result.verdict.text
    assert -0.18 < result.verdict.lasting_lift < 0
    assert "-18%" in str(result) and "22%" not in str(result)


def test_overwhelming_evidence_of_a_tiny_lift_is_safe_to_stop_on():
    result = ba.analyze({"A": (10**8, 10**9), "B": (10**8 + 150_000, 10**9)})
    assert result.tests["chi_square"].pvalue < 1e-25
    assert result.verdict.safe_to_stop and "too weak" not in result.verdict.text


def test_a_range_that_excludes_zero_only_alone_is_explained():
    counts = dict.fromkeys("ABCDEFG", (500, 10_000)) | {"H": (570, 10_000)}
    result = ba.analyze(counts)
    assert result.arms[-1].lift_interval[0] > 0 and not result.arms[-1].beats_control
    assert "For H the lift's range excludes zero, but among 7 variants" in " ".join(
        str(result).split()
    )


def test_the_largest_counts_need_no_memory_to_speak_of():
    assert (
        ba.analyze({"A": (10**13, 10**13), "B": (0, 10**13)}).to_dict()["verdict"]["winner"] == "A"
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: ba.plan(1e300, sd=1e300, lift=0.1),
        lambda: ba.plan(1, sd=1e-300, lift=0.1),
        lambda: ba.plan(10**400, sd=1, lift=0.1),
        lambda: ba.plan(0.1, lift=0.1, daily=10**400),
        lambda: ba.Bandit(["A", "B"], window=10**400),
        lambda: ba.Bandit(["A", "B"], cost=10**400),
        lambda: ba.analyze({"A": (1, 100), "B": (20, 100)}, alpha=1e-320),
        lambda: ba.simulate([0.1, 0.2], trials=10**400),
    ],
)
def test_numbers_beyond_a_float_are_refused_by_name(call):
    with pytest.raises(ba.InputError):
        call()


def test_a_lead_that_one_large_sale_could_undo_is_withheld_in_words():
    control, dear = np.zeros((2, 2000))
    control[:60], dear[:2] = 20, 200
    assert scipy.stats.ttest_ind(control, dear, equal_var=False).pvalue < 0.02
    result = ba.analyze({"control": control, "dear": dear})
    verdict = result.verdict
    assert verdict.status == "undecided"
    assert "one large sale that has not yet come to dear" in verdict.text
    assert "control sells more often, and dear for more at a time" in verdict.text

    # With all sales of one size in each arm, the formula's terms are these.
    rarity = 1 - 4 * 1600**2 / ((60 * 20**2 + 2 * 200**2) * 4000)
    dear[-1] = rarity * (12 * 200 / np.sqrt(3) + 6 * 180)
    credited = scipy.stats.ttest_ind(dear, control, equal_var=False)
    assert result.arms[1].difference_interval[1] == pytest.approx(
        credited.confidence_interval().high
    )


def test_values_that_most_units_have_get_welchs_own_test():
    rng = np.random.default_rng(0)
    for mean in (0, 0.1, 50):
        a, b = rng.normal(mean, 1, (2, 500)) + np.array([[0], [0.15]])
        expected = scipy.stats.ttest_ind(a, b, equal_var=False).pvalue
        assert ba.analyze({"A": a, "B": b}).verdict.pvalue == pytest.approx(expected)


def test_a_bandit_waits_for_rare_sales_as_a_file_does():
    rng, named = np.random.default_rng(0), 0
    for seed in range(40):
        frame = prices(rng, 1500, days=15).sort("date")
        bandit = ba.Bandit(["control", "treatment"], start=frame, rng=seed)
        named += bandit.analyze().verdict.winner is not None
        assert bandit.analyze().verdict.pvalue == pytest.approx(
            ba.analyze(frame, sequential=True).verdict.pvalue
        )
    assert named <= 1
