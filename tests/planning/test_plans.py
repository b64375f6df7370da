import math

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.power import TTestIndPower
from statsmodels.stats.proportion import power_proportions_2indep
from twins import revenue, tally_of_values

import bestarm as ba
from bestarm.analysis.comparison import Comparison
from bestarm.analysis.design import assess
from bestarm.analysis.settings import Settings
from bestarm.reading import Reading


def test_published_sizes():
    assert ba.plan("2%", "3%").per_arm == 3826
    assert ba.plan(0.011, 0.0121, alternative="one-sided").per_arm == pytest.approx(
        116_600, rel=0.001
    )


@given(st.floats(0.01, 0.6), st.floats(0.05, 0.5), st.integers(500, 10**5), st.sampled_from([1, 2]))
def test_the_formula_for_rates_matches_statsmodels(baseline, lift, per_arm, ratio):
    plan = ba.plan(
        baseline,
        lift=lift,
        per_arm=per_arm,
        split=[ratio, 1],
        alternative="greater",
        method="formula",
    )
    control, variant = plan.sizes
    theirs = power_proportions_2indep(
        baseline * lift, baseline, variant, control / variant, alternative="larger"
    )
    assert plan.power == pytest.approx(theirs.power, abs=1e-9)


@pytest.mark.parametrize("effect", [0.05, 0.3, 1.0])
def test_the_formula_for_means_matches_statsmodels(effect):
    theirs = TTestIndPower().solve_power(effect, alpha=0.05, power=0.9)
    assert ba.plan(10, 10 + 4 * effect, sd=4, power=0.9).per_arm == math.ceil(theirs)


@pytest.mark.parametrize("given", [{"baseline": 0.05}, {"baseline": 40, "sd": 25, "arms": 4}])
def test_any_three_give_back_the_fourth(given):
    size = ba.plan(**given, lift=0.08, power=0.9, alpha=0.02).per_arm
    assert ba.plan(**given, lift=0.08, per_arm=size, alpha=0.02).power == pytest.approx(
        0.9, abs=1e-3
    )
    assert ba.plan(**given, per_arm=size, power=0.9, alpha=0.02).lift == pytest.approx(
        0.08, rel=1e-3
    )
    assert ba.plan(**given, lift=0.08, per_arm=size, power=0.9).alpha == pytest.approx(
        0.02, rel=0.01
    )


def share_won(tallies, lower_is_better=False):
    """By the rule that `analyze` applies; the second arm is the better one."""
    settings = Settings(split="platform", lower_is_better=lower_is_better)
    comparisons = (
        Comparison(tally, assess(Reading.of_tally(tally, False), settings), settings)
        for tally in tallies
    )
    return np.mean([own.standing.winner == 1 for own in comparisons])


@pytest.mark.parametrize("split", ["1/1", "1/1/1", "/".join("1" * 8), "90/10"])
@pytest.mark.parametrize(
    ("baseline", "target"), [(0.002, 0.0024), (0.002, 0.008), (0.1, 0.07), (0.6, 0.85)]
)
def test_planned_rates_get_their_power_from_the_verdict(baseline, target, split):
    plan, rng = ba.plan(baseline, target, split=split), np.random.default_rng(0)
    rates = np.where(np.arange(len(plan.sizes)) == 1, target, baseline)
    tallies = (
        ba.Tally.from_counts(hits, plan.sizes)
        for hits in rng.binomial(plan.sizes, rates, (5000, rates.size))
    )
    assert share_won(tallies, target < baseline) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("split", ["1/1", "1/1/1", "/".join("1" * 8), "80/20"])
def test_planned_revenue_gets_its_power_from_the_verdict(split):
    rng = np.random.default_rng(0)
    past = revenue(rng, 20_000, rate=0.2)
    plan = ba.plan(past=past, lift="120%", split=split)
    arms = [(size, 2.2 if at == 1 else 1) for at, size in enumerate(plan.sizes)]
    tallies = (
        tally_of_values([[rng.choice(past, size) * scale for size, scale in arms]])
        for _ in range(4000)
    )
    is_formula_close = split == "1/1/1"
    assert (plan.method == "simulated" and "Simulated" in str(plan)) != is_formula_close
    assert share_won(tallies) == pytest.approx(0.8, abs=0.02)


