"""Plans for clusters, for rare large values, and for showing that a variant does no harm."""

import numpy as np
import polars as pl
import pytest
from designs import accounts, shares_won, switchback
from twins import revenue, tally_of_values

import bestarm as ba


def test_a_plan_by_account_gets_its_power():
    past = accounts(np.random.default_rng(1), 1500, size_sd=0.7).drop("variant")
    plan = ba.plan(past=past, cluster="account_id", lift="40%")
    assert plan.per_arm > 2 * ba.plan(past=past, lift="40%").per_arm
    assert f"You need {plan.clusters_per_arm} accounts in each of 2 arms" in str(plan)
    _, power = shares_won(lambda rng: accounts(rng, plan.clusters_per_arm, 0.4, 0.7), 400)
    assert power == pytest.approx(0.8, abs=0.07)


def test_only_clusters_that_keep_coming_give_a_number_of_days():
    rng = np.random.default_rng(0)
    slots = ba.plan(past=switchback(rng), lift="5%")
    assert slots.days == pytest.approx(2 * slots.clusters_per_arm / 8, abs=1)
    past = accounts(rng, 50, size_sd=0.3, typical_size=40)
    past = past.with_columns(date=np.datetime64("2026-01-05") + rng.integers(0, 14, len(past)))
    assert ba.plan(past=past, lift="20%").days is None
    with pytest.raises(ba.InputError, match="too few to show how they vary"):
        ba.plan(
            past=past.filter(pl.col("account_id") < 3).drop("variant"),
            cluster="account_id",
            lift=0.2,
        )


@pytest.mark.parametrize("is_by_sd", [False, True])
def test_a_plan_allows_for_the_rare_large_value(is_by_sd):
    rng = np.random.default_rng(0)
    past = 20.0 * (np.arange(10_000) < 200) * np.tile([0.9, 1.1], 5000)
    given = {"baseline": past.mean(), "sd": past.std()} if is_by_sd else {"past": past}
    plan = ba.plan(**given, lift="100%")
    assert plan.per_arm > 1.1 * ba.plan(**given, lift="100%", method="formula").per_arm
    if not is_by_sd:
        draws = (
            [[rng.choice(past, plan.per_arm) * scale for scale in (1, 2)]] for _ in range(1000)
        )
        won = [ba.analyze(tally_of_values(own)).verdict.winner == "B" for own in draws]
        assert np.mean(won) == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize(
    "keywords",
    [{}, {"lower_is_better": True}, {"lift": -0.05}, {"arms": 3}, {"split": "80/20"}],
)
def test_a_plan_to_show_no_harm_gets_its_power(keywords):
    plan, rng = ba.plan("10%", not_worse_than="15%", **keywords), np.random.default_rng(0)
    rates = np.where(np.arange(len(plan.sizes)) == 1, plan.target, 0.1)
    settings = {"split": plan.sizes, "lower_is_better": keywords.get("lower_is_better")}
    results = (
        ba.analyze(ba.Tally.from_counts(own, plan.sizes), not_worse_than=0.15, **settings)
        for own in rng.binomial(plan.sizes, rates, (1500, rates.size))
    )
    assert np.mean(["B" in own.verdict.not_worse for own in results]) == pytest.approx(
        0.8, abs=0.03
    )
    assert "not_worse_than='15%'" in str(plan)


def test_a_guardrails_tolerance_can_set_the_size(command, tmp_path):
    rng = np.random.default_rng(0)
    past = pl.DataFrame({"converted": rng.random(20_000) < 0.1, "refunds": revenue(rng, 20_000)})
    past.write_csv(path := tmp_path / "past.csv")
    plan = ba.plan(past=past, conversions="converted", lift="20%", guardrails="refunds:25%")
    alone = ba.plan(
        past["refunds"].mean(), sd=past["refunds"].std(), not_worse_than=0.25, lower_is_better=True
    )
    assert plan.per_arm == pytest.approx(alone.per_arm, rel=0.001) and plan.power > 0.99
    flags = ("--conversions", "converted", "--lift", "20%", "--guardrail")
    assert "which sets the size" in command("plan", "--from", path, *flags, "refunds:25%").text
    assert (
        "needs its direction and the harm" in command("plan", "--from", path, *flags, "refunds").err
    )


def test_a_lift_beyond_the_tolerance_cannot_be_planned_for():
    with pytest.raises(ba.InputError, match="itself worse"):
        ba.plan("10%", lift="-5%", not_worse_than="2%")
