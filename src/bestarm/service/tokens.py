"""The admin token and the client token."""

import hmac
import json
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bestarm.core.errors import InputError
from bestarm.service.refusals import Refusal

VARIABLES = {"admin": "BESTARM_ADMIN_TOKEN", "client": "BESTARM_CLIENT_TOKEN"}


@dataclass(frozen=True)
class Tokens:
    admin: str = field(repr=False)
    client: str = field(repr=False)

    @classmethod
    def load(cls, file: Path) -> tuple[Self, bool]:
        """Take each token from its variable, else from the file. Also says if the file was needed."""
        given = {
            role: token
            for role, name in VARIABLES.items()
            if (token := os.environ.get(name, "").strip())
        }
        tokens = cls(**(given if len(given) == len(VARIABLES) else _stored(file) | given))
        if tokens.admin == tokens.client:
            raise InputError(
                "The two tokens are the same, so every visitor would be an admin. Use two."
            )
        return tokens, len(given) < len(VARIABLES)

    def is_admin(self, token: str) -> bool:
        return _same(token, self.admin)

    def role_of(self, token: str) -> str | None:
        if self.is_admin(token):
            return "admin"
        return "client" if _same(token, self.client) else None

    def require(self, token: str, *, admin: bool) -> None:
        role = self.role_of(token)
        if role is None:
            raise Refusal(
                401, "The token is missing or wrong. Send it as Authorization: Bearer TOKEN."
            )
        if admin and role != "admin":
            raise Refusal(403, "The client token can only assign and convert. Use the admin token.")

    def signature(self, text: str) -> str:
        return hmac.new(_bytes(self.admin), _bytes(text), "sha256").hexdigest()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(_bytes(given), _bytes(secret))


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _stored(file: Path) -> dict[str, str]:
    try:
        if not file.exists():
            with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as new:
                json.dump({role: secrets.token_urlsafe(32) for role in VARIABLES}, new, indent=2)
                new.flush()
                os.fsync(new.fileno())
        stored = json.loads(file.read_bytes())
        if not all(isinstance(stored[role], str) and stored[role] for role in VARIABLES):
            raise ValueError("a token is empty")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot keep tokens in {file} ({error}). Set {' and '.join(VARIABLES.values())} instead."
        ) from None
    return {role: stored[role] for role in VARIABLES}
