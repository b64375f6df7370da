"""bestarm serve"""

import re
from typing import Annotated

import typer

from bestarm.cli.common import option
from bestarm.core.errors import InputError, MissingExtra, check_whole


def serve(
    port: Annotated[int, option("Default: 8000.", "N")] = 8000,
    host: Annotated[
        str, option("The address to listen on. Default: this machine only.", "ADDRESS")
    ] = "127.0.0.1",
    database: Annotated[
        str,
        typer.Option(
            metavar="URL",
            envvar="BESTARM_DATABASE",
            help="A SQLite file, or postgresql://USER@HOST/NAME.",
        ),
    ] = "bestarm.db",
    workers: Annotated[int, option("How many processes to run. Default: 1.", "N")] = 1,
    allow_origin: Annotated[
        list[str] | None,
        option("A site whose pages may call the service. Repeat it for more.", "ORIGIN"),
    ] = None,
    as_json: Annotated[
        bool, option("Print the service's address as JSON.", None, "--json")
    ] = False,
) -> None:
    """Run experiments on live traffic.

    Tokens come from BESTARM_ADMIN_TOKEN and BESTARM_CLIENT_TOKEN, or are made at the first start.
    """
    origins = [origin.rstrip("/").lower() for origin in allow_origin or []]
    if wrong := [origin for origin in origins if not re.fullmatch(r"\*|https?://[^/\s*]+", origin)]:
        raise InputError(
            f"--allow-origin is {wrong[0]!r}. Give a scheme and a host, such as https://example.com."
        )
    try:
        from bestarm.service import app
    except ImportError as error:
        raise MissingExtra("The service", "serve") from error
    app.serve(
        database,
        host,
        check_whole(port, "--port", 1, 65535),
        check_whole(workers, "--workers", 1, 256),
        origins,
        as_json,
    )
