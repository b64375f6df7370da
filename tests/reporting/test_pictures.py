import os
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from browsing import assert_usable
from PIL import Image

import bestarm as ba
from bestarm.reporting.charts.parts import COLOURS

NAMES = ["<script>alert(1)</script>"[:23], "{{x}}", "[bold]", "=1+1", "</script>", "見出し"]


def analysis(scale=1, periods=5):
    rng = np.random.default_rng(0)
    visitors = rng.poisson(500 * scale, (periods, len(NAMES)))
    return ba.analyze(ba.Tally.from_counts(rng.binomial(visitors, 0.1), visitors, NAMES))


def simulation(trials=50, **keywords):
    rates = dict(zip(NAMES, np.linspace(0.1, 0.6, 6), strict=True))
    return ba.simulate(
        ba.Environment(rates, **keywords),
        {"<i>": ba.policies.Thompson()},
        trials=trials,
        runs=9,
        history=True,
        rng=0,
    )


def table():
    return ba.stats.chi_square(
        {name: [9 + at, 90] for at, name in enumerate(NAMES)}, n_resamples=999
    )


def many():
    frame = pl.DataFrame(
        {
            "test": sorted(NAMES * 2),
            "arm": ["A", "B"] * 6,
            "visitors": 900,
            "orders": range(50, 170, 10),
        }
    )
    return ba.analyze_each(frame[:-1], by="test")


def drawn(chart, path):
    chart.save(path / "chart.svg")
    return ElementTree.parse(path / "chart.svg")


@pytest.mark.parametrize(
    ("name", "make"),
    [
        (name, analysis)
        for name in (
            "posteriors",
            "pairwise",
            "trials",
            "estimates",
            "course",
            "traffic",
            "evidence",
        )
    ]
    + [(name, simulation) for name in ("trials", "estimates", "traffic")]
    + [("residuals", table)],
)
def test_charts_of_arms_keep_names_as_text_and_colours_in_order(tmp_path, name, make):
    chart = getattr(ba.charts, name)(make())
    svg = drawn(chart, tmp_path)
    assert {text.replace("\u2060", "") for text in svg.getroot().itertext()} >= set(NAMES)
    assert chart.to_html().count("</script>") == chart.to_html().count(
        "<script"
    ) - chart.to_html().count("<script>alert")
    scales = [
        layer["encoding"]["color"]["scale"]
        for layer in chart.to_dict()["layer"]
        if layer["encoding"].get("color", {}).get("field") == "arm"
    ]
    assert all(scale["range"] == list(COLOURS[:6]) for scale in scales)


@pytest.mark.parametrize(
    ("name", "make", "axis"),
    [
        ("lifts", analysis, "Lift over the control"),
        ("lifts", lambda: ba.analyze({"A": (0, 50), "B": (0, 50)}), "unknown"),
        (
            "posteriors",
            lambda: ba.analyze({"A": [1.0, 5, 9], "B": [4.0]}),
            "Mean per visitor (value)",
        ),
        ("evidence", lambda: ba.Bandit(["A", "B"]), "Evidence against the arm (odds)"),
        ("reward", simulation, "Total reward so far"),
        ("regret", simulation, "Total regret so far"),
        ("distribution", table, "Curve: chi-square, degrees of freedom 5"),
        ("distribution", lambda: ba.stats.permutation_test([2, 2], [2, 2]), "Share of resamples"),
        ("distribution", lambda: ba.stats.bootstrap([1, 5, 2, 9]), "Dashed: the 95% interval"),
        ("power", lambda: ba.plan(0.02, 0.03), "80% at 3,826"),
        ("power", lambda: ba.power(0.2, 0.33, 25), "Visitors an arm"),
    ],
)
def test_other_charts_draw(tmp_path, name, make, axis):
    assert axis in set(drawn(getattr(ba.charts, name)(make()), tmp_path).getroot().itertext())


