"""Real servers on loopback, over SQLite and over a PostgreSQL that is started here."""

import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time

import httpx
import pytest
import uvicorn
from servers import free_port

from bestarm.service.access import Tokens
from bestarm.service.app import create_app
from bestarm.service.database import Database
from bestarm.service.store import Store

ADMIN, CLIENT = "the-admin-secret", "the-client-secret"


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    return (
        str(tmp_path / "test.db")
        if request.param == "sqlite"
        else request.getfixturevalue("postgres").new_database()
    )


class Caller:
    """Talks to the experiment "hero"."""

    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.admin, self.client = (
            httpx.Client(
                base_url=self.url,
                headers={"Authorization": f"Bearer {token}"},
                timeout=60,
                trust_env=False,
            )
            for token in (ADMIN, CLIENT)
        )

    def create(self, **settings):
        reply = self.admin.post(
            "/api/experiments", json={"key": "hero", "arms": ["A", "B"], "goal": "even"} | settings
        )
        assert reply.status_code == 201, reply.text
        return reply.json()

    def post(self, action, **body):
        caller = self.client if action.startswith(("assign", "convert")) else self.admin
        return caller.post(f"/api/experiments/hero/{action}", json=body).raise_for_status().json()

    def get(self, path=""):
        return self.admin.get(f"/api/experiments/hero{path}").raise_for_status()

    def arms_of(self, units):
        return [result["arm"] for result in self.post("assign/batch", units=units)["results"]]

    def counts(self):
        arms = self.get().json()["analysis"]["arms"]
        return sum(arm["total"] for arm in arms), sum(arm["visitors"] for arm in arms)


@pytest.fixture
def service(address):
    """A server in a thread, whose clock is `service.now`."""
    database, listener = Database(address), socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    database.migrate()
    random.seed(0)  # the arms that it draws
    caller = Caller(listener.getsockname()[1])
    caller.now, caller.database = 1.8e9, database
    app = create_app(Store(database, lambda: caller.now), Tokens(ADMIN, CLIENT))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    yield caller
    server.should_exit = True
    thread.join()


class Process(Caller):
    """The command itself."""

    def __init__(self, folder, arguments, tokens=True):
        port = free_port()
        super().__init__(port)
        self.command = [sys.executable, "-m", "bestarm", "serve", "--port", str(port), *arguments]
        self.environment = os.environ | (
            {"BESTARM_ADMIN_TOKEN": ADMIN, "BESTARM_CLIENT_TOKEN": CLIENT} if tokens else {}
        )
        self.folder, self.log = folder, folder / "log"
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        for _ in range(3000):
            assert self.process.poll() is None, self.log.read_text()
            try:
                return self.admin.get("/health").raise_for_status()
            except httpx.TransportError:
                time.sleep(0.02)
        pytest.fail("the service did not start")

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@pytest.fixture
def launch(tmp_path):
    started = []

    def start(*arguments, **options):
        started.append(Process(tmp_path, arguments, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
