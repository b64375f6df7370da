"""What the backroom has worked out, arrays and all, as bytes to store."""

import io
from typing import Any

import msgspec
import numpy as np

UNREADABLE = (ValueError, TypeError, LookupError, EOFError, AttributeError)


def packed(state: Any) -> bytes:
    return msgspec.msgpack.encode(state, enc_hook=_bytes_of)


def unpacked(stored: bytes | None) -> Any:
    return msgspec.msgpack.decode(stored or b"", ext_hook=_array_of)


def _bytes_of(array: Any) -> msgspec.msgpack.Ext:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return msgspec.msgpack.Ext(0, file.getvalue())


def _array_of(code: int, data: memoryview) -> Any:
    return np.load(io.BytesIO(data), allow_pickle=False)
