"""Tests that were randomized by account, shop or time slot."""

import numpy as np
import polars as pl
import pytest
import scipy.stats
from designs import ARMS, accounts, by_day, shares_won, switchback
from twins import assert_replays, at_most, same

import bestarm as ba


def one_test(per_arm=30, **keywords):
    return accounts(np.random.default_rng(1), per_arm, size_sd=0.7, **keywords)


def plain_jackknife(frame, metric, cluster, size=pl.len):
    """Leave each cluster out in turn, and return Welch's p with (Σn)²/Σn² − 1 degrees an arm."""
    parts = []
    for arm in ARMS:
        own = frame.filter(variant=arm)
        without = [
            own.filter(pl.col(cluster) != key).select(metric).item()
            for key in own[cluster].unique()
        ]
        sizes = own.group_by(cluster).agg(n=size())["n"].to_numpy() * 1.0
        variance = np.var(without) * (len(without) - 1)
        parts.append((own.select(metric).item(), variance, sizes.sum() ** 2 / (sizes @ sizes) - 1))
    means, variances, dofs = np.array(parts).T
    dof = variances.sum() ** 2 / (variances**2 / dofs).sum()
    return 2 * scipy.stats.t.sf(abs(means[1] - means[0]) / np.sqrt(variances.sum()), dof)


def test_accounts_are_found_and_compared_by_the_jackknife():
    frame = one_test()
    result = assert_replays(frame)
    assert (result.spec.cluster, result.cluster) == ("account_id", "account")
    expected = plain_jackknife(frame, pl.col("converted").mean(), "account_id")
    assert result.verdict.pvalue == pytest.approx(expected)
    assert result.tests["welch"].pvalue == pytest.approx(expected)
    assert "the 60 accounts that were randomized" in result.verdict.text
    assert "in 60 accounts fits" in result.checks["split"].text
    assert sum(arm.visitors for arm in result.arms) == len(frame)
    assert ba.analyze(result.tally).verdict.pvalue == result.verdict.pvalue


def with_orders(frame):
    rng, account = np.random.default_rng(2), frame["account_id"].to_numpy()
    wealth = rng.lognormal(3, 0.5, account.max() + 1)[account]
    orders = rng.poisson(2, len(frame))
    return frame.with_columns(
        orders=orders,
        revenue=orders * wealth * rng.lognormal(0, 0.2, len(frame)),
        past_revenue=2 * wealth * rng.lognormal(0, 0.2, len(frame)),
        device=rng.choice(["phone", "desk"], len(frame)),
    )


def test_a_ratio_is_a_ratio_of_the_clusters_totals():
    frame = with_orders(one_test())
    ratio = pl.col("revenue").sum() / pl.col("orders").sum()
    expected = plain_jackknife(frame, ratio, "account_id", size=pl.col("orders").sum)
    assert ba.analyze(frame, value="revenue/orders").verdict.pvalue == pytest.approx(expected)


def test_a_covariate_is_checked_and_saves_variance_by_cluster():
    frame = with_orders(one_test())
    plain, adjusted = (
        ba.analyze(frame, value="revenue", covariate=own) for own in (None, "past_revenue")
    )
    assert adjusted.checks["covariate"].passed
    expected = plain_jackknife(frame, pl.col("past_revenue").mean(), "account_id")
    assert adjusted.checks["covariate"].pvalue == pytest.approx(expected, abs=0.03)
    widths = [
        np.ptp(own.arms[0].interval) + np.ptp(own.arms[1].interval) for own in (plain, adjusted)
    ]
    assert adjusted.variance_saved > 0.7
    assert (widths[1] / widths[0]) ** 2 == pytest.approx(1 - adjusted.variance_saved, rel=0.1)


@pytest.mark.parametrize("engine", ["csv", "pandas", "duckdb", "spark"])
def test_every_engine_finds_and_counts_the_same_clusters(engine, needs, request, tmp_path):
    frame = with_orders(one_test(150))
    frame = pl.concat([frame, frame.head(300)]).sort("variant", "account_id")
    frame.write_parquet(path := tmp_path / "accounts.parquet")
    frame.write_csv(text := tmp_path / "accounts.csv")
    source = {
        "csv": lambda: text,
        "pandas": lambda: needs("pandas").read_csv(text),
        "duckdb": lambda: needs("duckdb").read_parquet(str(path)),
        "spark": lambda: request.getfixturevalue("spark").read.parquet(str(path)),
    }[engine]()
    keywords = {"value": "revenue/orders", "covariate": "past_revenue", "segment": "device"}
    found = ba.analyze(source, **keywords)
    assert found.cluster == "account"
    assert same(found.to_dict(), ba.analyze(frame, **keywords).to_dict())


