import os
import re
import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from services import eventually

GUIDE = (Path(__file__).parents[2] / "docs/clients.md").read_text(encoding="utf-8")


@pytest.fixture
def site(tmp_path):
    """Another origin, which serves the folder "site"."""
    (tmp_path / "site").mkdir()
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def allow_failed_requests(page):
    """The browser itself logs those. Any other fault still fails the test."""
    page.faults[:] = [own for own in page.faults if "Failed to load resource" not in str(own)]


def arm_on(page, address):
    page.goto(address, wait_until="domcontentloaded")
    return page.wait_for_function("document.documentElement.dataset.arm").json_value()


@pytest.fixture
def shop(launch, site, tmp_path):
    """A service, and the manual's page on another origin."""
    server = launch("--allow-origin", site)
    server.create(arms=list("ABC"), metrics=[{"event": "purchase", "max_value": 1000}])
    snippet = re.search(r"```html\n(.*?)```", GUIDE, re.DOTALL)[1]
    snippet = snippet.replace("http://127.0.0.1:8000", server.url)
    snippet = snippet.replace("CLIENT_TOKEN", server.environment["BESTARM_CLIENT_TOKEN"])
    (tmp_path / "site/index.html").write_text(f'<link rel="icon" href="data:,">{snippet}')
    return server


def test_the_script_keeps_arms_and_events_through_an_outage(shop, page, site):
    shop.edit(weights={"A": 0.0001, "B": 100, "C": 0.0001})
    assert arm_on(page, site) == "B"
    os.kill(shop.process.pid, signal.SIGSTOP)
    asked = 'bestarm.assign("hero", {fallback: "A", attributes: {new: 1}})'
    assert page.evaluate(asked) | {"probability": 1} == {
        "arm": "B",
        "payload": None,
        "reason": "cached",
        "probability": 1,
    }
    assert page.evaluate('bestarm.assign("other", {fallback: "A"})')["reason"] == "fallback"
    page.evaluate(
        'bestarm.track("purchase", {value: 5}); bestarm.track("purchase", {value: "lots"})'
    )
    shop.kill()
    assert arm_on(page, site) == "B"  # by the browser's own copy of the script
    page.evaluate('bestarm.track("purchase", 15)')
    for _ in range(2):
        page.evaluate('bestarm.track("purchase", {value: 5, event_id: "order"})')
    assert not page.evaluate("bestarm.flush()")
    shop.start()
    other_tab = page.context.new_page()
    other_tab.goto(site)
    eventually(lambda: page.evaluate("bestarm.flush()") and other_tab.evaluate("bestarm.flush?.()"))
    assert shop.counts() == (25, 1)

    first = page.evaluate("bestarm.unit")
    assert page.evaluate("bestarm.reset(), bestarm.unit") != first
    allow_failed_requests(page)


def test_a_page_works_with_no_service_at_all_and_with_no_storage(shop, page, site):
    shop.kill()
    page.goto(site)
    page.evaluate('bestarm.push(ab => ab.track("purchase"))')
    shop.start()
    page.add_init_script(
        'Object.defineProperty(window, "localStorage", {get() { throw Error("denied") }})'
    )
    assert arm_on(page, site) in "ABC"
    assert page.evaluate('bestarm.track("purchase", {value: 3}), bestarm.flush()')
    assert shop.counts() == (3, 1)
    allow_failed_requests(page)


