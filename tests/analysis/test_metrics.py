import numpy as np
import polars as pl
import pytest
import tea_tasting as tt
from twins import at_most, revenue, tally_of_values

import bestarm as ba
from bestarm.analysis.decide import decide
from bestarm.analysis.settings import Settings
from bestarm.core.cells import Cells
from bestarm.core.metrics import Mean, Ratio
from bestarm.reading import Reading
from bestarm.stats.classical.interaction import lifts_differ


def shop(n=4000, seed=0, more=1.2, price=1.0):
    rng = np.random.default_rng(seed)
    keen, b = rng.gamma(2, 0.5, n), np.arange(n) % 2 == 1
    orders = rng.poisson(keen * np.where(b, more, 1))
    return pl.DataFrame(
        {
            "variant": np.where(b, "B", "A"),
            "orders": orders,
            "bought": 1 * (orders > 0),
            "revenue": orders * rng.gamma(5, 4, n) * np.where(b, price, 1),
            "past": rng.poisson(8 * keen) * 1.0,
            "device": rng.choice(["phone", "desk"], n),
        }
    )


@pytest.mark.parametrize(
    ("value", "covariate", "peer"),
    [
        ("revenue", None, tt.Mean("revenue")),
        ("revenue", "past", tt.Mean("revenue", "past")),
        ("bought", "past", tt.Mean("bought", "past")),
        ("revenue/orders", None, tt.RatioOfMeans("revenue", "orders")),
        ("revenue/orders", "past", tt.RatioOfMeans("revenue", "orders", "past")),
    ],
)
def test_estimates_and_intervals_match_tea_tasting(value, covariate, peer):
    theirs = tt.Experiment(m=peer).analyze(shop())["m"]
    primary = ba.analyze(shop(), value=value, covariate=covariate)
    (secondary,) = ba.analyze(shop(), value="orders", metrics=[value], covariate=covariate).metrics
    for a, b in (primary.arms, secondary.arms):
        assert (a.mean, b.mean, b.lift) == pytest.approx(
            (theirs.control, theirs.treatment, theirs.rel_effect_size), rel=1e-6
        )
        assert b.difference_interval == pytest.approx(
            (theirs.effect_size_ci_lower, theirs.effect_size_ci_upper), rel=1e-6
        )
        assert b.lift_interval == pytest.approx(
            (theirs.rel_effect_size_ci_lower, theirs.rel_effect_size_ci_upper), abs=0.003
        )
    assert secondary.arms[1].pvalue == pytest.approx(theirs.pvalue, rel=1e-6)


def test_a_harmed_guardrail_changes_the_recommendation():
    verdict = ba.analyze(shop(price=0.6), value="orders", guardrails="revenue").verdict
    assert (verdict.winner, verdict.recommended, verdict.guardrails_harmed) == (
        "B",
        None,
        ("revenue",),
    )
    assert (
        verdict.text.startswith("Do not ship B")
        and "Use B" not in verdict.text
        and "use B" not in verdict.text
    )
    assert (
        ba.analyze(shop(price=0.6), value="orders", guardrails="revenue:lower").verdict.recommended
        == "B"
    )
    assert (
        ba.analyze(
            shop().rename({"revenue": "errors"}), value="orders", guardrails="errors"
        ).verdict.recommended
        is None
    )


def analysis_of(columns, metrics, covariates=(), **settings):
    """`columns` is shaped (arms, visitors, columns). This skips the reading, to be quick."""
    gaps = columns - columns.mean(axis=1, keepdims=True)
    parts = (
        np.full(len(columns), columns.shape[1] * 1.0),
        columns.sum(axis=1),
        gaps.swapaxes(1, 2) @ gaps,
        columns.min(axis=1),
        columns.max(axis=1),
        np.stack([part.sum(axis=1) for part in (abs(columns), columns**2, columns != 0)], axis=-1),
    )
    names = tuple(map(str, range(columns.shape[2])))
    tally = ba.Tally(
        tuple("ABC"[: len(columns)]),
        ("1",),
        Cells(*(part[None] for part in parts)),
        names,
        (False,) * len(names),
    )
    return decide(Reading(tally, metrics=metrics, covariates=covariates), Settings(**settings))


def test_twenty_metrics_with_no_effect_seldom_raise_an_alarm():
    rng, runs = np.random.default_rng(0), 400
    metrics = tuple(Mean(str(at), at, guardrail=at % 2 == 0) for at in range(21))
    results = [analysis_of(revenue(rng, (2, 500, 21), 0.3), metrics).metrics for _ in range(runs)]
    assert at_most(
        np.mean([any(m.arms[1].significant for m in own) for own in results]), 0.05, runs
    )
    assert np.mean([any(m.arms[1].pvalue < 0.05 for m in own) for own in results]) > 0.4


