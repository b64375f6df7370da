"""Start the service."""

import gc
import json
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import uvicorn
from litestar.types import ASGIApp

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.service import demo
from bestarm.service.backroom.orphans import end_with_the_parent
from bestarm.service.backroom.pool import Backroom
from bestarm.service.http.app import create_app
from bestarm.service.http.deadlines import WithDeadlines
from bestarm.service.http.monitoring import SHARED_FOLDER
from bestarm.service.service import Options, Service
from bestarm.service.storage.database import Database
from bestarm.service.storage.upgrading import upgrade
from bestarm.service.tokens import VARIABLES, Tokens

_SETTINGS = "BESTARM_WORKER_SETTINGS"


def serve(
    address: str | None,
    host: str,
    port: int,
    workers: int,
    origins: Sequence[str],
    options: Options,
    as_json: bool,
) -> None:
    """With no address, serve the demo."""
    _check_that_it_is_free(host, port)
    # uvicorn finishes its requests, and then passes the signal on.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        is_a_demo = address is None
        if address is None:
            address = str(Path(stack.enter_context(tempfile.TemporaryDirectory())) / "demo.db")
        _prepare(address, f"http://{host}:{port}", is_a_demo, as_json)
        os.environ[_SETTINGS] = json.dumps([address, list(origins), options])
        if workers > 1:
            os.environ[SHARED_FOLDER] = stack.enter_context(tempfile.TemporaryDirectory())
        uvicorn.run(
            f"{__name__}:worker",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            http=WithDeadlines,
            ws="none",
            proxy_headers=False,
            access_log=False,
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=20,
        )


def _prepare(address: str, url: str, is_a_demo: bool, as_json: bool) -> None:
    """Make the database and the tokens ready, and say where they are."""
    database = Database(address)
    upgrade(database)
    file = (database.file or Path("bestarm").resolve()).with_suffix(".tokens.json")
    is_the_users = bool(os.environ.get(VARIABLES["admin"]))  # and then it is never printed
    tokens, from_file = Tokens.load(file)
    os.environ.update({name: getattr(tokens, role) for role, name in VARIABLES.items()})
    if is_a_demo:
        print("Playing two weeks of example experiments.", file=sys.stderr)
        demo.play(database, time.time())
    print(f"Serving {database.name}. The dashboard is at {url}/dashboard", file=sys.stderr)
    if is_a_demo and not is_the_users:
        print(f"Log in with {tokens.admin}", file=sys.stderr)
    if from_file:
        print(f"The tokens are in {file}", file=sys.stderr)
    if as_json:
        print(json.dumps({"url": url, "tokens": str(file) if from_file else None}), flush=True)


def worker() -> ASGIApp:
    end_with_the_parent()
    address, origins, options = json.loads(os.environ[_SETTINGS])
    tokens = Tokens(**{role: os.environ[name] for role, name in VARIABLES.items()})
    service = Service(Database(address), Backroom(address), Options(*options))
    app = create_app(service, tokens, origins)
    sys.setswitchinterval(0.0001)  # the writer waits for Python's lock after every statement
    gc.freeze()  # a full collection would walk all that was imported, while traffic waits
    return app


def _check_that_it_is_free(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another {option('port')}."
        ) from None