def test_totals_by_shop_give_what_their_visitors_give():
    frame = one_test()
    totals = frame.group_by("variant", shop="account_id").agg(
        visitors=pl.len(), conversions=pl.col("converted").sum()
    )
    assert ba.analyze(totals).verdict.pvalue == pytest.approx(ba.analyze(frame).verdict.pvalue)


def test_a_unit_in_no_cluster_is_one_of_its_own():
    frame, is_alone = one_test(), pl.col("user_id") % 5 == 0
    blank = frame.with_columns(account_id=pl.when(~is_alone).then("account_id"))
    own = blank.with_columns(pl.col("account_id").fill_null(1000 + pl.col("user_id")))
    found, expected = (ba.analyze(table, split="platform") for table in (blank, own))
    assert found.cluster == "account"
    assert found.verdict.pvalue == pytest.approx(expected.verdict.pvalue)


def test_the_largest_groups_in_one_arm_are_the_clusters():
    frame = one_test().with_columns(
        school="account_id", classroom=pl.col("account_id") * 2 + pl.col("user_id") % 2
    )
    assert ba.analyze(frame.drop("account_id")).spec.cluster == "school"


def test_a_column_with_no_telling_name_is_asked_about_only_if_it_matters():
    rng = np.random.default_rng(0)
    page = rng.integers(0, 10, 8000)

    def visits(rates):
        converted = (rng.random(page.size) < np.array(rates)[page]).astype(int)
        names = np.char.add("/landing/", page.astype(str))
        return pl.DataFrame({"variant": ARMS[page % 2], "url": names, "converted": converted})

    clear = ba.analyze(visits([0.1, 0.2] * 5))
    assert (clear.verdict.winner, clear.cluster) == ("treatment", None)
    assert "Each url lies in one arm" in str(clear)
    with pytest.raises(ba.Question, match="Each url lies in one arm") as asked:
        ba.analyze(one_page_is_good := visits([0.1] * 9 + [0.5]))
    assert [choice.value for choice in asked.value.choices] == ["none", "url"]
    assert ba.analyze(one_page_is_good, cluster="url").verdict.winner is None


@pytest.mark.parametrize("rows", [400, 30_000])
@pytest.mark.parametrize("order", ["user_id", "variant", "store", "seen"])
@pytest.mark.parametrize("share", [0.5, 0.03])
def test_columns_that_cut_across_the_arms_are_no_clusters(rows, order, share):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "user_id": np.arange(rows),
            "store": rng.integers(0, 30, rows),
            "account_id": rng.integers(0, rows // 3, rows),
            "seen": np.datetime64("2026-01-05", "ms") + 1000 * rng.integers(0, 10**6, rows),
            "variant": ARMS[(rng.random(rows) < share).astype(int)],
            "converted": rng.integers(0, 2, rows),
        }
    )
    assert ba.analyze(frame.sort(order)).spec.cluster == "none"


def test_a_visits_own_rows_make_no_cluster():
    rng, user = np.random.default_rng(0), np.repeat(np.arange(600), 5)
    first_seen = np.datetime64("2026-01-05", "ms") + 1000 * rng.integers(0, 10**6, 600)
    frame = pl.DataFrame(
        {
            "user_id": user,
            "session_id": user * 7,
            "timestamp": first_seen[user] + 1000 * np.arange(user.size) % 5000,
            "variant": ARMS[user % 2],
            "clicked": (rng.random(user.size) < 0.05).astype(int),
        }
    )
    assert ba.analyze(frame).spec.cluster == "none"


def test_small_clusters_are_found_in_a_shuffled_file_that_dwarfs_the_sample():
    frame = accounts(np.random.default_rng(0), 100_000, size_sd=0.1, typical_size=2.5)
    assert ba.analyze(frame.rename({"account_id": "pod_id"}), cluster="pod_id").cluster == "cluster"
    assert ba.analyze(frame).spec.cluster == "account_id"


def test_a_switchback_is_found_by_its_slots_or_by_its_times_alone():
    frame = switchback(np.random.default_rng(0))
    by_slot = assert_replays(frame)
    assert by_slot.verdict.pvalue == pytest.approx(
        plain_jackknife(frame, pl.col("revenue").mean(), "slot")
    )
    assert "revenue is compared per order" in " ".join(str(by_slot).split())
    runs = frame.sort("timestamp").with_columns(run=pl.col("variant").rle_id())
    expected = plain_jackknife(runs, pl.col("revenue").mean(), "run")
    as_text = pl.col("timestamp").dt.strftime("%m/%d/%Y %I:%M:%S %p")
    for times in (
        pl.col("timestamp"),
        as_text,
        pl.col("timestamp").cast(pl.String),
        pl.col("timestamp").dt.epoch("s"),
    ):
        by_time = ba.analyze(
            frame.drop("slot").with_columns(times).sample(fraction=1, shuffle=True, seed=0)
        )
        assert (by_time.spec.cluster, by_time.cluster) == ("timestamp", "time slot")
        assert by_time.verdict.pvalue == pytest.approx(expected)


