"""What is saved as JSON comes in an envelope: a format's name, a version and a checksum."""

import json
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bestarm.core.errors import InputError
from bestarm.core.saving import write_atomically

Loaded = TypeVar("Loaded")
_OPENING = b'{"format": "bestarm.'


class Envelope(NamedTuple):
    """For the class `name`. `noun` is what messages call it, and the key of its state."""

    name: str
    version: int
    noun: str

    def write(self, path: str | os.PathLike[str], state: dict[str, Any]) -> None:
        state = json.loads(json.dumps(state, default=np.ndarray.tolist))
        document = {
            "format": f"bestarm.{self.name}",
            "version": self.version,
            "checksum": _checksum(state),
            self.noun: state,
        }
        write_atomically(path, json.dumps(document, allow_nan=False).encode())

    def read(self, path: str | os.PathLike[str], build: Callable[[Any], Loaded]) -> Loaded:
        """`build` makes the thing from its state."""
        document = document_at(path, self.noun)
        if (name := class_in(document)) != self.name:
            mend = (
                f"Open it with {name}.load." if name else f"Give one that {self.name}.save wrote."
            )
            raise InputError(f"{path} is not a file of a saved {self.name}. {mend}")
        if document.get("version") not in range(1, self.version + 1):
            raise InputError(
                f"{path} has format version {document.get('version')!r}, and this release reads "
                f"up to version {self.version}. Upgrade bestarm."
            )
        state = document.get(self.noun)
        if not isinstance(state, dict) or document.get("checksum") != _checksum(state):
            raise _damaged(path, self.noun, "its checksum does not match")
        try:
            return build(state)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, IndexError, OverflowError) as error:
            raise _damaged(path, self.noun, f"a field is missing or wrong ({error})") from None


def document_at(path: str | os.PathLike[str], noun: str) -> dict[str, Any]:
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError):
        raise _damaged(path, noun, "it is not whole JSON") from None
    return document if isinstance(document, dict) else {}


def is_saved(path: Any) -> bool:
    """Tell what `write` wrote from a table in JSON, by its first bytes."""
    with suppress(OSError, TypeError, ValueError), Path(path).expanduser().open("rb") as file:
        return file.read(len(_OPENING)) == _OPENING
    return False


def class_in(document: dict[str, Any]) -> str | None:
    found = re.fullmatch(r"bestarm\.([A-Za-z]{1,40})", str(document.get("format")))
    return found[1] if found else None


def _damaged(path: object, noun: str, cause: str) -> InputError:
    return InputError(f"The saved {noun} {path} is damaged: {cause}. Restore it from a backup.")


def _checksum(state: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(state, sort_keys=True).encode())
