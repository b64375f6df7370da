"""Numbers and names as they appear in sentences."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

# Control characters, and those that reorder text, would let a name rewrite a terminal. The last
# two are not allowed in an SVG.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def shorten(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def short_names(names: Sequence[str], length: int = 60) -> list[str]:
    """Shorten names so that they stay apart. Those that begin alike show where they part."""
    cuts = [shorten(name, length) for name in names]
    alike = defaultdict(set)
    for name, cut in zip(names, cuts, strict=True):
        alike[cut].add(name)
    short = []
    for name, cut in zip(names, cuts, strict=True):
        others = alike[cut] - {name}
        short.append(_where_it_parts(name, others, length) if others else cut)
    uses = Counter(short)
    return [own if uses[own] == 1 else name for own, name in zip(short, names, strict=True)]


def _where_it_parts(name: str, others: Iterable[str], length: int) -> str:
    shared = max(len(os.path.commonprefix([name, other])) for other in others)  # noqa: RUF071
    head = length // 4
    room = length - head - 3
    start = max(min(shared - room // 2, len(name) - room), head)
    return f"{name[:head]}...{shorten(name[start:], room)}" if len(name) > length else name


def listing(names: Iterable[object], joint: str = "and", most: int = 6, longest: int = 60) -> str:
    """Join names as "A, B and C", cutting a long list short."""
    words = short_names(list(map(str, names)), longest)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else "".join(words)


def plural_of(noun: str) -> str:
    if noun == "person":
        return "people"
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if re.search(r"(s|x|ch|sh)$", noun) else "s")


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun if count == 1 else plural_of(noun)}"


def natural_key(label: str) -> list[tuple[int, str]]:
    """Sort "Day 9" before "Day 10"."""
    parts = re.split(r"(\d+)", label.casefold())
    return [(len(part) if at % 2 else 0, part) for at, part in enumerate(parts)]


def is_series(labels: Iterable[str]) -> bool:
    """Say whether labels differ only in their numbers, as "Week 1" and "Week 2" do."""
    stems = {re.sub(r"\d+", "0", label.casefold()) for label in labels}
    return len(stems) == 1 and "0" in min(stems)


def nearest(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean X?" if a known name is close, else nothing."""
    import difflib

    by_folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name[:200].casefold(), by_folded, n=1)
    return f" Did you mean {shorten(by_folded[close[0]])}?" if close else ""


def decimals(size: float, digits: int) -> int:
    """Count the decimals that show `digits` significant digits of a number this large."""
    if size == 0 or not math.isfinite(size):
        return 0
    return min(max(digits - 1 - math.floor(math.log10(abs(size))), 0), 12)


def number(value: float, digits: int = 4) -> str:
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-9:
        return f"{value:.{digits}g}"
    return f"{value:,.{decimals(value, digits)}f}"


def rounded(count: float) -> str:
    """Write a rough count with two significant digits."""
    return f"{float(f'{count:.2g}'):,.0f}"


def percent(fraction: float, digits: int = 2, *, signed: bool = False) -> str:
    places = min(decimals(float(f"{100 * fraction:.{digits}g}"), digits), 4)
    return f"{100 * fraction:{'+' if signed else ''},.{places}f}%"


def chance(probability: float) -> str:
    """Show a probability without rounding it to certainty."""
    if probability > 0.9995:
        return ">99.9%"
    return "<0.1%" if probability < 0.0005 else f"{probability:.1%}"


def pvalue(p: float) -> str:
    if p < 1e-300:
        return "p < 1e-300"
    return f"p = {p:.4f}" if p >= 0.001 else f"p = {p:.1e}"


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"
