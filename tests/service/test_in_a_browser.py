import os
import re
import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

GUIDE = (Path(__file__).parents[2] / "docs/service.md").read_text(encoding="utf-8")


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


def test_the_snippet_across_origins(launch, page, site, tmp_path):
    server = launch("--allow-origin", site)
    server.create()
    server.post("arms", name="C")
    snippet = re.search(r"```html\n(.*?)```", GUIDE, re.DOTALL)[1].replace(
        "http://127.0.0.1:8000", server.url
    )
    token = server.environment["BESTARM_CLIENT_TOKEN"]
    (tmp_path / "site/index.html").write_text(
        '<link rel="icon" href="data:,">' + snippet.replace("CLIENT_TOKEN", token)
    )

    def arm(query=""):
        page.goto(f"{site}/{query}")
        return page.wait_for_function("document.documentElement.dataset.arm").json_value()

    assert (arm("?arm=C"), server.counts()) == ("C", (0, 0))
    assert (
        arm() == arm() == server.post("assign", unit=page.evaluate("localStorage.bestarm"))["arm"]
    )
    arm("?arm=C")
    assert page.evaluate('bestarm("convert")')["reason"] == "preview"
    arm()
    assert page.evaluate('bestarm("convert")')["counted"]
    assert server.counts() == (1, 1)
    server.post("finish", arm="C")
    os.kill(server.process.pid, signal.SIGSTOP)
    assert arm() == "A"
    os.kill(server.process.pid, signal.SIGCONT)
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

    page.click("button:text('Pause')")
    page.wait_for_selector("#state:has-text('paused')")
    page.select_option("form[action$=finish] select", "{{x}}")
    page.click("button:text('Finish')")
    page.wait_for_selector("#state:has-text('everyone sees {{x}}')")
    assert server.post("assign", unit="u1")["payload"] == {"size": 2}
    cookies = page.context.cookies()
    page.click("text=Log out")
    page.wait_for_selector("[name=token]")
    page.context.add_cookies(cookies)
    assert page.request.get(f"{front}/dashboard/experiments/hero").status == 401
