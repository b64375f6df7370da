"""What is saved as JSON comes in an envelope: a format's name, a version and a checksum."""

import json
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bestarm.core.errors import InputError
from bestarm.core.saving import write_atomically

Loaded = TypeVar("Loaded")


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
        if document.get("format") != f"bestarm.{self.name}":
            raise InputError(
                f"{path} is not a saved {self.noun}. Give a file that {self.name}.save wrote."
            )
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


def _damaged(path: object, noun: str, cause: str) -> InputError:
    return InputError(f"The saved {noun} {path} is damaged: {cause}. Restore it from a backup.")


def _checksum(state: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(state, sort_keys=True).encode())
