"""Checks of a page in a browser."""

from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from services import eventually

# All that holds words or figures lies within the screen, unclipped, in letters that can be read.
_OUT_OF_VIEW = """() => {
  const faults = [], width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  for (const own of document.querySelectorAll("main :is(h1, h2, p, td:not(.bar), dd, li, label, svg text)")) {
    if (!own.textContent.trim() || own.closest("details:not([open]), .unseen, .folded, [hidden], noscript, [opacity='0']")) continue;
    const box = own.getBoundingClientRect(), isDrawn = own instanceof SVGElement;
    if (!box.width) faults.push(`hidden: ${own.textContent}`);
    else if (box.left < 0 || box.right > width) faults.push(`off the screen: ${own.textContent}`);
    else if (!isDrawn && own.scrollWidth > own.clientWidth + 1) faults.push(`clipped: ${own.textContent}`);
    else if (isDrawn && Math.hypot(own.getScreenCTM().a, own.getScreenCTM().b) < 0.85) faults.push(`tiny: ${own.textContent}`);
  }
  return faults.slice(0, 5);
}"""


def assert_usable(page, schemes=("light",)):
    """Nothing is out of view, and axe-core finds no serious fault."""
    page.wait_for_load_state()
    for chart in page.locator("[data-spec]").all():
        chart.locator("svg").wait_for()
    out_of_view = page.evaluate(_OUT_OF_VIEW)
    assert not out_of_view, out_of_view
    for scheme in schemes if getattr(page, "is_audited", True) else ():
        if len(schemes) > 1:
            page.emulate_media(color_scheme=scheme)
        found = Axe().run(page).response["violations"]
        serious = [own for own in found if own["impact"] in ("serious", "critical")]
        assert not serious, [(own["id"], own["nodes"][0]["html"]) for own in serious]


def downloaded(page, button, name):
    """Playwright hears of no download in Firefox, so there it is looked for in its folder."""
    if page.downloads is None:
        with page.expect_download() as started:
            page.click(button)
        assert started.value.suggested_filename == name
        return Path(started.value.path()).read_text(encoding="utf-8")
    page.click(button, no_wait_after=True)
    file = page.downloads / name
    eventually(lambda: file.exists() and file.stat().st_size)
    return file.read_text(encoding="utf-8")


def allow_failed_requests(page):
    """The browser itself logs those. Any other fault still fails the test."""
    page.faults[:] = [own for own in page.faults if "Failed to load resource" not in str(own)]
