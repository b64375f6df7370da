"""Write a file so that a failure leaves the old one as it was."""

import os
import shutil
import uuid
from pathlib import Path

from bestarm.core.errors import InputError


def check_suffix(path: str | os.PathLike[str], *allowed: str) -> str:
    """Also keeps a slip of the hand from writing over a data file."""
    if (suffix := Path(path).suffix.lower()) not in allowed:
        raise InputError(
            f"Cannot write {path}: its name must end in {' or '.join(allowed[:-1] or allowed)}."
        )
    return suffix


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        try:
            with draft.open("xb") as file:
                if target.is_file():
                    shutil.copymode(target, draft)
                elif target.exists():
                    raise OSError(0, "it is not a regular file")
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
