"""Take the manual's picture of the web app."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from services import ADMIN, Process

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = Process(Path(folder), ["--demo"])
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1120, "height": 1010})
        page.goto(f"{server.url}/dashboard/experiments/checkout")
        page.fill("[name=token]", ADMIN)
        page.click("button")
        page.wait_for_selector(".chart svg >> nth=1")
        page.screenshot(path=Path(__file__).parents[1] / "docs/img/app.png")
        server.process.terminate()
        server.process.wait()
