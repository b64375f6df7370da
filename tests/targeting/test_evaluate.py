"""What a policy would have earned, by a log."""

import json

import numpy as np
import polars as pl
import pytest
from services import InAThread
from statsmodels.stats.proportion import proportion_confint
from worlds import ARMS, a_test, people, play, rates_of, thompson_log

import bestarm as ba
from bestarm.stats.off_policy import Rewards

EVEN = (
    a_test(0, 9000, 0.3)
    .rename({"variant": "arm", "converted": "reward"})
    .with_columns(probability=1 / 3)
)


def test_an_arm_of_a_plain_test_has_its_own_mean_and_about_wilsons_range():
    own = EVEN.filter(arm="B")["reward"]
    found = ba.evaluate(EVEN, "B")
    assert found.value == pytest.approx(own.mean()) and found.effective == pytest.approx(len(own))
    assert found.interval == pytest.approx(
        proportion_confint(own.sum(), len(own), method="wilson"), abs=2e-4
    )
    assert [own.policy for own in found.arms] == ["B", "C", "A"]
    itself = ba.evaluate(EVEN, "even")
    assert itself.value == pytest.approx(
        itself.logged
    ) and itself.difference_interval == pytest.approx((0, 0), abs=1e-7)


@pytest.mark.parametrize(
    ("rates", "count", "sale"),
    [
        ((0.3, 0.4), 2000, None),
        ((0.03, 0.045), 10_000, None),
        ((0.1, 0.15), 4000, lambda rng, n: rng.lognormal(-0.5, 1, n)),
    ],
)
def test_ranges_hold_for_adaptive_logs_at_under_twice_the_plain_width(rates, count, sale):
    rng, covered, widths = np.random.default_rng(7), [], []
    for _ in range(300):
        arm, probability, reward = thompson_log(rng, rates, count, step=count // 50, sale=sale)
        weights = (arm == 0) / probability  # the worse arm, which the bandit starves
        _, low, high = Rewards(reward, np.ones(count), 0.05, is_adaptive=True).worth(weights).value
        covered.append(low <= rates[0] <= high)
        widths.append((high - low) / (2 * 1.96 * (weights * reward).std() / np.sqrt(count)))
    assert np.mean(covered) >= 0.94 and np.median(widths) <= 2


def test_every_kind_of_policy_on_a_contextual_bandits_log(tmp_path):
    rng, logger = np.random.default_rng(0), ba.ContextualBandit(ARMS, rng=0)
    frame = people(rng, 30_000)
    rates = rates_of(frame, 0.3)
    play(logger, frame, rates, rng)
    logger.choose(frame[:10])
    rule, other = ba.target(a_test(1, 9000, 0.3)).rule, ba.ContextualBandit(ARMS, start=EVEN)
    by_rule = rates[np.arange(len(frame)), [ARMS.index(arm) for arm in rule.choose(frame)]].mean()
    rule.save(tmp_path / "rule.json")
    other.save(tmp_path / "bandit.json")
    logger.log().write_csv(tmp_path / "log.csv")
    logger.save(tmp_path / "logger.json")
    assert ba.evaluate(tmp_path / "logger.json", "B").value == ba.evaluate(logger, "B").value
    with pytest.raises(ba.InputError, match=r"Open it with ContextualBandit\.load"):
        ba.Bandit.load(tmp_path / "logger.json")
    by_bandit = (other.probabilities(frame) * rates).sum(axis=1).mean()
    truths = [
        ("B", rates[:, 1].mean()),
        ({"B": 0.9, "C": 0.1}, rates.mean(axis=0) @ [0, 0.9, 0.1]),
        (rule, by_rule),
        (tmp_path / "rule.json", by_rule),
        (
            lambda person: "C" if person["age"] < 30 else {"B": 1},
            np.where(frame["age"] < 30, rates[:, 2], rates[:, 1]).mean(),
        ),
        (other, by_bandit),
        (tmp_path / "bandit.json", by_bandit),
    ]
    for policy, truth in truths:
        found = ba.evaluate(logger, policy)
        assert found.interval[0] < truth < found.interval[1] and found.decisions == 30_000
        assert ba.evaluate(tmp_path / "log.csv", policy).value == pytest.approx(found.value)
    with pytest.raises(ba.InputError, match="these very decisions"):
        ba.evaluate(tmp_path / "log.csv", logger)


@pytest.mark.parametrize("values", [False, True])
def test_a_bandit_gives_what_a_log_of_its_decisions_does(values):
    bandit, rng, rows = ba.Bandit(["A", "B"], values=values, rng=0), np.random.default_rng(0), []
    for _ in range(3000):
        decision = bandit.decide()
        reward = (rng.random() < 0.3 + 0.02 * (decision.arm == "B")) * (
            rng.uniform(5, 9) if values else 1
        )
        bandit.update(decision, reward)
        rows.append(decision._asdict() | {"reward": reward})
    own, by_rows = ba.evaluate(bandit, "A"), ba.evaluate(pl.DataFrame(rows), "A")
    assert (own.value, *own.interval) == pytest.approx((by_rows.value, *by_rows.interval), rel=2e-3)


@pytest.mark.parametrize("max_value", [None, 50])
def test_both_exports_of_the_service_are_logs(tmp_path, max_value):
    service, rng, earned = InAThread(str(tmp_path / "service.db")), np.random.default_rng(0), []
    try:
        service.create(
            arms=["A", "=B"], weights={"A": 1, "=B": 3}, max_value=max_value, window_seconds=60
        )
        for period in range(3):
            units = [f"{period}-{n}" for n in range(500)]
            pairs = [
                (unit, arm, int(rng.random() < 0.3) * (7 if max_value else 1))
                for unit, arm in zip(units, service.arms_of(units), strict=True)
            ]
            service.post(
                "convert/batch",
                conversions=[{"unit": unit, "value": value} for unit, _, value in pairs],
            )
            earned += [value for _, arm, value in pairs if arm == "=B" and period < 2]
            service.wait(3600)
        found = [
            ba.evaluate(service.get(f"/{kind}.csv").content, "=B") for kind in ("rows", "tally")
        ]
    finally:
        service.stop()
    for own in found:
        assert (own.value, own.decisions) == (pytest.approx(np.mean(earned)), 1000)
    assert found[0].interval == pytest.approx(found[1].interval)


def test_conversions_that_came_early_do_not_count_before_their_misses():
    late = pl.int_range(pl.len()) >= 8000
    log = EVEN.with_columns(reward=pl.when(~late | (pl.col("reward") == 1)).then("reward"))
    assert ba.evaluate(log).value == pytest.approx(EVEN[:8000]["reward"].mean(), abs=3e-4)
    only_ones = EVEN.with_columns(reward=pl.when(pl.col("reward") == 1).then(1))
    assert ba.evaluate(only_ones).value == pytest.approx(EVEN["reward"].mean())


@pytest.mark.parametrize(
    ("log", "policy", "cause"),
    [
        (
            EVEN.with_columns(
                probability=pl.when(pl.int_range(pl.len()) == 4).then(0).otherwise("probability")
            ),
            "A",
            "In row 5, probability is not above 0",
        ),
        (EVEN.drop("probability"), "A", "chance that the chosen arm had"),
        (EVEN.with_columns(probability=0.1), "A", "times as often as their probabilities"),
        (
            EVEN.filter((pl.col("arm") != "C") | (pl.col("device") == "desk")),
            lambda own: "C" if own["device"] == "phone" else "A",
            "cannot speak for that policy",
        ),
        (EVEN, "D", "never chose"),
        (EVEN, {"A": 0.5}, "add up to 1"),
        (EVEN, 0.5, "no policy"),
        (EVEN.select("arm", "reward", "probability"), lambda own: "A", "has none"),
        (
            EVEN.with_columns(
                reward=pl.when(pl.int_range(pl.len()) == 7)
                .then(pl.lit("lots"))
                .otherwise(pl.col("reward").cast(pl.String))
            ),
            "A",
            "In row 8, reward is no number",
        ),
    ],
)
def test_refusals(log, policy, cause):
    with pytest.raises(ba.InputError, match=cause):
        ba.evaluate(log, policy)


def test_the_command_and_its_report(command, tmp_path):
    file, report = tmp_path / "log.csv", tmp_path / "report.html"
    EVEN.rename({"arm": "Action", "reward": "click", "probability": "Propensity Score"}).write_csv(
        file
    )
    status, out, _ = command("evaluate", file, "--policy", "B", "--report", report)
    assert status == 0 and out.startswith("With B for everyone") and "Dashed" in report.read_text()
    assert json.loads(command("evaluate", file, "--json")[1])["value"] == pytest.approx(
        EVEN["reward"].mean()
    )


def test_a_weak_arm_beside_strong_ones_has_a_range_that_holds():
    covered = []
    for seed in range(40):
        rng, bandit = np.random.default_rng(seed), ba.ContextualBandit(ARMS, rng=seed)
        play(bandit, people(rng, 8000), np.tile([0.75, 0.3, 0.03], (8000, 1)), rng, step=100)
        covered += [
            own.interval[0] <= 0.03 <= own.interval[1]
            for own in bandit.analyze().arms
            if own.policy == "C"
        ]
    assert len(covered) > 20 and np.mean(covered) >= 0.94


def test_what_a_bandit_may_not_choose_has_not_settled_or_began_with_is_not_judged():
    bandit = ba.ContextualBandit(ARMS, start=EVEN, rng=0)
    with pytest.raises(ba.InputError, match="these very decisions"):
        ba.evaluate(EVEN, bandit)
    decisions = bandit.choose(people(np.random.default_rng(0), 500)) + bandit.choose(
        [{"age": 9}] * 10, among=["B"]
    )
    bandit.update(decisions[1::2], 1)
    with pytest.raises(ba.InputError, match="No decision is settled"):
        ba.evaluate(bandit, "B")
    bandit.update(decisions[::2], 0)
    with pytest.raises(ba.InputError, match="in 10 decisions it had only one arm"):
        ba.evaluate(bandit, "C")
    assert {own.policy for own in bandit.analyze().arms} <= {"B"}


def test_one_probability_for_all_rows_and_a_log_of_conversions_alone():
    assert (
        ba.evaluate(EVEN.drop("probability"), "B", probability=1 / 3).interval
        == ba.evaluate(EVEN, "B").interval
    )
    with pytest.raises(ba.InputError, match="earned nothing too"):
        ba.evaluate(EVEN.filter(reward=1))
