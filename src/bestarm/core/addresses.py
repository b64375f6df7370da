"""The address of a database, without what must not be shown."""

import re
from urllib.parse import unquote

# A password may hold any character, so it runs to the last @.
_IN_FRONT = re.compile(r"(?<=://)([^:/@]*):(.*)@", re.DOTALL)
_IN_QUERY = re.compile(r"(?<=[?& ])(?:ssl)?password=([^& ]*)[& ]?", re.IGNORECASE)


def without_password(address: str) -> str:
    return _IN_FRONT.sub(r"\1@", _IN_QUERY.sub("", address)).rstrip("?&")


def hidden_in(text: str, address: str) -> str:
    """Take the address's password out of another program's message."""
    found = _IN_FRONT.search(_IN_QUERY.sub("", address))
    passwords = [*_IN_QUERY.findall(address), found[2] if found else ""]
    # A driver that misreads a password with an @ or a / in it may quote a part.
    parts = {part for own in passwords for part in (own, unquote(own), *re.split("[@/:?#]", own))}
    for part in sorted(filter(None, parts), key=len, reverse=True):
        text = text.replace(part, "***")
    return text
