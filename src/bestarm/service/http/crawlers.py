"""Tell crawlers from visitors, by the list of crawler-user-agents."""

import re
from functools import lru_cache

import crawleruseragents

_LONGEST = 400  # the search takes two microseconds a character
_LIBRARIES = [
    entry["pattern"]
    for entry in crawleruseragents.CRAWLER_USER_AGENTS_DATA
    if "http-library" in entry.get("tags", ())
]
_OF_SERVERS = re.compile("|".join([*_LIBRARIES, "Google-Apps-Script", "AppEngine-Google"]))


def is_crawler(passed: str | None, own: str) -> bool:
    """A user agent that was `passed` is the visitor's. The caller's `own` may be a server's.

    The list has the libraries that servers call with, so the caller's own counts only if it is none
    of those, and is spelled as a browser's is or gives an address as crawlers do.
    """
    if passed:
        return _is_listed(passed[:_LONGEST])
    may_crawl = own.startswith("Mozilla/") or "+http" in own
    return may_crawl and _is_listed(own[:_LONGEST]) and not _OF_SERVERS.search(own[:_LONGEST])


@lru_cache(maxsize=16_384)
def _is_listed(user_agent: str) -> bool:
    return bool(crawleruseragents.is_crawler(user_agent))
