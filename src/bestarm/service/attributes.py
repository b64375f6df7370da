"""The attributes that are kept to personalize by. No attribute is a reason to refuse a visit."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from bestarm.reading import vocabulary as v
from bestarm.reading.features import names_a_code
from bestarm.targeting.labels import LONGEST_LABEL, is_number

MAX_ATTRIBUTES = 50
_LONGEST_NUMBER = 1e7  # a whole one beyond it is an ID or a time
_OF_ONE_PERSON = frozenset({
    "email", "mail", "phone", "telephone", "ip", "address", "ssn", "iban", "passport", "password",
    "token", "secret", "cookie", "session", "birthday", "birthdate", "dob", "surname", "name",
    "targetingkey", "useragent", "firstname", "lastname", "fullname", "username", "phonenumber",
    "accountnumber", "cardnumber", "customernumber", "customername", "dateofbirth", "sessionkey",
})  # fmt: skip
# Each of these is private alone, and harmless in such as campaign_name or session_count.
_ONLY_ALONE = frozenset({"name", "session", "phone"})
_AN_ADDRESS_OR_A_KEY = re.compile(
    r"\S@\S+\.\S|^\d{1,3}(\.\d{1,3}){3}$|^[\da-f]*(:[\da-f]*){3,}$|[\da-f-]{24}|\d{8}",
    re.IGNORECASE,
)
_A_NUMBER = re.compile(r"-?(0|[1-9]\d{0,6})(\.\d+)?")


def features_among(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out lists, objects, long texts, and what could point to one person."""
    features = ((name, _feature(name, value)) for name, value in attributes.items())
    return dict(islice((own for own in features if own[1] is not None), MAX_ATTRIBUTES))


def _feature(name: str, value: Any) -> Any:
    if not (0 < len(name) <= LONGEST_LABEL and name.isprintable()):
        return None
    is_an_id, is_private, is_a_code = _kind_of(name)
    if isinstance(value, bool):  # such as has_email
        return None if is_an_id else value
    if is_an_id or is_private:
        return None
    if isinstance(value, str) and len(value) <= LONGEST_LABEL:
        if _A_NUMBER.fullmatch(value) and not is_a_code:  # as a page's fields give them
            return float(value)
        return None if _AN_ADDRESS_OR_A_KEY.search(value) else value
    if is_number(value) and (abs(value) < _LONGEST_NUMBER or value % 1):
        return value
    return None


@lru_cache(maxsize=1024)
def _kind_of(name: str) -> tuple[bool, bool, bool]:
    is_private = v.letters(name) in _OF_ONE_PERSON or v.mentions(name, _OF_ONE_PERSON - _ONLY_ALONE)
    return v.names_a_persons_id(name), is_private, names_a_code(name)