@pytest.mark.parametrize(
    ("metric", "covariates", "truth"),
    [
        (Mean("m", 0), (2,), 0.32),
        (Ratio("r", 0, denominator=1), (), 0.1),
        (Ratio("r", 0, denominator=1), (2,), 0.1),
    ],
)
def test_intervals_cover(metric, covariates, truth):
    rng, runs, missed = np.random.default_rng(0), 1000, 0
    for _ in range(runs):
        keen = rng.gamma(2, 0.5, (2, 800))
        orders = rng.poisson(keen * [[1], [1.2]])
        columns = np.stack(
            [orders * rng.gamma(5, 4, (2, 800)) * [[1], [1.1]], orders, rng.poisson(8 * keen)],
            axis=-1,
        )
        low, high = analysis_of(columns, (metric,), covariates).arms[1].lift_interval
        missed += not low <= truth <= high
    assert at_most(missed / runs, 0.05, runs) and missed > 25


@pytest.mark.parametrize("lift", [1, 1.3])
@pytest.mark.parametrize("kind", ["rate", "rare", "revenue"])
def test_twenty_segments_with_one_lift_seldom_differ(kind, lift):
    rng, runs, alarms = np.random.default_rng(0), 600, 0
    n, levels = (
        np.repeat(rng.integers(50, 1500, (20, 1)), 2, axis=1),
        rng.uniform(0.3, 2, (20, 1)) * [1, lift],
    )
    for _ in range(runs):
        if kind == "revenue":
            cells = [
                [revenue(rng, size, 0.15, level) for size, level in zip(*row, strict=True)]
                for row in zip(n, levels, strict=True)
            ]
            tally = tally_of_values(cells)
        else:
            tally = ba.Tally.from_counts(
                rng.binomial(n, levels * (0.2 if kind == "rate" else 0.01)), n
            )
        alarms += (
            lifts_differ(tally.visitors, tally.total / n, tally.squares, tally.is_rate).pvalue
            < 0.05
        )
    assert at_most(alarms / runs, 0.05, runs)


def test_a_win_on_phones_only_is_found_and_a_skewed_segment_fails():
    rows = [
        ("A", "phone", 5000, 250),
        ("B", "phone", 5000, 400),
        ("A", "desk", 5000, 500),
        ("B", "Desk", 5000, 505),
        ("A", None, 200, 9),
        ("B", None, 100, 5),
    ]
    result = ba.analyze(
        pl.DataFrame(rows, ["arm", "device", "visitors", "orders"], orient="row"), segment="device"
    )
    assert result.segments.differ and "differs by device" in result.verdict.text
    assert {s.name: s.arms[1].significant for s in result.segments.each} == {
        "desk": False,
        "phone": True,
        "(blank)": False,
    }
    assert result.segments.each[1].arms[1].lift == pytest.approx(0.6)
    assert result.checks["split_by_segment"].text == "The split is off for (blank)."
    assert "no sign" in ba.analyze(shop(), value="revenue", segment="device").segments.text


def test_visitors_without_a_past_are_kept():
    frame = shop().with_columns(past=pl.when(pl.int_range(4000) % 5 > 0).then("past"))
    result = ba.analyze(frame, value="orders", covariate="past")
    design = np.column_stack([np.ones(4000), frame["past"].fill_null(0), frame["past"].is_null()])
    residuals = (
        frame["orders"].to_numpy() - design @ np.linalg.lstsq(design, frame["orders"].to_numpy())[0]
    )
    assert [arm.visitors for arm in result.arms] == [2000, 2000]
    assert result.arms[1].difference == pytest.approx(
        residuals[1::2].mean() - residuals[::2].mean()
    )
    assert result.variance_saved == pytest.approx(
        1 - residuals.var() / frame["orders"].var(), abs=0.01
    )


def test_a_covariate_that_the_test_moved_fails_and_is_not_used():
    frame = shop(more=1.5)
    result = ba.analyze(frame, value="revenue", covariate="orders")
    assert not result.checks["covariate"].passed and result.variance_saved is None
    assert result.arms[1].lift_interval == pytest.approx(
        ba.analyze(frame, value="revenue").arms[1].lift_interval, rel=1e-12
    )


def test_sums_keep_their_precision_near_a_billion():
    rng = np.random.default_rng(0)
    past, noise = rng.normal(size=(2, 100_000))
    small = pl.DataFrame(
        {"arm": ["A", "B"] * 50_000, "y": past + noise, "x": past, "z": noise}
    ).with_columns(pl.when(pl.col("z") < 2).then(pl.col("x", "z")))
    large = small.with_columns(pl.col("x", "y", "z") + 1e9)
    near, far = (
        ba.analyze(frame, value="y", covariate="x", metrics="z") for frame in (small, large)
    )
    assert far.variance_saved == pytest.approx(near.variance_saved, abs=1e-6)
    assert far.arms[1].difference_interval == pytest.approx(
        near.arms[1].difference_interval, abs=1e-5
    )
    assert far.metrics[0].arms[1].difference_interval == pytest.approx(
        near.metrics[0].arms[1].difference_interval, abs=1e-5
    )
    assert near.metrics[0].arms[0].mean == pytest.approx(
        ba.analyze(small.select("arm", "z")).arms[0].mean, abs=0.01
    )