def test_the_script_across_origins(shop, page, site):
    server = shop
    assert (arm_on(page, f"{site}/?bestarm=hero:C"), server.counts()) == ("C", (0, 0))
    page.evaluate('localStorage.bestarm = "an-earlier-visitor"')
    assert arm_on(page, site) == arm_on(page, site) == server.arms_of(["an-earlier-visitor"])[0]
    for address, value in ((f"{site}/?bestarm=hero:C", 500), (site, 7)):
        arm_on(page, address)
        assert page.evaluate(f'bestarm.track("purchase", {{value: {value}}}), bestarm.flush()')
    assert server.counts() == (7, 1) and not page.faults
    other = server.client.post(
        "/api/experiments/hero/assign",
        json={"unit": "u"},
        headers={"Origin": "https://example.com"},
    )
    assert "access-control-allow-origin" not in other.headers
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "baggage"}
    allowed = server.client.options(
        "/api/experiments/hero/assign", headers={"Origin": site} | asked
    )
    assert "baggage" in allowed.raise_for_status().headers["access-control-allow-headers"]


def test_the_dashboard_behind_nginx_at_a_sub_path_with_two_workers(
    launch, nginx, page, site, tmp_path
):
    server = launch("--workers", "2")
    front = nginx(server.url)
    page.goto(f"{front}/")
    page.fill("[name=token]", server.environment["BESTARM_ADMIN_TOKEN"])
    page.click("text=Log in")
    page.fill("[name=key]", "hero")
    page.fill("[name=arms]", "A, <script>alert(1)</script>")
    page.select_option("[name=goal]", "decide")
    page.click("button:text('Create')")
    page.wait_for_selector("#state")
    server.post(
        "convert/batch",
        conversions=[
            {"unit": f"u{n}"} for n in range(len(server.arms_of([f"u{n}" for n in range(90)])) // 3)
        ],
    )
    page.fill("input[name=arm]", "{{x}}")
    page.fill("[name=payload]", '{"size": 2}')
    page.click("button:text('Add')")
    page.select_option("form[action$=retire] select", "<script>alert(1)</script>")
    page.click("button:text('Retire')")
    page.wait_for_selector(
        "#split:has-text('A 50.0%, <script>alert(1)</script> retired, {{x}} 50.0%')"
    )
    assert "for 90 visitors" in page.inner_text("dl >> nth=0")
    page.wait_for_selector("figure svg")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    with page.expect_download() as started:
        page.click("text=a row per visitor")
    assert len(Path(started.value.path()).read_text().splitlines()) == 91
    assert not page.faults

    # Another port is the same site to a cookie, so the browser sends the session with this form.
    (tmp_path / "site/index.html").write_text(
        f'<form method="post" action="{front}/dashboard/experiments/hero/pause"><button>Go</button></form>'
    )
    other = page.context.new_page()
    other.goto(site)
    other.click("button")
    assert "Another site" in other.inner_text(".lead")
    assert page.request.post(f"{front}/dashboard/experiments/hero/pause").status == 403
    assert page.request.get(f"{front}/api/experiments").status == 401
    assert server.client.get("/dashboard").status_code == 403
    assert server.get().json()["state"] == "running"

    page.fill("[name=percent]", "12.5")
    page.click("button:text('Set')")
    page.wait_for_selector("#traffic:has-text('12.5%')")
    page.click("button:text('Roll back')")
    page.wait_for_selector("#state:has-text('rolled back: everyone sees A')")
    page.click("button:text('Resume')")
    page.select_option("form[action$=restore] select", "<script>alert(1)</script>")
    page.click("button:text('Restore')")
    page.wait_for_selector("#history:has-text('Restored the arm <script>alert(1)</script>.')")
    page.click("button:text('Pause')")
    page.wait_for_selector("#state:has-text('paused')")
    page.select_option("form[action$=finish] select", "{{x}}")
    page.click("button:text('Finish')")
    page.wait_for_selector("#state:has-text('everyone sees {{x}}')")
    assert server.post("assign", unit="u1")["payload"] == {"size": 2}
    page.fill("[name=key]", "hero")
    page.click("button:text('Delete')")
    page.wait_for_selector("text=There are none yet")
    cookies = page.context.cookies()
    page.click("text=Log out")
    page.wait_for_selector("[name=token]")
    page.context.add_cookies(cookies)
    assert page.request.get(f"{front}/dashboard/experiments/hero").status == 401
