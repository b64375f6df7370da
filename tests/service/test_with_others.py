"""The service beside other people's software."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import jsonschema_rs
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families
from servers import pgbouncer
from services import ADMIN, CLIENT

GUIDE = (Path(__file__).parents[2] / "docs/service.md").read_text(encoding="utf-8")


def test_two_workers_behind_nginx_and_through_pgbouncer(launch, nginx, program, postgres):
    with pgbouncer(program("pgbouncer"), postgres) as address:
        server = launch("--database", address, "--workers", "2")
        server.create(goal="earn", period_seconds=0.1)
        route, headers = (
            f"{nginx(server.url)}/api/experiments/hero",
            {"Authorization": f"Bearer {CLIENT}"},
        )

        def visit(n):
            replies = [
                caller.post(f"{route}/{action}", json={"unit": n})
                for action in ("assign", "convert")
            ]
            return [reply.status_code for reply in replies]

        with (
            httpx.Client(headers=headers, trust_env=False, timeout=60) as caller,
            ThreadPoolExecutor(8) as pool,
        ):
            assert list(pool.map(visit, range(200))) == [[200, 200]] * 200
        assert server.counts() == (200, 200)
        families = text_string_to_metric_families(server.admin.get("/metrics").text)
        (requests,) = [family for family in families if family.name == "bestarm_requests"]
        assert [
            own.value for own in requests.samples if own.labels["route"].endswith("assign")
        ] == [200]


@pytest.mark.parametrize("address", ["postgres"], indirect=True)
def test_a_dropped_idle_connection_costs_nothing(service):
    service.create()
    service.post("assign", unit="before")
    with psycopg.connect(service.address) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid != pg_backend_pid()"
        )
    assert service.post("assign", unit="after")["reason"] == "assigned"


@pytest.mark.parametrize("address", ["sqlite"], indirect=True)
def test_the_session_is_secure_wherever_the_tls_ends(service):
    def cookie(**headers):
        reply = httpx.post(
            f"{service.url}/dashboard/login",
            data={"token": ADMIN},
            headers=headers,
            trust_env=False,
        )
        return reply.headers["set-cookie"]

    assert "Secure" not in cookie()
    assert "Secure" in cookie(**{"X-Forwarded-Proto": "https"})
    assert "Secure" in cookie(Origin="https://example.com")
    assert "planted" not in cookie(Cookie="bestarm_session=planted")
    httpx.get(f"{service.url}/dashboard", trust_env=False).raise_for_status()
    assert service.sql("SELECT count(*) FROM bestarm_sessions") == [(4,)]


def test_schemathesis_finds_no_failure_and_no_reply_outside_the_document(service, tmp_path):
    service.create(max_value=10)
    document = service.admin.get("/openapi.json").json()
    example = json.loads(re.search(r"-d '(\{\"key.*?\})'", GUIDE)[1])
    jsonschema_rs.validate(document | {"$ref": "#/components/schemas/NewExperiment"}, example)

    (tmp_path / "schemathesis.toml").write_text('[parameters]\nkey = "hero"\n')
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,unsupported_method"
    options = [
        "--checks",
        checks,
        "--max-examples",
        "15",
        "--generation-deterministic",
        "--phases",
        "coverage,fuzzing",
    ]
    # These come apart, since after them every route would take its shortest way.
    last = ("rollBack", "finish", "delete")
    first = ["--exclude-operation-id-regex", f"^({'|'.join(last)})$"]
    for chosen in (first, *(["--include-operation-id", name] for name in last)):
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{service.url}/openapi.json",
            "--url",
            service.url,
        ]
        run = subprocess.run(
            [*command, "-H", f"Authorization: Bearer {ADMIN}", *chosen, *options],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout[-6000:]