def test_the_visitor_is_the_unit_of_a_ratio_and_of_a_cap():
    rng = np.random.default_rng(0)
    user = rng.integers(0, 400, 3000)
    views = pl.DataFrame(
        {
            "user_id": user,
            "arm": np.where(user % 2, "B", "A"),
            "clicks": rng.binomial(1, user % 7 / 10),
            "views": 1,
        }
    )
    users = views.group_by("user_id", "arm").sum()
    by_row, by_user = (ba.analyze(frame, value="clicks/views").arms[1] for frame in (views, users))
    assert by_row.lift_interval == pytest.approx(by_user.lift_interval)
    capped = users.with_columns(pl.col("views").clip(None, np.quantile(users["views"], 0.9)))
    assert ba.analyze(views, value="views", cap="90%").arms[1].mean == pytest.approx(
        ba.analyze(capped, value="views").arms[1].mean
    )


def test_an_unusable_metric_blocks_no_other(write):
    frame = shop().with_columns(
        same=1, empty=None, zero=0, text=pl.lit("oops"), rounds=pl.col("past").replace(8, None)
    )
    frame[7, "revenue"] = 1e5
    result = ba.analyze(
        write(frame.write_csv()),
        metrics="bought,same,empty,revenue/zero,text,revenue,rounds",
        blank="skip",
    )
    errors = [metric.error or "" for metric in result.metrics]
    assert all(
        cause in error
        for cause, error in zip(
            ("same for every", "empty", "denominator", "Row 2 (arm A) has 'oops'"),
            errors,
            strict=False,
        )
    )
    assert errors[4:] == ["", ""] and result.verdict.winner == "B" and result.tally.is_rate
    assert result.metrics[5].arms[0].mean == pytest.approx(
        frame.filter(variant="A")["rounds"].mean()
    )
    assert "100,000 in revenue" in result.checks["outliers"].text


def test_further_counts_in_a_table_of_totals(command, write, tmp_path):
    path = write("ad,impressions,clicks,purchases\nA,9000,300,60\nB,9000,450,25\n")
    found = command(
        "analyze",
        path,
        "--metric",
        "clicks",
        "--guardrail",
        "purchases",
        "--json",
        "--report",
        tmp_path / "r.html",
    ).json
    assert (found["verdict"]["winner"], found["verdict"]["guardrails_harmed"]) == (
        "B",
        ["purchases"],
    )
    assert "Lift in each guardrail" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"covariate": "revenue"}, "revenue itself"),
        ({"covariate": "twice"}, "revenue itself"),
        ({"covariate": "zero"}, "same for every visitor"),
        ({"covariate": "spoilt"}, "not a number"),
        ({"segment": "twice"}, "limit is 100 segments"),
        ({"value": "revenue/zero"}, "denominator"),
        ({"metrics": "profit"}, "no column 'profit'"),
        ({"cap": 99}, "percent sign"),
    ],
)
def test_bad_input(keywords, cause):
    with pytest.raises(ba.InputError, match=cause):
        ba.analyze(
            shop().with_columns(
                zero=0,
                twice=2 * pl.col("revenue"),
                spoilt=pl.col("past").cast(str).replace("8.0", "oops"),
            ),
            **{"value": "revenue"} | keywords,
        )


def test_a_plan_uses_the_covariates_saving():
    past = shop(20_000, more=1).drop("variant")
    plain, adjusted = (
        ba.plan(past=past, value="orders", lift="5%", **more)
        for more in ({}, {"covariate": "past"})
    )
    assert adjusted.per_arm / plain.per_arm == pytest.approx(
        1 - np.corrcoef(past["orders"], past["past"])[0, 1] ** 2, abs=0.002
    )


def days_of_ads():
    rng = np.random.default_rng(4)
    return pl.DataFrame(
        {
            "variant": np.repeat(["A", "B"], 30),
            "date": [f"2026-01-{day:02}" for day in range(1, 31)] * 2,
            "spend": rng.uniform(900, 1100, 60).round(2),
            "impressions": rng.integers(9000, 11_000, 60),
            "purchases": rng.integers(180, 220, 60),
        }
    )


def test_a_ratio_leaves_out_a_day_that_was_not_recorded():
    days = days_of_ads()
    known = days[1:30]
    days[0, "purchases"] = None
    skipped, as_zero = (
        ba.analyze(days, value="purchases/spend", blank=own) for own in (None, "zero")
    )
    assert skipped.arms[0].mean == pytest.approx(known["purchases"].sum() / known["spend"].sum())
    assert as_zero.arms[0].mean == pytest.approx(
        known["purchases"].sum() / days["spend"][:30].sum()
    )


def test_spend_beside_impressions_has_no_direction_and_its_totals_point_to_a_ratio():
    days = days_of_ads()
    result = ba.analyze(days, conversions="purchases", guardrails="spend")
    assert result.metrics[0].lower_is_better is None
    assert "value='spend/impressions'" in result.metrics[0].error.replace('"', "'")
