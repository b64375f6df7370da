import functools
import gc
import importlib
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings
from servers import Postgres

from bestarm.cli import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def _spare_the_collector():
    """Else each full collection walks all that has been imported. statsmodels asks for one a call."""
    gc.freeze()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def text(self):
        """Standard output with its line breaks undone."""
        assert self.status == 0, self.err
        return " ".join(self.out.split())


@pytest.fixture(scope="session")
def needs():
    """Import an optional extra. Without it the test is skipped, except in CI."""
    return importlib.import_module if os.environ.get("CI") else pytest.importorskip


@pytest.fixture(scope="session")
def browsers(tmp_path_factory):
    """Start each of "chromium" and "firefox" when it is first asked for."""
    from playwright.sync_api import sync_playwright

    @functools.cache
    def browser(name):
        programs = {
            "chromium": ("chromium", "chromium-browser"),
            "firefox": ("firefox-esr", "firefox"),
        }
        if not (path := next(filter(None, map(shutil.which, programs[name])), None)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on the PATH")
        if name == "chromium":
            return playwright.chromium.launch(executable_path=path)
        folder = tmp_path_factory.mktemp("downloads")
        firefox = playwright.firefox.launch(
            channel="moz-firefox", executable_path=path, downloads_path=folder
        )
        firefox.downloads = folder
        return firefox

    with sync_playwright() as playwright:
        yield browser


@pytest.fixture
def page(browsers, request):
    """A page at the width of a phone. An error in its console, or a dialog, fails the test."""
    browser = browsers(getattr(request, "param", "chromium"))
    with browser.new_context(
        user_agent="Mozilla/5.0 (X11; Linux x86_64) Chrome/140.0",
        viewport={"width": 360, "height": 700},
    ) as context:
        page = context.new_page()
        page.faults, page.downloads = [], getattr(browser, "downloads", None)
        page.on(
            "console", lambda message: message.type == "error" and page.faults.append(message.text)
        )
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("dialog", lambda dialog: (page.faults.append(dialog.message), dialog.dismiss()))
        yield page
    assert not page.faults


@pytest.fixture
def command(capsys):
    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def write(tmp_path):
    def save(content, name="results.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def spark(needs):
    sql = needs("pyspark.sql")
    if not shutil.which("java") and not os.environ.get("CI"):
        pytest.skip("Spark needs Java")
    settings = {
        "driver.host": "127.0.0.1",
        "driver.bindAddress": "127.0.0.1",
        "ui.enabled": "false",
        "sql.shuffle.partitions": "2",
        "sql.session.timeZone": "UTC",
        "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # its jobs are tiny
    }
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    builder = sql.SparkSession.builder.master("local[1]")
    with builder.config(
        map={f"spark.{name}": value for name, value in settings.items()}
    ).getOrCreate() as session:
        yield session


@pytest.fixture(scope="session")
def postgres():
    found = [
        *Path("/usr/lib/postgresql").glob("*/bin/initdb"),
        *filter(None, [shutil.which("initdb")]),
    ]
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(found[0]).resolve().parent, folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    return (
        str(tmp_path / "test.db")
        if request.param == "sqlite"
        else request.getfixturevalue("postgres").new_database()
    )
