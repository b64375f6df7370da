"""A process whose parent was killed would otherwise live on, and keep its port and its memory."""

import multiprocessing
import os
import signal
import threading


def end_with_the_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def watch() -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
