"""Each page's main path, at the width of a phone, with two workers behind a proxy."""

import re
import tomllib

import pytest
from browsing import allow_failed_requests, assert_usable, downloaded
from services import ADMIN, eventually

import bestarm as ba

URL = "https://shop.example.com/campaigns/2027/spring-sale/landing-page?utm_source=newsletter&variant="
ARMS = ["Blue", "Old style", f"{URL}one", f"{URL}two", "<script>alert(1)</script> 見出し"]
TOTALS = "day,variant,visitors,saved,hidden\n" + "".join(
    f"2026-03-0{day},{arm},2000,{score + day},{refunds + day}\n"
    for day in range(1, 8)
    for arm, score, refunds in [("Control", 100, 10), ("=New", 140, 30)]
)


def log_in(page, address):
    page.goto(address)
    page.fill("[name=token]", ADMIN)
    page.click("button:text('Log in')")
    page.wait_for_selector("text=Log out")


def take(page, link, shown):
    """Nothing happens until the step's own page is confirmed."""
    page.click(link)
    page.wait_for_selector("form[action*=steps]")
    assert shown in page.inner_text("main")
    page.click("form[action*=steps] button")
    page.wait_for_selector("#state")


def plan_and_create(page):
    page.click("nav >> text=Plan")
    page.fill("[name=baseline]", "2,5")
    page.fill("[name=lift]", "lots")
    page.click("text=Work it out")
    assert "Give a number" in page.inner_text("#field-lift-note")
    page.fill("[name=lift]", "20")
    page.click("text=Work it out")
    size = ba.plan("2.5%", lift="20%").total
    page.wait_for_selector(f".lead:has-text('{size:,} in all')")
    assert_usable(page)

    page.click("text=Start an experiment from this plan")
    assert page.input_value("[name=planned_visitors]") == str(2 * size)
    for at, name in enumerate(ARMS):
        if at >= 2:
            page.click("button:text('Add an arm')")
        page.fill(f"[name='arm.{at}.name']", name)
    page.click("button:text('Add a metric')")
    page.fill("[name='metric.1.event']", "refund")
    page.check("[name='metric.1.guardrail'][type=checkbox]")
    typed = {"key": "hero banner", "metric.0.event": "purchase", "window_seconds": "3 seconds"}
    for name, text in (typed | {"period_seconds": "1 second", "hold_seconds": "0"}).items():
        page.fill(f"[name='{name}']", text)
    page.press("[name=key]", "Enter")
    assert "no spaces" in page.inner_text("#field-key-note")
    assert page.input_value("[name='arm.4.name']") == ARMS[4]
    assert_usable(page)
    page.fill("[name=key]", "hero")
    page.click("#save")
    page.wait_for_selector("h2:text('No visitors yet')")


def run_the_experiment(page, server, front):
    assert f'src="{front}/bestarm.js"' in page.inner_text("#code")
    assert 'fallback: "Blue"' in page.inner_text("#code")
    units = [{"unit": f"u{number}"} for number in range(1000)]
    arms = zip(units, server.arms_of(units), strict=True)
    buyers = [own for at, (own, arm) in enumerate(arms) if arm == ARMS[3] or at % 4 == 0]
    server.track_many([own | {"event": "purchase"} for own in buyers])
    eventually(lambda: server.get().json()["analysis"]["verdict"]["recommended"])
    page.click("nav >> text=Experiments")
    page.fill("[name=q]", "OLD style")
    page.click("button:text('Show')")
    page.wait_for_selector("li:has-text('variant=two wins')")
    assert_usable(page)
    page.click("li a")
    page.wait_for_selector("#state")
    assert_usable(page)
    page.locator(".chart .mark-symbol path").first.hover(force=True)
    assert "Lift over the control" in page.inner_text("#vg-tooltip-element")
    assert len(downloaded(page, "text=A row per visitor", "hero-rows.csv").splitlines()) == 1001

    take(page, "#arms tr:has-text('variant=one') >> text=Retire", ARMS[2])
    assert page.inner_text("#arms tr:has-text('variant=one') .tag") == "retired"
    take(page, "a:text('Pause')", "the control, Blue")
    assert page.locator("#arms td[data-heading='New visitors get']").all_inner_texts() == [
        "100%",
        *["0%"] * 4,
    ]
    take(page, "a:text('Resume')", ARMS[4])
    page.click("a:text('Settings')")
    assert page.is_disabled("[name=alpha]")
    page.fill("[name=traffic]", "12.5")
    page.click("#save")
    page.wait_for_selector("li:has-text('traffic from 100% to 12')")
    assert server.get().json()["traffic"] == 1
    page.click("text=Make the changes")
    page.wait_for_selector("#traffic:has-text('12.5%')")
    page.click(".next a")
    assert page.inner_text("#arm") == ARMS[3]
    assert_usable(page)
    page.click("form[action*=steps] button")
    page.wait_for_selector("#state:text('Finished')")
    assert server.arms_of(["anyone"]) == [ARMS[3]]


