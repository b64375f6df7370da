import importlib
import json
import os
from typing import NamedTuple

import pytest
from hypothesis import settings

from bestarm.cli import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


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


@pytest.fixture
def needs():
    """Import an optional extra. Without it the test is skipped, except in CI."""
    return importlib.import_module if os.environ.get("CI") else pytest.importorskip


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