def open_offline(page, path):
    page.context.set_offline(True)
    page.on(
        "request",
        lambda request: request.url.startswith("file:") or page.faults.append(request.url),
    )
    page.goto(path.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(
    ("make", "charts"),
    [(analysis, 6), (simulation, 5), (many, 2), (lambda: ba.plan("2%", lift="9%"), 1)],
)
def test_reports_open_offline_on_a_phone(page, tmp_path, make, charts):
    result = make()
    open_offline(page, ba.report(result, tmp_path / "report.html"))
    assert_usable(page)
    assert page.inner_text(".lead") in " ".join(str(result).split())
    assert page.locator("script, i").count() == 0
    sizes = [figure.bounding_box() for figure in page.locator("figure svg").all()]
    assert len(sizes) == charts and all(
        size["width"] > 200 and size["height"] > 50 for size in sizes
    )
    assert charts == 1 or all(name in page.inner_text("table >> nth=-1") for name in NAMES)


def test_the_animation_plays_and_its_slider_works(page, tmp_path):
    open_offline(page, ba.animate(simulation(100_000), tmp_path / "run.html", frames=8))
    shown = page.locator("figure:visible")
    assert "Trial 1 of 100,000" in shown.text_content()
    page.fill("#frame", "7")
    assert "Trial 100,000 of" in shown.text_content() and NAMES[0] in shown.text_content()
    page.click("#play")
    page.wait_for_function("frame.value == 3")
    page.click("#play")
    assert page.inner_text("#play") == "Play" and shown.count() == 1


@pytest.mark.parametrize("world", [{}, {"sd": 1.0, "joins": {"=1+1": 20}}])
def test_a_gif_has_frames_of_one_size(tmp_path, world):
    with Image.open(ba.animate(simulation(**world), tmp_path / "run.gif", frames=5)) as gif:
        assert gif.n_frames == 5 and gif.width > 400


def test_a_report_does_not_grow_with_the_data(tmp_path):
    def size(**keywords):
        return ba.report(analysis(**keywords), tmp_path / "report.html").stat().st_size

    assert size(scale=100_000) < 1.2 * size()
    assert size(periods=1500) < 1.2 * size(periods=150)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "report.html").write_text("old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ba.InputError, match="No space left"):
        ba.report(analysis(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_commands_write_pages_but_never_over_data(command, write, tmp_path):
    data = write("arm,visitors,orders\nA,900,50\nB,900,90\n")
    assert (
        command("analyze", data, "--json", "--report", tmp_path / "a.html").json["verdict"][
            "winner"
        ]
        == "B"
    )
    assert (
        command("plan", "--from", data, "--lift", "9%", "--report", tmp_path / "p.html").status == 0
    )
    assert (
        command(
            "simulate",
            "10%",
            "30%",
            "--trials",
            5,
            "--refresh",
            1,
            "--animate",
            tmp_path / "s.gif",
            "--report",
            tmp_path / "s.html",
        ).status
        == 0
    )
    assert {file.name for file in tmp_path.iterdir()} == {
        "results.csv",
        "a.html",
        "p.html",
        "s.gif",
        "s.html",
    }
    assert "must end in .html" in command("analyze", data, "--report", data).err


@pytest.mark.parametrize(
    ("make", "rows", "column"),
    [
        (analysis, 6, "lift_interval_low"),
        (many, 11, "error"),
        (simulation, 1, "regret_standard_error"),
        (lambda: simulation().one(), 9, "regret"),
        (table, 12, "residual"),
        (lambda: ba.stats.posterior([1, 2], [9, 9]), 2, "prob_best"),
        (lambda: ba.stats.fisher_exact([[1, 2], [9, 4]]), 1, "odds_ratio_interval_high"),
        (lambda: ba.stats.permutation_test([1, 2], [9, 4]), 1, "pvalue"),
        (lambda: ba.stats.bootstrap([1, 2, 4]), 1, "low"),
        (lambda: ba.plan(0.02, 0.03), 5, "per_arm"),
        (lambda: ba.power(0.2, 0.33, 25), 7, "power"),
    ],
)
def test_every_result_is_a_frame_and_a_notebook_table(make, rows, column):
    result = make()
    for frame in (result.to_frame(), result.to_frame("pandas")):
        assert len(frame) == rows and column in frame.columns
    assert "<table" in result._repr_html_() and "<script" not in result._repr_html_()


def test_a_name_that_an_svg_cannot_hold_is_drawn_as_its_escape(tmp_path):
    result = ba.analyze({"A\uffff": (10, 100), "B": (30, 100)})
    assert "A\\uffff" in ba.report(result, tmp_path / "report.html").read_text()
