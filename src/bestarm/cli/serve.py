"""bestarm serve"""

import re

import click

from bestarm.cli.common import flag, switch
from bestarm.core.errors import InputError, MissingExtra, check_whole


@click.command()
@flag("--port", "N", "Default: 8000.", default=8000)
@flag(
    "--host",
    "ADDRESS",
    "The address to listen on. Default: this machine only.",
    default="127.0.0.1",
)
@flag(
    "--database",
    "URL",
    "A SQLite file, or postgresql://USER@HOST/NAME.",
    default="bestarm.db",
    show_default=True,
    envvar="BESTARM_DATABASE",
    show_envvar=True,
)
@flag("--workers", "N", "How many processes to run. Default: 1.", default=1)
@flag(
    "--allow-origin",
    "ORIGIN",
    "A site whose pages may call the service. Repeat it for more.",
    multiple=True,
)
@flag("--keep-days", "N", "Delete visitors' rows and events after so many days. The tally stays.")
@switch("--allow-private-webhooks", "Let a webhook go to this machine, or to a private network.")
@switch("--demo", "Start with example experiments, in a database that is deleted at the end.")
@switch("--json as_json", "Print the service's address as JSON.")
def serve(
    port: int,
    host: str,
    database: str,
    workers: int,
    allow_origin: tuple[str, ...],
    keep_days: int | None,
    allow_private_webhooks: bool,
    demo: bool,
    as_json: bool,
) -> None:
    """Run experiments on live traffic.

    Tokens come from BESTARM_ADMIN_TOKEN, BESTARM_SERVER_TOKEN and BESTARM_CLIENT_TOKEN, or are
    made at the first start.
    """
    origins = [origin.rstrip("/").lower() for origin in allow_origin]
    if wrong := [origin for origin in origins if not re.fullmatch(r"\*|https?://[^/\s*]+", origin)]:
        raise InputError(
            f"--allow-origin is {wrong[0]!r}. Give a scheme and a host, such as https://example.com."
        )
    try:
        from bestarm.service import server
        from bestarm.service.service import Options
    except ImportError as error:
        raise MissingExtra("The service", "serve") from error
    if keep_days is not None:
        check_whole(keep_days, "--keep-days", 1, 100_000)
    given = click.get_current_context().get_parameter_source("database")
    if demo and given == click.core.ParameterSource.COMMANDLINE:
        raise InputError("--demo has a database of its own, so as to leave yours alone. Drop one.")
    server.serve(
        None if demo else database,
        host,
        check_whole(port, "--port", 1, 65535),
        check_whole(workers, "--workers", 1, 256),
        origins,
        Options(keep_days, allow_private_webhooks),
        as_json,
    )