def test_a_switchback_may_be_a_row_of_totals_for_each_hour():
    frame = switchback(np.random.default_rng(0), hours=1)
    frame = frame.with_columns(converted=pl.col("revenue") > 20).drop("revenue")
    totals = frame.group_by("variant", pl.col("timestamp").dt.truncate("1h")).agg(
        visitors=pl.len(), conversions=pl.col("converted").sum()
    )
    result = ba.analyze(totals)
    assert result.cluster == "time slot"
    assert result.verdict.pvalue == pytest.approx(ba.analyze(frame).verdict.pvalue)


def test_each_city_may_have_its_own_schedule_and_people_may_return():
    rng = np.random.default_rng(0)
    cities = [switchback(rng, slots=30).with_columns(city=pl.lit(name)) for name in "XYZ"]
    frame = pl.concat(cities).drop("order_id", "timestamp")
    frame = frame.with_columns(user_id=rng.integers(0, 300, len(frame)))
    result = ba.analyze(frame)
    assert set(result.spec.cluster) == {"city", "slot"}
    assert "the 90 time slots" in result.verdict.text
    assert sum(arm.visitors for arm in result.arms) == frame.n_unique(["user_id", "city", "slot"])


def test_an_arm_that_loses_orders_is_not_trusted_on_the_rest():
    frame = switchback(np.random.default_rng(0))
    verdict = ba.analyze(
        frame.filter((pl.col("variant") == "control") | (pl.col("revenue") > 20))
    ).verdict
    assert verdict.status == "untrusted"
    assert "time slots of treatment hold fewer orders" in verdict.text


def days_in(arms):
    conversions = np.random.default_rng(0).binomial(1000, [0.1, 0.2], (len(arms), 2))
    frame = by_day(np.full((len(arms), 2), 1000), conversions)
    return frame.filter(pl.col("variant") == pl.Series(ARMS[np.repeat(arms, 2)]))


def test_arms_that_take_turns_by_day_are_compared_by_day():
    result = ba.analyze(days_in([0, 1, 1, 0] * 4))
    assert (result.cluster, result.verdict.winner) == ("day", "treatment")


@pytest.mark.parametrize("days", [2, 7])
def test_a_before_and_after_is_untrusted(days):
    verdict = ba.analyze(days_in([0] * days + [1] * days)).verdict
    assert verdict.status == "untrusted"
    assert "it is a before and after. control ran only before" in verdict.text


def test_a_ramp_of_accounts_is_compared_within_its_weeks():
    rng, account = np.random.default_rng(0), np.repeat(np.arange(400), 10)
    week = account // 200
    arm = (account % 10 == 0) ^ (week == 1)
    frame = pl.DataFrame(
        {
            "user_id": np.arange(account.size),
            "account_id": account,
            "week": week + 1,
            "variant": ARMS[arm.astype(int)],
            "converted": (rng.random(account.size) < 0.1 + 0.3 * week).astype(int),
        }
    )
    result = ba.analyze(frame)
    assert result.arms[0].mean > 2 * result.arms[1].mean
    assert all(arm.interval[0] < arm.mean < arm.interval[1] for arm in result.arms)
    assert (result.split_moved, result.verdict.status) == (True, "undecided")


def test_each_of_several_tests_has_its_own_clusters():
    frames = {name: one_test(lift=lift) for name, lift in (("x", 0), ("y", 1))}
    both = pl.concat(own.with_columns(experiment=pl.lit(name)) for name, own in frames.items())
    for name, result in ba.analyze_each(both, by="experiment").items():
        assert result.verdict.pvalue == pytest.approx(ba.analyze(frames[name]).verdict.pvalue)


def test_what_cannot_allow_for_clusters_says_so():
    frame = one_test()
    result = ba.analyze(frame)
    with pytest.raises(ba.InputError, match="needs the visitors of each one"):
        ba.analyze(
            frame.filter(converted=1),
            exposed={"control": 900, "treatment": 900},
            cluster="account_id",
        )
    with pytest.raises(ba.InputError, match="one account may be in both"):
        result.tally + result.tally
    with pytest.raises(ba.InputError, match="randomized by account"):
        ba.Bandit(list(ARMS), start=result)
    one_each = frame.with_columns(city="variant")
    assert "too little data" in ba.analyze(one_each, cluster="city").verdict.text


