"""What a report says, and that none of it is lost on a phone or on paper."""

import numpy as np
import polars as pl
import pytest
from browsing import assert_usable
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

import bestarm as ba
from bestarm.core.wording import short_names
from bestarm.reporting.charts.parts import labels
from bestarm.reporting.standing import standing_of

URL = "https://shop.example.com/campaigns/2027/spring-sale/landing-page?utm_source=newsletter&variant="


def guarded(names, orders, refunds, visitors=20_000):
    columns = {"arm": names, "visitors": visitors, "orders": orders, "refunds": refunds}
    return ba.analyze(pl.DataFrame(columns), guardrails="refunds", control=names[0])


def text_of(result, tmp_path):
    page = BeautifulSoup(
        ba.report(result, tmp_path / "report.html").read_text(encoding="utf-8"), "html.parser"
    )
    return " ".join(page.main.get_text(" ").split())


PARTS = st.lists(
    st.sampled_from(["a" * 70, "b" * 30, "見" * 25, "x", "y", "..."]), min_size=1, max_size=4
)


@given(st.lists(PARTS.map("".join), min_size=2, max_size=6, unique=True))
def test_names_stay_distinct_however_long_they_are(names):
    assert len(set(short_names(names))) == len(set(labels(names))) == len(names)


def test_the_verdict_shows_where_long_names_part():
    text = ba.analyze(
        {f"{URL}old&a={'z' * 80}": (100, 2000), f"{URL}new&a={'z' * 80}": (200, 2000)}
    ).verdict.text
    assert "variant=new" in text.partition(" wins")[0] and "variant=old" in text and len(text) < 450


@pytest.mark.parametrize(
    ("orders", "refunds", "expected"),
    [
        ([2000, 2600, 2000], [100, 100, 100], ("B wins", "good")),
        ([2600, 2000, 2000], [100, 100, 100], ("The control, A, wins", "good")),
        ([2000, 2600, 2000], [100, 300, 100], ("B wins, but harms a guardrail", "bad")),
        ([2000, 2600, 2000], [100, 100, 300], ("B wins, and C harms a guardrail", "warning")),
        ([2000, 2000, 2000], [100, 100, 100], ("No clear winner", "plain")),
    ],
)
def test_the_headline_blames_the_arm_that_harms(orders, refunds, expected):
    assert standing_of(guarded(list("ABC"), orders, refunds)) == expected


@pytest.mark.parametrize("arms", [2, 8, 50])
def test_on_a_phone_and_on_paper_nothing_is_lost(page, tmp_path, arms):
    names = [f"{URL}{at}" if at % 2 else f"見出し {at} Заголовок" for at in range(arms)]
    result = guarded(names, [2000] * (arms - 1) + [3000], [100] * (arms - 1) + [2400])
    page.goto(ba.report(result, tmp_path / "report.html").as_uri())
    assert_usable(page, ("dark", "light"))
    harmed = page.locator("tr:has(.tag:text('harmed'))")
    assert harmed.is_visible() and names[-1] in harmed.inner_text()
    assert (page.locator("tbody >> nth=0").locator("tr:visible").count() < arms) == (arms == 50)
    page.emulate_media(media="print")
    assert page.locator("tbody >> nth=0").locator("tr:visible").count() == arms


def test_a_report_names_its_file_and_dates_and_explains_its_columns(write, tmp_path):
    rows = "".join(f"2026-03-0{day},{arm},900,{50 + day}\n" for day in (2, 9) for arm in "AB")
    text = text_of(ba.analyze(write(f"date,arm,visitors,orders\n{rows}", "spring.csv")), tmp_path)
    assert "spring.csv · 2 Mar 2026 to 9 Mar 2026" in text and str(tmp_path) not in text
    assert "Yes is the count of orders" in text and "Best is the chance" in text


def test_a_ratios_columns_give_its_value():
    orders = np.random.default_rng(0).integers(1, 4, 400)
    frame = pl.DataFrame(
        {"arm": ["A", "B"] * 200, "orders": orders, "revenue": orders * 20.0 + np.arange(400) % 7}
    )
    header, row = (
        line.split()
        for line in str(ba.analyze(frame, value="revenue/orders")).split("\n\n")[1].splitlines()[:2]
    )
    total, per, ratio = (float(cell.replace(",", "")) for cell in row[1:4])
    assert header[1:4] == ["Total", "Per", "Ratio"] and per == orders[::2].sum()
    assert total / per == pytest.approx(ratio, abs=0.01)


def test_an_uneven_plan_shows_each_arms_own_size_and_its_power():
    plan = ba.plan("5%", lift="20%", split="90/10")
    text = " ".join(str(plan).split())
    assert f"{plan.sizes[0]:,} / {plan.sizes[1]:,}" in text and f"{plan.per_arm:,}" not in text
    assert "Each size above has a power of 80.0%" in text


def test_a_simulation_tells_of_its_changes_and_names_no_winner_among_ties(command, tmp_path):
    changes = ["--switch", "300:30%,10%,20%", "--join", "C:100", "--half-life", 200]
    text = command(
        "simulate", "10%", "30%", "20%", "--trials", 600, "--policy", "even,thompson", *changes
    ).text
    for part in (
        "At trial 300, A goes from 10.0% to 30.0% and B goes from 30.0% to 10.0%.",
        "C at trial 100",
        "after 200 trials",
        "True at the end",
    ):
        assert part in text
    policies = {
        "even": ba.policies.Uniform(),
        "one": ba.policies.Thompson(),
        "two": ba.policies.Thompson(),
    }
    lead, table, *_ = str(ba.simulate([0.1, 0.3], policies, trials=500, rng=0)).split("\n\n")
    lead = " ".join(lead.split())
    assert "do not tell them apart" in lead and f" {lead.split()[-3]} " in table.splitlines()[1]
    same = tmp_path / "x.html"
    assert (
        "name the same file"
        in command("simulate", "1%", "2%", "--trials", 9, "--report", same, "--animate", same).err
    )


def test_what_is_weak_or_borderline_is_called_so():
    weak = " ".join(str(ba.plan("5%", lift="20%", per_arm=3000)).split())
    assert "That is a weak test: for 80% it takes about 16,000 in all." in weak
    split = ba.analyze({"A": (100, 2874), "B": (110, 3127)}).checks["split"]
    assert split.passed and "far from an even one (p = 0.0011)" in split.text


def test_an_arm_that_is_named_by_a_number_is_not_taken_for_a_figure():
    assert ba.analyze({"0": (100, 2000), "1": (200, 2000)}).verdict.text.startswith("“1” wins")
