import os
import re
import signal
from pathlib import Path

import pytest
from browsing import allow_failed_requests
from services import eventually

GUIDE = (Path(__file__).parents[2] / "docs/clients.md").read_text(encoding="utf-8")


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