def analyze_files(page, write):
    page.click("nav >> text=Analyze")
    page.set_input_files("#results", write(b"PK\x03\x04 cut short", "test.xlsx"))
    page.wait_for_selector("#result .bad:has-text('damaged workbook')")
    page.set_input_files("#results", write(TOTALS, "März.csv"))
    page.wait_for_selector("h2:text('One question first')")
    assert_usable(page)
    page.click("label:has-text('Conversions: saved')")
    page.click("button:text('Go on')")
    page.wait_for_selector("#result h2:text('=New wins')")
    assert "März.csv · 1 Mar 2026 to 7 Mar 2026" in page.inner_text("#result .next")
    page.select_option("select[name=guardrails]", "hidden:lower")
    page.click("#again")
    page.wait_for_selector("#result h2:text('=New wins, but harms a guardrail')")
    assert_usable(page)

    spec = downloaded(page, "text=Download the spec", "analysis.toml")
    assert tomllib.loads(spec)["data"] == "März.csv"
    again = ba.analyze(spec=write(spec, "analysis.toml"))
    assert (
        again.verdict.text.split(" This takes")[0]
        == page.inner_text("#result .lead").split(" This takes")[0]
    )
    assert "harms a guardrail" in downloaded(page, "text=Download the report", "report.html")
    page.click("text=Keep the report here")
    page.click("#kept")
    page.wait_for_selector("h1:text('Test of saved')")


@pytest.mark.parametrize(
    ("address", "page"),
    [("sqlite", "chromium"), ("postgres", "chromium"), ("postgres", "firefox")],
    indirect=True,
)
def test_from_a_plan_to_a_roll_out_and_from_a_file_to_a_report(launch, nginx, address, page, write):
    server = launch("--workers", "2", "--database", address)
    front, page.is_audited = nginx(server.url), "://" not in address  # the pages are the same
    log_in(page, f"{front}/")
    plan_and_create(page)
    run_the_experiment(page, server, front)
    analyze_files(page, write)
    allow_failed_requests(page)


def test_the_demo_in_light_and_dark_and_who_may_use_it(launch, page, site, tmp_path):
    server = launch("--demo")
    front = f"{server.url}/dashboard"
    log_in(page, f"{front}/experiments/one-click")
    assert page.inner_text(".verdict h2").endswith("One click harms a guardrail")
    assert page.inner_text("section:has(> h2:text('Guardrails')) .tag.bad") == "harmed"
    assert_usable(page, ("dark", "light"))
    page.goto(front)
    assert_usable(page, ("dark", "light"))
    urgent = page.locator("section:has(h2:text('Needs attention')) .tag").all_inner_texts()
    assert {"One page wins", "Personalized wins", "Do not trust this result"} < set(urgent)
    assert not list(tmp_path.glob("*.db"))

    page.set_viewport_size({"width": 1200, "height": 800})
    page.goto(f"{front}/experiments/checkout")
    assert_usable(page)
    assert page.locator("section:has(> h2:text('Guardrails')) svg").bounding_box()["width"] > 900

    # Another port is the same site to a cookie, so the browser sends the session with this form.
    step = f"{front}/experiments/checkout/steps/pause"
    (tmp_path / "site/index.html").write_text(
        f'<form method="post" action="{step}"><button>Go</button></form>'
    )
    other = page.context.new_page()
    other.goto(site)
    other.click("button")
    assert "Another site" in other.inner_text(".lead")
    assert page.request.post(step).status == 403
    assert page.request.get(f"{server.url}/api/experiments").status == 401
    assert server.client.get("/dashboard").status_code == 403
    assert server.admin.get("/api/experiments/checkout").json()["state"] == "running"

    cookies = page.context.cookies()
    page.click("text=Log out")
    page.wait_for_selector("[name=token]")
    assert_usable(page)
    page.context.add_cookies(cookies)
    assert page.request.get(f"{front}/experiments/checkout").status == 401
    assert not re.search("Traceback|the-admin-secret", server.log.read_text())
    allow_failed_requests(page)
