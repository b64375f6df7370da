"""The envelope of a saved bandit: a format name, a version and a checksum."""

import json
import os
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bestarm.core.errors import InputError
from bestarm.core.saving import write_atomically
from bestarm.policies import BUILT_IN, Policy, is_built_in

FORMAT, VERSION = "bestarm.Bandit", 2


def write(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    state = json.loads(json.dumps(state, default=np.ndarray.tolist))
    document = {"format": FORMAT, "version": VERSION, "checksum": _checksum(state), "bandit": state}
    write_atomically(path, json.dumps(document, allow_nan=False).encode())


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError):
        raise damaged(path, "it is not whole JSON") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved bandit. Give a file that Bandit.save wrote.")
    if document.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"{path} has format version {document.get('version')!r}, and this release reads "
            f"up to version {VERSION}. Upgrade bestarm."
        )
    state = document.get("bandit")
    if not isinstance(state, dict) or document.get("checksum") != _checksum(state):
        raise damaged(path, "its checksum does not match")
    return state


def damaged(path: object, cause: str) -> InputError:
    return InputError(f"The saved bandit {path} is damaged: {cause}. Restore it from a backup.")


def describe_policy(policy: Any) -> dict[str, Any]:
    settings = asdict(policy) if is_built_in(policy) else None
    return {
        "name": type(policy).__name__,
        "settings": json.loads(json.dumps(settings, default=float)),
    }


def policy_of(described: dict[str, Any], own: Policy | None) -> Policy:
    if (described["settings"] is None) == (own is None):
        mend = "Pass it again: load(path, policy=...)" if own is None else "Leave policy out"
        raise InputError(f"This bandit was saved with the policy {described['name']}. {mend}.")
    policy: Policy = own or BUILT_IN[described["name"]](**described["settings"])
    return policy


def _checksum(state: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(state, sort_keys=True).encode())
