"""Why a request cannot be served."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

Outcome: TypeAlias = (
    list[Any] | Exception
)  # a reply for each item of a request, or why there is none


class Refusal(Exception):
    """`status` is HTTP's, and `code` is OpenFeature's. A form shows it beside its `setting`."""

    def __init__(self, status: int, message: str, code: str = "GENERAL", setting: str = "") -> None:
        super().__init__(status, message, code, setting)
        self.status, self.message, self.code, self.setting = status, message, code, setting


@contextmanager
def about(setting: str) -> Iterator[None]:
    """Say which setting is at fault in any refusal from inside this block."""
    try:
        yield
    except Refusal as refusal:
        raise Refusal(refusal.status, refusal.message, refusal.code, setting) from None


class Busy(Exception):
    """Another process is writing to the experiment. Its work is tried again in a moment."""


def unknown_experiment(key: str) -> Refusal:
    return Refusal(
        404, f"There is no experiment {key[:80]!r}. Check its key, or create it.", "FLAG_NOT_FOUND"
    )


def damaged_experiment(key: str) -> Refusal:
    return Refusal(500, f"The stored experiment {key} is damaged. Restore it from a backup.")


def unavailable() -> Refusal:
    return Refusal(503, "The database cannot be used just now. Send the request again soon.")
