"""Servers that the tests start on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.data, self.port = programs, Path(folder) / "data", free_port()
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        self._run("initdb", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, program, *arguments):
        subprocess.run(
            [self.programs / program, "-D", self.data, *arguments],
            check=True,
            user=self.user,
            cwd=self.data.parent,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        self._run(
            "pg_ctl",
            "start",
            "-w",
            "-l",
            self.data / "log",
            "-o",
            f"-p {self.port} -h 127.0.0.1 -k ''",
        )

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def new_database(self):
        server, name = f"postgresql://tester@127.0.0.1:{self.port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


@contextmanager
def running(command, port, user=None):
    with subprocess.Popen(command, user=user, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(500):
                assert process.poll() is None, f"{command[0]} did not start"
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            yield
        finally:
            process.terminate()


@contextmanager
def nginx_at_a_sub_path(program, upstream):
    """Like many a proxy, it adds a login of its own to requests that have no token."""
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {folder}/pid; events {{}}
            http {{
                access_log off; client_max_body_size 20m; {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
                map $http_authorization $login {{ "" "Basic dTpw"; default $http_authorization; }}
                server {{
                    listen 127.0.0.1:{port};
                    location /ab/ {{ proxy_pass {upstream}/; proxy_set_header Authorization $login; }}
                }}
            }}""")
        with running([program, "-e", "stderr", "-c", f"{folder}/nginx.conf"], port):
            yield f"http://127.0.0.1:{port}/ab"


@contextmanager
def pgbouncer(program, postgres):
    """Yield a new database's address through it. It gives each transaction any of two connections."""
    port, name = free_port(), postgres.new_database().rpartition("/")[2]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (Path(folder) / "pgbouncer.ini").write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={postgres.port} user=tester\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        with running([program, f"{folder}/pgbouncer.ini"], port, postgres.user):
            yield f"postgresql://tester@127.0.0.1:{port}/{name}"
