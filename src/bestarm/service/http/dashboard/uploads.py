"""An upload's files, in a folder that lasts for one request."""

import asyncio
import re
import shutil
from pathlib import Path

from litestar.datastructures import FormMultiDict, UploadFile

from bestarm.service.refusals import Refusal
from bestarm.service.workshop.analyzing import Upload
from bestarm.service.workshop.choices import chosen_in

MAX_MEGABYTES, MAX_FILES = 200, 100
_FIELDS = ("results", "events", "join")
_LONGEST_NAME = 200  # bytes


def upload_in(form: FormMultiDict, folder: str) -> Upload:
    """It has no files until they are saved."""
    texts = [(name, text) for name, text in form.multi_items() if isinstance(text, str)]
    last = dict(texts)
    return Upload(folder, {}, last.get("counts", ""), chosen_in(texts), last.get("signature", ""))


async def save_files(form: FormMultiDict, upload: Upload) -> None:
    given = [
        (field, file)
        for field, file in form.multi_items()
        if field in _FIELDS and isinstance(file, UploadFile) and file.filename
    ]
    if len(given) > MAX_FILES:
        raise Refusal(
            413, f"There are {len(given):,} files, and the limit is {MAX_FILES}. Merge some."
        )
    taken: set[str] = set()
    for field, file in given:
        name = _safe(file.filename)
        while name.casefold() in taken:
            name = f"{len(taken) + 1} {name}"
        taken.add(name.casefold())
        upload.files.setdefault(field, []).append(name)
        try:
            await asyncio.to_thread(_copy, file, Path(upload.folder) / name)
        except OSError as error:
            raise Refusal(
                507, f"Cannot hold {name}: {error.strerror}. Tell whoever runs this service."
            ) from None


def _safe(name: str) -> str:
    """A name may be an arm's, so it stays as it is, short of anything that a path would read."""
    name = re.split(r"[/\\]", name)[-1]
    name = re.sub(r'[\x00-\x1f\x7f:*?"<>|]', "_", name).lstrip("~. ")
    return (
        name.encode(errors="replace")[-_LONGEST_NAME:].decode(errors="ignore").lstrip("~. ")
        or "file"
    )


def _copy(file: UploadFile, path: Path) -> None:
    file.file.seek(0)
    with path.open("xb") as copy:
        shutil.copyfileobj(file.file, copy)
