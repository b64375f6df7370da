"""Self-contained HTML pages. Charts are drawn here as SVG, so a page needs no network or script."""

import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import vl_convert
from markupsafe import Markup

from bestarm.core.saving import check_suffix, write_atomically
from bestarm.core.wording import printable
from bestarm.reporting.blocks import Axis, Bar, Facts, Grid
from bestarm.reporting.charts import fitting
from bestarm.reporting.charts.parts import Spec
from bestarm.reporting.layouts import Page, page_of
from bestarm.reporting.standing import tone_of


def report(result: Any, path: str | os.PathLike[str]) -> Path:
    """Write a result as one HTML file that opens offline and prints well.

    Args:
        result: What `analyze`, `analyze_each`, `simulate`, `plan`, `power`, `target`, `evaluate` or
            a bandit's `analyze` gave, or a `Bandit`.
        path: Where to write. If that fails, a file already there stays as it was.
    """
    check_suffix(path, ".html", ".htm")
    write_atomically(path, report_of(page_of(result)))
    return Path(path)


def report_of(page: Page) -> bytes:
    return templates().get_template("report.html").render(page=page).encode(errors="replace")


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bestarm.reporting"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "svg": lambda spec: svg_of(fitting.for_a_report(spec)),
        "for_a_browser": lambda spec: json.dumps(
            fitting.for_a_browser(spec), separators=(",", ":")
        ),
        "caption": fitting.caption_of,
        "printable": printable,
        "tone": tone_of,
    }
    for kind in (Grid, Facts, Axis, Bar):
        environment.tests[kind.__name__.lower()] = lambda value, kind=kind: isinstance(value, kind)
    return environment


def svg_of(spec: Spec) -> Markup:
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return Markup(re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d)\d+", r"\1", path[0]), svg))
