"""The decorator for kernels. Importing this module imports numba, so do it late."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """A crash or a full disk can leave a file cut short. It is then compiled again."""
        try:
            return super().load_overload(signature, context)
        except (EOFError, pickle.UnpicklingError):
            self.flush()
            return None


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use, release the GIL, and cache wherever numba can write."""
    compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    with suppress(RuntimeError):  # a read-only install whose user has no cache folder either
        compiled._cache = _Cache(function)  # as cache=True does, with numba's own class
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """As `kernel`, for a helper that must melt into its caller's loop."""
    return kernel(function, forceinline=True)
