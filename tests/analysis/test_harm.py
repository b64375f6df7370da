"""How much harm is acceptable: a guardrail's tolerance, and whether a variant is no worse."""

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep
from twins import assert_replays, at_most

import bestarm as ba


def shop(refunds, visitors=5000, orders=(0.1, 0.124)):
    arms = ["control", *"BCDEF"][: len(refunds)]
    counts = {"orders": np.rint(visitors * np.array(orders)).astype(int), "refunds": refunds}
    return pl.DataFrame({"variant": arms, "visitors": visitors, **counts})


def verdict_of(frame, guardrail):
    return assert_replays(frame, conversions="orders", guardrails=guardrail).verdict


def test_an_unsettled_guardrail_says_how_much_harm_the_data_allow():
    verdict = verdict_of(shop([20, 33]), "refunds")
    assert verdict.recommended == "B"
    assert (
        "refunds is unsettled for B: +65%, and the data allow anything from -4.5% to +185%"
        in verdict.text
    )
    assert "takes lower refunds as better" in verdict.text
    assert "unsettled" not in verdict_of(shop([20_000, 20_100], 10**6), "refunds").text


def test_a_tolerance_must_be_shown_by_the_one_sided_range():
    frame = shop([400, 410])
    _, high = confint_proportions_2indep(
        410, 5000, 400, 5000, "score", "ratio", alpha=0.1, correction=False
    )
    assert high - 1 == pytest.approx(0.145, abs=0.001)
    within, unproven = (verdict_of(frame, f"refunds:lower:{share}%") for share in (14.6, 14.4))
    assert (within.recommended, within.guardrails_unclear) == ("B", ())
    assert (unproven.recommended, unproven.guardrails_unclear) == (None, ("refunds",))
    assert "Do not ship B yet: the guardrail refunds is not shown to be within 14%" in unproven.text


def test_a_real_harm_blocks_only_beyond_its_tolerance():
    frame = shop([100_000, 102_000], 10**6)
    assert verdict_of(frame, "refunds:5%").recommended == "B"
    for guardrail in ("refunds", "refunds:1%"):
        assert verdict_of(frame, guardrail).guardrails_harmed == ("refunds",)


def test_a_tolerance_needs_a_direction():
    verdict = verdict_of(shop([400, 400]).rename({"refunds": "widgets"}), "widgets:50%")
    assert verdict.recommended is None and "widgets:lower" in verdict.text


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"guardrails": "refunds:5"}, "percent sign"),
        ({"guardrails": "refunds:-5%"}, "above 0"),
        ({"metrics": "refunds:5%"}, "Only a guardrail takes a tolerance"),
        ({"not_worse_than": "100%"}, "below 1"),
        ({"not_worse_than": "2%", "margin": "2%"}, "Give one of them"),
    ],
)
def test_a_bad_tolerance_is_named(keywords, cause):
    with pytest.raises(ba.InputError, match=cause):
        ba.analyze(shop([20, 33]), conversions="orders", **keywords)


def test_if_every_variant_harms_each_is_named_and_the_control_is_kept():
    verdict = verdict_of(shop([50] + [200] * 5, orders=[0.1] + [0.2] * 5), "refunds")
    assert verdict.text.startswith("Do not ship B, C, D, E or F: each harms the guardrail refunds.")
    assert "Keep control" in verdict.text and "drop control" not in verdict.text


def test_a_harmless_runner_up_is_offered():
    verdict = verdict_of(shop([50, 200, 50], orders=[0.1, 0.3, 0.2]), "refunds")
    assert (verdict.winner, verdict.recommended) == ("B", None)
    assert "Or ship C" in verdict.text


def test_a_large_value_that_has_not_come_never_hides_a_harm_and_never_proves_safety():
    def result(control, variant, guardrail):
        refunds = np.zeros((2, 3000))
        refunds[0, :control], refunds[1, :variant] = 50, 50
        bought = np.arange(3000) < np.array([[300], [450]])
        frame = pl.DataFrame(
            {
                "variant": np.repeat(["control", "B"], 3000),
                "bought": bought.ravel(),
                "refunds": refunds.ravel(),
            }
        )
        return ba.analyze(frame, conversions="bought", guardrails=guardrail)

    assert result(1, 9, "refunds").verdict.guardrails_harmed == ("refunds",)
    assert result(9, 1, "refunds:10%").verdict.guardrails_unclear == ("refunds",)


@pytest.mark.parametrize("conversions", [4950, 5050])
def test_no_worse_is_asked_of_the_variant_whichever_leads(conversions):
    verdict = ba.analyze(
        {"A": (5000, 10**5), "B": (conversions, 10**5)}, not_worse_than="5%"
    ).verdict
    assert (verdict.status, verdict.recommended, verdict.not_worse) == ("equivalent", "B", ("B",))
    unshown = ba.analyze(
        {"A": (5000, 10**5), "B": (conversions, 10**5)}, not_worse_than="1%"
    ).verdict
    assert (unshown.status, unshown.recommended) == ("undecided", None)
    assert unshown.text.startswith("B is not shown to be within 1.0% of A")


def test_a_variant_may_lose_and_still_be_within_what_is_allowed():
    data = {"A": (100_000, 10**6), "B": (98_000, 10**6)}
    verdict = ba.analyze(data, not_worse_than="5%").verdict
    assert (verdict.recommended, verdict.winner) == ("B", None)
    assert "A does beat it, but by less than you allow" in verdict.text
    assert ba.analyze(data, not_worse_than="2%").verdict.recommended == "A"
    assert ba.analyze(data, not_worse_than="1%", lower_is_better=True).verdict.winner == "B"


@pytest.mark.parametrize("lower_is_better", [False, True])
@pytest.mark.parametrize("arms", [2, 4])
def test_variants_just_beyond_the_limit_seldom_pass(arms, lower_is_better):
    rng, runs = np.random.default_rng(0), 1500
    rates = [0.1] + [0.11 if lower_is_better else 0.09] * (arms - 1)
    tallies = (
        ba.Tally.from_counts(own, [8000] * arms) for own in rng.binomial(8000, rates, (runs, arms))
    )
    verdicts = [
        ba.analyze(own, not_worse_than=0.1, lower_is_better=lower_is_better).verdict
        for own in tallies
    ]
    passed = np.mean([bool(own.not_worse) for own in verdicts])
    assert at_most(passed, 0.05, runs) and passed > 0.025
