"""The service on loopback: in a thread with a clock of its own, or as the command."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import sqlalchemy as sa
import uvicorn
from servers import free_port

import bestarm as ba
from bestarm.service.backroom.pool import Backroom, database_at
from bestarm.service.http.app import create_app
from bestarm.service.http.deadlines import WithDeadlines
from bestarm.service.service import Options, Service
from bestarm.service.storage.database import Database
from bestarm.service.storage.upgrading import upgrade
from bestarm.service.tokens import Tokens

ADMIN, CLIENT, SERVER = "the-admin-secret", "the-client-secret", "the-server-secret"

_WITH_A_CLOCK = """
import pathlib, random
from bestarm import cli
from bestarm.service.service import Service
random.seed(0)
Service.__init__.__defaults__ = (lambda: float(pathlib.Path({!r}).read_text()),)
cli.main()
"""


def eventually(is_so):
    for _ in range(1000):
        if is_so():
            return
        time.sleep(0.02)
    pytest.fail("it never came to pass")


def roughly(value):
    if isinstance(value, dict):
        return {name: roughly(own) for name, own in value.items()}
    if isinstance(value, list):
        return list(map(roughly, value))
    return pytest.approx(value, rel=1e-5) if isinstance(value, float) else value


class Caller:
    """Talks to the experiment "hero"."""

    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.admin, self.client, self.backend = (
            httpx.Client(
                base_url=self.url,
                headers={"Authorization": f"Bearer {token}"},
                timeout=60,
                trust_env=False,
            )
            for token in (ADMIN, CLIENT, SERVER)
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

    def edit(self, **settings):
        return self.admin.patch("/api/experiments/hero", json=settings)

    def track(self, unit, event, **more):
        body = {"unit": unit, "event": event} | more
        return self.backend.post("/api/events", json=body).raise_for_status().json()

    def track_many(self, events):
        reply = self.backend.post("/api/events/batch", json={"events": events})
        return reply.raise_for_status().json()["results"]

    def alias(self, unit, same_as):
        return self.backend.post("/api/alias", json={"unit": unit, "same_as": same_as})

    def assert_exports_agree(self, key="hero", kinds=("tally", "rows")):
        """Return the analysis that they agree with."""
        own = self.admin.get(f"/api/experiments/{key}").json()["analysis"]
        for kind in kinds:
            exported = ba.analyze(self.admin.get(f"/api/experiments/{key}/{kind}.csv").content)
            for part in ("verdict", "metrics"):
                assert exported.to_dict()[part] == roughly(own[part]), kind
            counts = [[arm.visitors, arm.total] for arm in exported.arms]
            assert counts == roughly([[arm["visitors"], arm["total"]] for arm in own["arms"]])
        return own

    def history(self):
        return self.get("/history").json()["history"]

    def arms_of(self, units):
        return [result["arm"] for result in self.post("assign/batch", units=units)["results"]]

    def counts(self):
        arms = self.get().json()["analysis"]["arms"]
        return sum(arm["total"] for arm in arms), sum(arm["visitors"] for arm in arms)


class InAThread(Caller):
    """A server whose clock is `now`, and whose backroom is a thread."""

    def __init__(self, address, now=1.8e9, **options):
        self.address, self.now, self.options = address, now, Options(**options)
        self.start()

    def start(self):
        self.database, listener = Database(self.address), socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().__init__(listener.getsockname()[1])
        upgrade(self.database)
        service = Service(
            self.database,
            Backroom(self.address, ThreadPoolExecutor),
            self.options,
            lambda: self.now,
        )
        app = create_app(service, Tokens(ADMIN, CLIENT, SERVER))
        self.server = uvicorn.Server(uvicorn.Config(app, http=WithDeadlines, log_level="warning"))
        self.thread = threading.Thread(target=self.server.run, args=([listener],))
        self.thread.start()

    def stop(self):
        self.server.should_exit = True
        self.thread.join()
        database_at(self.address).engine.dispose()

    def wait(self, seconds):
        """Let time pass, with a look at each moment at which the clock would act."""
        end = self.now + seconds
        query = f"SELECT due, key FROM bestarm_experiments WHERE due <= {end} ORDER BY due"
        while found := self.sql(query):
            self.now = max(self.now, found[0].due)
            self.admin.get(f"/api/experiments/{found[0].key}/history").raise_for_status()
        self.now = end

    def sql(self, text):
        with self.database.transaction(writes=not text.startswith("SELECT")) as connection:
            found = connection.execute(sa.text(text))
            return found.all() if found.returns_rows else None


class Process(Caller):
    """The command itself. With a `clock`, its time is what that file says, and its luck is fixed."""

    def __init__(self, folder, arguments, tokens=True, clock=None):
        port = free_port()
        super().__init__(port)
        program = ["-c", _WITH_A_CLOCK.format(str(clock))] if clock else ["-m", "bestarm"]
        self.command = [sys.executable, *program, "serve", "--port", str(port), *arguments]
        self.environment = os.environ | (
            {
                "BESTARM_ADMIN_TOKEN": ADMIN,
                "BESTARM_CLIENT_TOKEN": CLIENT,
                "BESTARM_SERVER_TOKEN": SERVER,
            }
            if tokens
            else {}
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
