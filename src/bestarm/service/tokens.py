"""The tokens: the admin's, the public client's, and that of a team's own servers."""

import hmac
import json
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self, TypeAlias

from bestarm.core.errors import InputError
from bestarm.core.wording import listing
from bestarm.service.refusals import Refusal

VARIABLES = {
    "admin": "BESTARM_ADMIN_TOKEN",
    "client": "BESTARM_CLIENT_TOKEN",
    "server": "BESTARM_SERVER_TOKEN",
}
Role: TypeAlias = Literal["client", "server", "admin"]
_ROLES: tuple[Role, ...] = ("client", "server", "admin")  # each may do all that those before it may


@dataclass(frozen=True)
class Tokens:
    """Without a server token, only the admin can do what it could."""

    admin: str = field(repr=False)
    client: str = field(repr=False)
    server: str = field(default="", repr=False)

    @classmethod
    def load(cls, file: Path) -> tuple[Self, bool]:
        """Take each token from its variable, else from the file. Also says if the file was needed."""
        given = {
            role: token
            for role, name in VARIABLES.items()
            if (token := os.environ.get(name, "").strip())
        }
        needs_the_file = not given.keys() >= {"admin", "client"}
        found = _stored(file) | given if needs_the_file else given
        if len(set(found.values())) < len(found):
            raise InputError(
                "Two tokens are the same, so the weaker could do all that the other can. Use "
                "different ones."
            )
        return cls(**found), needs_the_file

    def is_admin(self, token: str) -> bool:
        return _same(token, self.admin)

    def role_of(self, token: str) -> Role | None:
        for role in _ROLES:
            if token and _same(token, getattr(self, role)):
                return role
        return None

    def require(self, token: str, least: Role) -> None:
        role = self.role_of(token)
        if role is None:
            raise Refusal(
                401, "The token is missing or wrong. Send it as Authorization: Bearer TOKEN."
            )
        if _ROLES.index(role) < _ROLES.index(least):
            raise Refusal(403, f"The {role} token may not do this. Use the {least} token.")

    def signature(self, text: str) -> str:
        return hmac.new(_bytes(self.admin), _bytes(text), "sha256").hexdigest()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(_bytes(given), _bytes(secret))


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _stored(file: Path) -> dict[str, str]:
    """A file that is there is never written to, so it need have no server token."""
    try:
        if not file.exists():
            with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as new:
                json.dump({role: secrets.token_urlsafe(32) for role in VARIABLES}, new, indent=2)
                new.flush()
                os.fsync(new.fileno())
        stored = json.loads(file.read_bytes())
        roles = [role for role in VARIABLES if role != "server" or role in stored]
        if not all(isinstance(stored[role], str) and stored[role] for role in roles):
            raise ValueError("a token is empty")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot keep tokens in {file} ({error}). Set {listing(VARIABLES.values())} instead."
        ) from None
    return {role: stored[role] for role in roles}
