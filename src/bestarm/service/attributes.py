"""The attributes that are kept to personalize by. No attribute is a reason to refuse a visit."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from bestarm.reading import vocabulary as v
from bestarm.targeting.labels import LONGEST_LABEL, is_number

MAX_ATTRIBUTES = 50
_OF_ONE_PERSON = frozenset({
    "targetingkey", "useragent", "email", "emailaddress", "phone", "phonenumber", "ip", "ipaddress",
    "name", "firstname", "lastname", "fullname", "username", "address", "password", "token",
})  # fmt: skip


def features_among(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out lists, objects, long texts, and what names one person."""
    usable = (own for own in attributes.items() if _is_plain(own[1]) and _describes(own[0]))
    return dict(islice(usable, MAX_ATTRIBUTES))


def _is_plain(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= LONGEST_LABEL
    return isinstance(value, bool) or is_number(value)


def _describes(name: str) -> bool:
    return 0 < len(name) <= LONGEST_LABEL and name.isprintable() and not _names_a_person(name)


@lru_cache(maxsize=1024)
def _names_a_person(name: str) -> bool:
    return v.letters(name) in _OF_ONE_PERSON or v.names_a_persons_id(name)
