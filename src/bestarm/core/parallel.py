"""Run independent jobs on threads or on any executor, with progress and Ctrl-C."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from bestarm.core.errors import check_whole

Output = TypeVar("Output")
_QUIET_SECONDS = 1.5
_current = threading.local()


def pulse(done: float) -> None:
    """Called by a job between steps, with the share that it has done. It may end the job."""
    if report := getattr(_current, "report", None):
        report(done)


def worker_count(workers: int | None) -> int:
    if workers is not None:
        return check_whole(workers, "workers", 1, 1024)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(
    jobs: Sequence[Callable[[], Output]],
    workers: int | None = None,
    executor: Executor | None = None,
    progress: str | None = None,
) -> Iterator[Output]:
    """Yield the jobs' outputs in order. `progress` labels a bar, shown if they take long."""
    shares, stopped = [0.0] * len(jobs), threading.Event()
    threads = min(worker_count(workers), len(jobs))

    def watched(at: int, then: Callable[[], None] = lambda: None) -> Output:
        def report(done: float) -> None:
            shares[at] = done
            then()
            if stopped.is_set():
                raise CancelledError

        outer, _current.report = getattr(_current, "report", None), report
        try:
            return jobs[at]()
        finally:
            shares[at], _current.report = 1.0, outer

    with progress_bar(progress, lambda: sum(shares) / len(shares)) as show, ExitStack() as stack:
        if executor is None and threads <= 1:
            for at in range(len(jobs)):
                yield watched(at, show)
                show()
            return
        futures: list[Future[Output]]
        if executor is None:
            pool = stack.enter_context(ThreadPoolExecutor(threads))
            futures = [pool.submit(watched, at) for at in range(len(jobs))]
        else:
            futures = [executor.submit(job) for job in jobs]
        futures.reverse()  # so that each output is let go once it is used
        try:
            while futures:
                try:
                    futures[-1].exception(timeout=0.1)
                except TimeoutError:
                    pass
                else:
                    shares[len(jobs) - len(futures)] = 1.0
                    yield futures.pop().result()
                show()
        finally:
            stopped.set()
            for future in futures:
                future.cancel()


@contextmanager
def progress_bar(label: str | None, done: Callable[[], float]) -> Iterator[Callable[[], None]]:
    """Yield a function that redraws the bar. Only a terminal or a notebook gets one."""
    due = time.monotonic() + _QUIET_SECONDS
    wanted = label is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    bar: Any = None

    def show() -> None:
        nonlocal bar, due
        if not wanted or time.monotonic() < due:
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
            bar.add_task(label, total=1)
            bar.start()
        bar.update(bar.task_ids[0], completed=done(), refresh=True)
        due = time.monotonic() + 0.1

    try:
        yield show
    finally:
        if bar is not None:
            bar.stop()


@contextmanager
def working(label: str) -> Iterator[None]:
    """Show, once work takes long, that it goes on and for how long. An engine tells no share."""
    if not (sys.stderr and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
        yield
        return
    done, began = threading.Event(), time.monotonic()

    def show() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console

        with Console(stderr=True).status(label) as status:
            while not done.wait(0.25):
                status.update(f"{label}, {time.monotonic() - began:.0f} s")

    watcher = threading.Thread(target=show, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