@pytest.mark.parametrize("test", ["chi-square", "permutation"])
def test_a_single_test_does_not_take_clusters_as_independent(test, command, tmp_path):
    one_test().write_csv(path := tmp_path / "accounts.csv")
    assert "Whole accounts were randomized" in command("test", test, path).err
    assert command("test", test, path, "--cluster", "none").status == 0


def test_daily_looks_at_accounts_that_keep_growing_seldom_name_a_winner():
    rng, runs, named = np.random.default_rng(0), 60, 0
    for _ in range(runs):
        frame = accounts(rng, 40, size_sd=0.7, typical_size=20)
        looks = (frame.head(len(frame) * day // 8) for day in range(1, 9))
        named += any(ba.analyze(own, sequential=True).verdict.winner for own in looks)
    assert at_most(named / runs, 0.05, runs)
    assert shares_won(lambda rng: accounts(rng, 100, 0.8, 0.5), 20, sequential=True)[1] > 0.8


def test_rows_of_totals_that_nothing_tells_apart_may_be_clusters():
    frame = accounts(np.random.default_rng(4), 20, size_sd=0.3, typical_size=2000)
    totals = frame.group_by("variant", "account_id").agg(
        visitors=pl.len(), conversions=pl.col("converted").sum()
    )
    with pytest.raises(ba.Question, match="many rows of totals") as asked:
        ba.analyze(nameless := totals.drop("account_id"), split="platform")
    assert [choice.value for choice in asked.value.choices] == ["none", "rows"]
    by_row = assert_replays(nameless, cluster="rows")
    assert by_row.verdict.pvalue == pytest.approx(ba.analyze(totals).verdict.pvalue)


def test_a_named_cluster_that_holds_several_arms_is_not_called_randomized():
    user = np.arange(600)
    frame = pl.DataFrame(
        {"variant": ARMS[user % 2], "village": user // 50, "converted": user % 7 == 0}
    )
    assert (
        "12 villages. 12 of them hold several arms"
        in ba.analyze(frame, cluster="village").verdict.text
    )


def shared_villages(rng, villages, lift=0.0):
    """Each village has both arms, a level of its own, and a gap of its own between the arms."""
    village = np.repeat(np.arange(villages), 60)
    arm = np.arange(len(village)) % 2
    level, gap = rng.normal(10, 2, villages), rng.normal(lift, 0.5, villages)
    score = level[village] + arm * gap[village] + rng.normal(0, 0.3, len(village))
    return pl.DataFrame({"variant": ARMS[arm], "village": village, "score": score})


@pytest.mark.parametrize("villages", [4, 30])
def test_arms_that_share_their_clusters_get_the_paired_t_test(villages):
    frame = shared_villages(np.random.default_rng(3), villages, lift=0.3)
    frame = frame.with_columns(
        pl.col("score") + 4.0 * (pl.col("variant") == ARMS[1]) * (pl.col("village") % 2)
    )
    means = frame.pivot("variant", index="village", values="score", aggregate_function="mean")
    expected = scipy.stats.ttest_rel(*(means[arm] for arm in ARMS)).pvalue
    result = ba.analyze(frame, value="score", cluster="village")
    # Welch's degrees of freedom are a little fewer where the arms differ in spread.
    assert expected <= result.verdict.pvalue * (1 + 1e-9) < 2 * expected
    low, high = result.arms[0].interval
    assert high - low == pytest.approx(
        np.ptp(scipy.stats.ttest_1samp(means[ARMS[0]], 0).confidence_interval())
    )


def test_shared_clusters_keep_the_error_rate_and_gain_power():
    def share_won(lift):
        frames = (shared_villages(np.random.default_rng(run), 8, lift) for run in range(150))
        results = (ba.analyze(own, value="score", cluster="village") for own in frames)
        return np.mean([own.verdict.status == "winner" for own in results])

    assert at_most(share_won(0), 0.05, 150)
    assert share_won(0.8) > 0.7


def test_a_doubt_is_asked_if_it_would_withdraw_the_advice_to_stop():
    street = np.repeat(np.arange(60), 25)
    arm = street % 2
    rng = np.random.default_rng(0)
    rate = 0.4 + 0.07 * arm + rng.normal(0, 0.12, 60)[street]
    frame = pl.DataFrame(
        {
            "variant": ARMS[arm],
            "street": [f"s{at}" for at in street],
            "converted": rng.random(len(arm)) < rate,
        }
    )
    plain, by_street = (ba.analyze(frame, cluster=own).verdict for own in ("none", "street"))
    assert plain.winner == by_street.winner and plain.safe_to_stop and not by_street.safe_to_stop
    with pytest.raises(ba.Question, match="Each street lies in one arm"):
        ba.analyze(frame)


def test_the_days_of_a_lone_arm_are_no_clusters():
    assert ba.plan(past=days_in([0] * 14), lift="20%").clusters_per_arm is None
