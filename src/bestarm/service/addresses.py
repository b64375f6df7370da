"""Where a webhook may go. By default that is never into the network that the service runs in."""

import asyncio
import ipaddress
import socket
from contextlib import suppress

import httpx

from bestarm.service.refusals import Refusal

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")


def check_webhook(address: str, may_be_private: bool) -> None:
    """Refuse what is plainly wrong. A name is looked up at each call, as its address may change."""
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 1) < 65536:
        raise Refusal(
            422, "The webhook is not an address. Give one such as https://example.com/hook."
        )
    is_private = url.host == "localhost"
    with suppress(ValueError):
        is_private = not is_public(url.host)
    if is_private and not may_be_private:
        raise _private()


async def looked_up(url: httpx.URL, may_be_private: bool) -> list[str]:
    """Give the addresses to connect to, so that no second lookup can give another."""
    found = await asyncio.get_running_loop().getaddrinfo(
        url.raw_host, None, type=socket.SOCK_STREAM
    )
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not (may_be_private or all(map(is_public, addresses))):
        raise _private()
    return addresses


def is_public(text: str) -> bool:
    """An IPv6 address that stands for an IPv4 one is judged as that."""
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        inner = address.ipv4_mapped or address.sixtofour
        if address in _NAT64:
            inner = ipaddress.IPv4Address(address.packed[-4:])
        if inner is None:
            return address.is_global and address in _GLOBAL_UNICAST
        address = inner
    return address.is_global and not address.is_multicast


def _private() -> Refusal:
    return Refusal(
        422,
        "The webhook is at a private address. To allow that, start bestarm serve with its flag "
        "allow-private-webhooks.",
    )
