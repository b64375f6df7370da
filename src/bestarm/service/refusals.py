"""Why a request cannot be served."""

from typing import Any, TypeAlias

Outcome: TypeAlias = (
    list[Any] | Exception
)  # a reply for each item of a request, or why there is none


class Refusal(Exception):
    """`status` is HTTP's, and `code` is OpenFeature's."""

    def __init__(self, status: int, message: str, code: str = "GENERAL") -> None:
        super().__init__(status, message, code)
        self.status, self.message, self.code = status, message, code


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
