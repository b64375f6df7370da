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

from bestarm.service.backroom.pool import Backroom, database_at
from bestarm.service.http.app import create_app
from bestarm.service.http.deadlines import WithDeadlines
from bestarm.service.service import Service
from bestarm.service.storage.database import Database
from bestarm.service.storage.upgrading import upgrade
from bestarm.service.tokens import Tokens

ADMIN, CLIENT = "the-admin-secret", "the-client-secret"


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


class InAThread(Caller):
    """A server whose clock is `now`, and whose backroom is a thread."""

    def __init__(self, address, now=1.8e9):
        self.address, self.now = address, now
        self.start()

    def start(self):
        self.database, listener = Database(self.address), socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().__init__(listener.getsockname()[1])
        upgrade(self.database)
        service = Service(
            self.database, Backroom(self.address, ThreadPoolExecutor), lambda: self.now
        )
        app = create_app(service, Tokens(ADMIN, CLIENT))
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
        while due := self.sql(f"SELECT min(due) FROM bestarm_experiments WHERE due <= {end}")[0][0]:
            self.now = max(self.now, due)
            self.get("/tally.csv")
        self.now = end

    def sql(self, text):
        with self.database.transaction(writes=not text.startswith("SELECT")) as connection:
            found = connection.execute(sa.text(text))
            return found.all() if found.returns_rows else None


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
