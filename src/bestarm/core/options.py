"""How a message names an option: as a keyword in Python, and as each interface spells it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Speller: TypeAlias = Callable[[str, object], str]


def as_keyword(name: str, value: object) -> str:
    if value is None:
        return name
    return f"{name}={list(value) if isinstance(value, tuple) else value!r}"


_speller: ContextVar[Speller] = ContextVar("speller", default=as_keyword)


def option(name: str, value: object = None) -> str:
    """Spell an option, alone or with a value, as the user would type it.

    Examples:
        >>> option("split", "platform")
        "split='platform'"
    """
    return _speller.get()(name, value)


@contextmanager
def spelled_by(speller: Speller) -> Iterator[None]:
    """Have the messages made inside this block spell their options another way."""
    token = _speller.set(speller)
    try:
        yield
    finally:
        _speller.reset(token)