def test_days_weeks_and_nearby_choices():
    plan = ba.plan("2%", lift="50%", daily=500)
    assert (plan.days, plan.weeks) == (16, 3)
    assert [choice.per_arm for choice in plan.nearby[:3:2]] == [ba.plan(0.02, 0.025).per_arm, 3826]
    assert 0.7 * plan.total < plan.typical["sequential"] < 1.6 * plan.total


def test_what_a_sequential_test_needs_does_not_depend_on_the_planned_size():
    assert ba.plan(0.1, 0.2, per_arm=10**6).typical == ba.plan(0.1, 0.2).typical


def test_a_lift_raises_negative_values_and_an_undefined_test_does_not_reject():
    found = ba.power([-1, -2, -3], lift=0.2, per_arm=3, test=lambda a, b: math.nan, n_simulations=9)
    assert (found.means[1], found.power) == (pytest.approx(ba.plan(-2, lift=0.2, sd=1).target), 0)


def test_a_plan_of_years_says_so(command):
    text = command("plan", "--baseline", "1%", "--lift", "5%", "--daily", 300).text
    soon = ba.plan("1%", days=28, daily=300, method="formula").lift
    assert f"years, too long for a test. Four weeks could find only a lift of {soon:.0%}" in text


@pytest.mark.parametrize(
    "text",
    [
        "date,visitors,orders\n2025-03-01,1000,20\n2025-03-02,900,25\n2025-03-03,1100,15\n",
        "date,device,visitors,orders\n2025-03-01,phone,1400,10\n2025-03-01,desk,600,30\n2025-03-02,phone,0,0\n2025-03-03,desk,1000,20\n",
        "date,variant,visitors,orders\n2025-03-01,new,600,90\n2025-03-01,control,600,12\n2025-03-02,control,400,8\n2025-03-02,new,400,70\n",
    ],
)
def test_past_data_gives_the_baseline_and_the_traffic(command, write, text):
    found = command("plan", "--from", write(text), "--target", "3%", "--json").json
    assert (found["baseline"], found["per_arm"], found["daily"]) == (0.02, 3826, 1000)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--baseline 2 --lift 20%", "could mean 2% or 200%"),
        ("--baseline 2% --lift 1", "could mean 1% or 100%"),
        ("--baseline 2% --lift 0", "lift is zero"),
        ("--baseline 60% --lift 90%", "outside 0 to 100%"),
        ("--baseline 2% --target 120%", "between 0 and 100%"),
        ("--baseline 2% --lift 20% --power 3%", "not above α"),
        ("--baseline 2%", "Too little"),
        ("--lift 2%", "baseline is missing"),
        ("--baseline 2% --lift 9% --per-arm 99 --power 80% --alpha 5%", "all given"),
        ("--baseline 90% --per-arm 5", "No effect reaches"),
        ("--box= --effect 1 --per-arm 9", "empty"),
        ("--box 1,2.5 --effect 1 --per-arm 9 --test fisher", "0 and 1"),
    ],
)
def test_bad_input_exits_2(command, flags, cause):
    status, _, err = command("plan", *flags.split())
    assert status == 2 and cause in err


def test_an_undecided_test_says_what_more_it_needs(write):
    rows = [
        f"2025-03-0{day},{arm},500,{hits}" for day in (1, 2) for arm, hits in (("A", 10), ("B", 11))
    ]
    verdict = ba.analyze(write("\n".join(["date,arm,visitors,orders", *rows]))).verdict
    more = ba.plan(0.021, lift=0.2).total - 2000
    assert verdict.still_needed.visitors == pytest.approx(more, rel=0.01)
    assert verdict.still_needed.days == math.ceil(verdict.still_needed.visitors / 1000)
    assert "A lift of 20% would take about 38,000 more visitors" in verdict.text


