"""A guardrail clears an arm only if it can be read, and did not move the wrong way or an unknown one."""

import numpy as np
import polars as pl
import pytest

import bestarm as ba


def shop(name, amounts=(1.0, 3.0), arms=("control", "test"), rates=(0.2, 0.35)):
    """The second arm converts more, and has `amounts[1]` of the guardrail to the first's `amounts[0]`."""
    rng, second = np.random.default_rng(0), np.arange(2000) % 2
    return pl.DataFrame(
        {
            "variant": np.array(arms)[second],
            "converted": rng.binomial(1, np.array(rates)[second]),
            name: rng.binomial(1, 0.3, 2000) * rng.gamma(4, 5, 2000) * np.array(amounts)[second],
        }
    )


def verdict_of(frame, suffix="", **keywords):
    guardrail = frame.columns[-1] + suffix
    return ba.analyze(frame, conversions="converted", guardrails=guardrail, **keywords).verdict


@pytest.mark.parametrize(
    ("name", "amounts"),
    [
        ("refund_amount", (1, 3)),
        ("Uninstalls", (1, 3)),
        ("cancelledOrders", (1, 3)),
        ("page_load_ms", (1, 3)),
        ("refunds", (-1, -3)),
        ("revenue", (3, 1)),
    ],
)
def test_harm_is_known_by_name_and_sign(name, amounts):
    verdict = verdict_of(shop(name, amounts))
    assert (verdict.winner, verdict.recommended, verdict.guardrails_harmed) == (
        "test",
        None,
        (name,),
    )
    assert verdict_of(shop(name, amounts[::-1])).recommended == "test"


@pytest.mark.parametrize(
    "name", ["tickets", "rage_clicks", "crash_free", "revenue_after_refunds", "Retouren"]
)
@pytest.mark.parametrize("amounts", [(1, 3), (3, 1)])
def test_a_move_in_an_unknown_direction_blocks(name, amounts):
    frame = shop(name, amounts)
    verdict = verdict_of(frame)
    assert (verdict.recommended, verdict.guardrails_harmed, verdict.guardrails_unclear) == (
        None,
        (),
        (name,),
    )
    assert verdict.text.startswith("Do not ship test yet") and f"{name}:lower" in verdict.text
    good, bad = (":higher", ":lower") if amounts[1] > amounts[0] else (":lower", ":higher")
    assert verdict_of(frame, good).recommended == "test"
    assert verdict_of(frame, bad).guardrails_harmed == (name,)


@pytest.mark.parametrize("amounts", [(1, 1), (0, 0)])
def test_one_that_did_not_move_needs_no_direction(amounts):
    assert verdict_of(shop("tickets", amounts)).recommended == "test"


@pytest.mark.parametrize(
    "spoil", [lambda cells: cells.scatter(7, "oops"), lambda cells: cells.clear(2000)]
)
def test_one_that_cannot_be_read_blocks_a_variant_but_not_the_control(spoil):
    def spoilt(**keywords):
        frame = shop("refunds", (1, 1), **keywords)
        return frame.with_columns(spoil(frame["refunds"].cast(str)))

    verdict = verdict_of(spoilt())
    assert (verdict.winner, verdict.recommended, verdict.guardrails_unclear) == (
        "test",
        None,
        ("refunds",),
    )
    assert verdict.text.startswith("Ship no variant yet") and "Use test" not in verdict.text
    assert verdict_of(spoilt(rates=(0.35, 0.2))).recommended == "control"


def test_money_in_a_table_of_totals_is_not_taken_for_a_count(write):
    path = write("variant,visitors,orders,revenue\ncontrol,5000,200,3000\ntest,5000,300,4400\n")
    result = ba.analyze(path, conversions="orders", guardrails="revenue")
    assert result.verdict.recommended is None and "row per visitor" in result.metrics[0].error


def test_the_control_is_asked_for_only_if_the_advice_turns_on_it():
    with pytest.raises(ba.Question) as asked:
        verdict_of(shop("refunds", arms=("blue", "green")))
    assert [choice[:2] for choice in asked.value.choices] == [
        ("control", "blue"),
        ("control", "green"),
    ]
    assert verdict_of(shop("refunds", (1, 1), arms=("blue", "green"))).recommended == "green"


def test_each_of_several_tests_asks_for_its_control_where_it_matters():
    tests = {"named": ("legacy", "new default"), "unnamed": ("grid", "list")}
    frame = pl.concat(
        shop("refunds", arms=arms).with_columns(test=pl.lit(key)) for key, arms in tests.items()
    )
    results = ba.analyze_each(frame, "test", conversions="converted", guardrails="refunds")
    assert (results["named"].control, results["named"].verdict.recommended) == ("legacy", None)
    assert "control='grid' or control='list'" in results["unnamed"].error
