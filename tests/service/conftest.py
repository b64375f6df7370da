import os
import random
import shutil
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from servers import nginx_at_a_sub_path
from services import InAThread, Process


@pytest.fixture
def service(address):
    random.seed(0)  # each experiment's salt
    server = InAThread(address)
    yield server
    server.stop()


@pytest.fixture
def launch(tmp_path):
    started = []

    def start(*arguments, **options):
        started.append(Process(tmp_path, arguments, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()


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


@pytest.fixture
def program():
    def find(name):
        found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if found is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return found

    return find


@pytest.fixture
def nginx(program):
    with ExitStack() as stack:
        yield lambda upstream: stack.enter_context(nginx_at_a_sub_path(program("nginx"), upstream))