def test_what_a_sequential_test_still_needs_is_about_enough():
    needed = ba.analyze(
        {"A": (5, 100), "B": (5, 100)}, sequential=True
    ).verdict.still_needed.visitors
    runs = ba.simulate(
        [0.05, 0.06], ba.policies.Uniform(), trials=needed, refresh=needed // 30, rng=0
    ).one()
    assert (runs.winner == 1).mean() == pytest.approx(0.8, abs=0.07)


def exact_power(test, n=25):
    a, b = np.mgrid[: n + 1, : n + 1].reshape(2, -1)
    chances = scipy.stats.binom.pmf(a, n, 0.2) * scipy.stats.binom.pmf(b, n, 0.33)
    return sum(
        p
        for p, x, y in zip(chances, a, b, strict=True)
        if p > 1e-7 and x != y and test([[x, n - x], [y, n - y]]).pvalue <= 0.05
    )


def test_resampled_power_of_rates_matches_enumeration():
    by_z = exact_power(lambda table: scipy.stats.chi2_contingency(table, correction=False))
    assert by_z == pytest.approx(0.187, abs=5e-4)
    by_fisher = exact_power(scipy.stats.fisher_exact)
    for test, expected in {
        "z": by_z,
        "chi-square": by_z,
        "fisher": by_fisher,
        "permutation": by_fisher,
    }.items():
        found = ba.power(
            [1] * 20 + [0] * 80, 0.33, per_arm=25, test=test, n_simulations=100_000, rng=0
        )
        assert abs(found.power - expected) < 3.5 * found.standard_error


@pytest.mark.parametrize("alternative", ["two-sided", "greater"])
@pytest.mark.parametrize(
    ("test", "per_arm"), [("welch", 20), ("permutation", 12), ("permutation", 250)]
)
def test_resampled_power_of_values_matches_running_the_test(test, per_arm, alternative):
    box = np.random.default_rng(0).gamma(4, size=300) + 1e6
    run = {
        "welch": lambda a, b: scipy.stats.ttest_ind(b, a, equal_var=False, alternative=alternative),
        "permutation": lambda a, b: ba.stats.permutation_test(
            b, a, n_resamples=599, alternative=alternative, rng=int(a[0] * 1e6)
        ),
    }[test]
    common = {
        "effect": 6 / math.sqrt(per_arm),
        "per_arm": per_arm,
        "alternative": alternative,
        "rng": 0,
    }
    fast, plain = (
        ba.power(box, test=test, n_simulations=20_000, **common),
        ba.power(box, test=run, n_simulations=2500, **common),
    )
    assert abs(fast.power - plain.power) < 3.5 * plain.standard_error


def test_resampling_finds_the_size_and_a_rising_curve():
    found = ba.power(np.random.default_rng(0).normal(size=50_000), effect=0.3, test="welch", rng=0)
    assert found.per_arm == pytest.approx(
        TTestIndPower().solve_power(0.3, alpha=0.05, power=0.8), rel=0.04
    )
    assert sorted(point.power for point in found.curve) == [point.power for point in found.curve]


def test_days_without_visitors_count_towards_the_traffic(write):
    rows = [
        f"2026-03-{day:02},{0 if day % 7 in (0, 1) else 280},{0 if day % 7 in (0, 1) else 14}"
        for day in range(2, 16)
    ]
    plan = ba.plan(past=write("\n".join(["date,visitors,conversions", *rows])), lift="20%")
    assert plan.daily == 200


def test_no_days_are_promised_when_new_visitors_run_out():
    rng = np.random.default_rng(0)

    def past(audience):
        return {
            "user_id": rng.integers(0, audience, 7000),
            "date": [f"2026-03-{day + 1:02}" for day in range(14) for _ in range(500)],
            "converted": rng.binomial(1, 0.02, 7000),
        }

    small = ba.plan(past=past(2000), lift="10%")
    assert small.days is None and "New visitors are running out" in str(small)
    assert small.audience.everyone == pytest.approx(2000, rel=0.05)
    large = ba.plan(past=past(200_000), lift="10%")
    assert large.audience is None and large.daily == pytest.approx(491, abs=5)
