"""How a bandit, and its policy, are saved."""

import json
from dataclasses import asdict
from typing import Any

from bestarm.core.envelope import Envelope
from bestarm.core.errors import InputError
from bestarm.policies import BUILT_IN, Policy, is_built_in

ENVELOPE = Envelope("Bandit", version=2, noun="bandit")


def describe_policy(policy: Any) -> dict[str, Any]:
    settings = asdict(policy) if is_built_in(policy) else None
    return {
        "name": type(policy).__name__,
        "settings": json.loads(json.dumps(settings, default=float)),
    }


def policy_of(described: dict[str, Any], own: Policy | None) -> Policy:
    if (described["settings"] is None) == (own is None):
        mend = "Pass it again: load(path, policy=...)" if own is None else "Leave policy out"
        raise InputError(f"This bandit was saved with the policy {described['name']}. {mend}.")
    policy: Policy = own or BUILT_IN[described["name"]](**described["settings"])
    return policy
