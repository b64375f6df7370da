"""A spec as a TOML file. Its paths count from its own folder, so it runs from anywhere."""

import os
from pathlib import Path
from typing import Any

from bestarm.core.errors import InputError
from bestarm.core.saving import check_suffix, write_atomically

MAX_BYTES = 1 << 20
_SOURCES = {"data", "events", "join"}


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    import tomllib

    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is above 1 MB, the limit of a spec. Give a TOML file.")
    try:
        found = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{path} is not TOML in UTF-8 ({error}). Write lines such as arm = "variant".'
        ) from None
    settings = {name.replace("-", "_"): value for name, value in found.items()}
    folder = Path(path).expanduser().parent
    for key in _keys_of_paths(settings):
        paths = [folder / Path(name).expanduser() for name in _listed(settings[key])]
        settings[key] = paths[0] if len(paths) == 1 else paths
    return settings


def write(path: str | os.PathLike[str], settings: dict[str, Any]) -> None:
    import tomli_w

    check_suffix(path, ".toml")
    for key in settings.keys() & {*_SOURCES, "history"}:
        given = settings[key] if isinstance(settings[key], list | tuple) else [settings[key]]
        if not all(isinstance(item, str) for item in given):
            raise InputError(f"A spec file can only name its {key}. Give that as a path.")
    folder = Path(path).expanduser().parent
    for key in _keys_of_paths(settings):
        names = [_relative(name, folder) for name in _listed(settings[key])]
        settings = settings | {key: names[0] if len(names) == 1 else names}
    write_atomically(path, tomli_w.dumps(settings).encode(errors="replace"))


def _keys_of_paths(settings: dict[str, Any]) -> set[str]:
    """With a database, the sources are its tables."""
    return settings.keys() & ({"history"} if "connect" in settings else {*_SOURCES, "history"})


def _listed(data: Any) -> list[str]:
    return [str(name) for name in data] if isinstance(data, list | tuple) else [str(data)]


def _relative(name: str, folder: Path) -> str:
    path = Path(name).expanduser().resolve()
    if path.drive != folder.resolve().drive:
        return str(path)
    return Path(os.path.relpath(path, folder.resolve())).as_posix()
