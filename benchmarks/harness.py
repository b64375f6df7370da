"""Time bestarm and its peers side by side, and print the results as Markdown."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

BESTARM = str(Path(sys.executable).with_name("bestarm"))

HEAD = b"POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer admin\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"


def best_time(call, seconds=1.0, least=2):
    """Return the shortest of several calls, and the last result. The first call warms up."""
    result, times, deadline = call(), [], time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < deadline:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def run_process(command, **environment):
    """Return the seconds and the peak megabytes of a whole process."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [str(part) for part in command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def best_processes(*commands, rounds=3):
    """Run the commands in turn, so that a noisy moment hits all alike."""
    timings = [[run_process(command) for command in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*timings, strict=True)]


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return "0"


def heading(title):
    print(
        f"\n### {title}\n\n| Job | bestarm | Peer | Its time | Ratio | Note |\n|---|--:|---|--:|--:|---|"
    )


def row(job, ours, peer, theirs, note=""):
    times = f"{duration(ours)} | {peer} | {duration(theirs)} | {theirs / ours:,.{1 if theirs > ours / 2 else 2}f}×"
    print(f"| {job} | {times} | {note} |", flush=True)


def process_row(job, ours, peer, theirs, rounds=3):
    mine, other = best_processes(ours, theirs, rounds=rounds)
    row(job, mine[0], peer, other[0], f"{mine[1]:,.0f} MB against {other[1]:,.0f} MB")


@contextmanager
def running(command, folder):
    """Start a server on loopback with the experiment "hero", and yield its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    variables = {
        "BESTARM_ADMIN_TOKEN": "admin",
        "BESTARM_CLIENT_TOKEN": "client",
        "PYTHONPATH": str(Path(__file__).resolve().parent),
    }
    with subprocess.Popen(
        [*command, "--port", str(port)],
        cwd=folder,
        env=os.environ | variables,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            for _ in range(300):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", port)) as connection:
                body = b'{"key": "hero", "arms": ["A", "B"], "goal": "decide"}'
                connection.sendall(HEAD % (b"/api/experiments", len(body), body))
                connection.recv(65536)
            yield port
        finally:
            server.terminate()
