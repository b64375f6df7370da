"""The docs' examples are true. Run this file itself to rewrite the command output that they show."""

import contextlib
import doctest
import io
import os
import re
import runpy
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from bestarm.cli import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
COMMAND = re.compile(r"(```console\n\$ (bestarm|python) ([^\n]*)\n).*?```", re.DOTALL)


@contextlib.contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "examples/data", "examples/data")
        yield


def with_current_output(text):
    def rerun(found):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            if found[2] == "python":
                runpy.run_path(str(ROOT / found[3]))
            else:
                assert run(shlex.split(found[3])) == 0
        return f"{found[1]}{output.getvalue()}```"

    with scratch_folder():
        return COMMAND.sub(rerun, text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page):
    text = page.read_text(encoding="utf-8")
    current = with_current_output(text)
    if "needs the extra" in current and not os.environ.get("CI"):
        pytest.skip("the example ran, but without an extra its output is shorter")
    assert current == text
    with scratch_folder():
        assert doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed == 0


def test_the_manuals_menu_has_every_page():
    listed = re.findall(r"[\w/]+\.md", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"))
    assert sorted(ROOT / "docs" / name for name in listed) == PAGES[1:]


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_current_output(page.read_text(encoding="utf-8")), encoding="utf-8")
