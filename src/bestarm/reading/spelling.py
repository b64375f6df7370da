"""How a column spells its numbers, and the expressions that read them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import narwhals as nw

from bestarm.reading import vocabulary

# These patterns run in Python and in every engine, so they keep to the common syntax.
_NOISE = "[ \t\u00a0\u202f\u2009'’$€£¥₹₩₽%]|USD|EUR|GBP|CHF|CAD|AUD|US|R\\$|zł|kr\\.?"
_PATTERNS = {
    mark: rf"^[+-]?({grouped}([{mark}]\d*)?|(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?)$".replace(
        r"\d", "[0-9]"
    )
    for mark, grouped in ((".", r"[1-9]\d{0,2}(,\d{2,3})*,\d{3}"), (",", r"[1-9]\d{0,2}(\.\d{3})+"))
}
_NEGATIVES = ((r"^\(", "-"), (r"\)$", ""), ("^[−–]", "-"))
_COMPILED = {mark: re.compile(pattern, re.ASCII) for mark, pattern in _PATTERNS.items()}
_CODE = re.compile(r"^\d[ _.=:)-]+(?=[^\W\d])")
PLAIN = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)


def marks(cell: str) -> set[str]:
    """Return the decimal marks under which the cell is a number."""
    if cell.isdecimal() and cell.isascii():
        return set(_PATTERNS)
    for pattern, replacement in ((_NOISE, ""), *_NEGATIVES):
        cell = re.sub(pattern, replacement, cell)
    return {mark for mark, pattern in _COMPILED.items() if pattern.match(cell)}


def has_currency(cell: str) -> bool:
    return bool(re.search(r"[$€£¥₹₩₽]|USD|EUR|GBP|CHF", cell))


def may_be_whole(cell: str) -> bool:
    """Say whether some decimal mark makes the cell a bare whole number."""
    digits = re.sub(r"[\s'’]", "", cell)
    return any(
        float(digits.replace("." if mark == "," else ",", "").replace(",", ".")).is_integer()
        for mark, pattern in _COMPILED.items()
        if pattern.match(digits)
    )


def rough_count(cell: str) -> int:
    """Read a count well enough to compare it with its neighbours."""
    return int("0" + re.sub(r"[.,]00?$|[^0-9]", "", cell[:30]))


def rough_number(cell: str) -> float | None:
    """Read a number well enough to tell its sign and its size."""
    digits = re.sub(_NOISE, "", cell)
    if "." in marks(cell):
        digits = digits.replace(",", "")
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        return None


def proven_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the first cell that only one mark can read."""
    return next((found.pop() for cell in cells if len(found := marks(cell)) == 1), None)


def is_missing(cell: str) -> bool:
    return cell.casefold() in vocabulary.MISSING


@dataclass(frozen=True)
class Spelling:
    """Either numbers with a decimal mark, or words for yes and no."""

    decimal: str = "."
    yes: frozenset[str] = frozenset()
    no: frozenset[str] = frozenset()

    def number(self, cell: nw.Expr) -> nw.Expr:
        """Read text as floats; a cell that cannot be read becomes null."""
        if self.yes:
            word = _word(cell)
            is_known = word.is_in([*self.yes, *self.no])
            return nw.when(is_known).then(
                word.is_in(list(self.yes)).cast(nw.Int32).cast(nw.Float64)
            )
        text = cell.str.replace_all(_NOISE, "")
        for pattern, replacement in _NEGATIVES:
            text = text.str.replace_all(pattern, replacement)
        digits = text.str.replace_all("." if self.decimal == "," else ",", "", literal=True)
        if self.decimal == ",":
            digits = digits.str.replace_all(",", ".", literal=True)
        return nw.when(text.str.contains(_PATTERNS[self.decimal])).then(digits).cast(nw.Float64)


def blank(cell: nw.Expr, is_text: bool) -> nw.Expr:
    """`cell` is text, or else a float."""
    if is_text:
        return _word(cell).is_in(list(vocabulary.MISSING)).fill_null(True) | cell.is_null()
    return cell.is_nan().fill_null(True)


def yes_no(distinct: Iterable[str], most: float = 1.0) -> Spelling | None:
    """Recognise yes and no, or a pair such as "Click" and "No-click"."""
    words = {label.lower(): _bare(label) for label in distinct}
    kinds = set(words.values())
    known = kinds & (vocabulary.YES | vocabulary.NO)
    negative = set(filter(vocabulary.is_negative, kinds)) or kinds & vocabulary.GAVE_UP
    if known and len(known) >= most * len(kinds):
        yes, no = vocabulary.YES, vocabulary.NO
    elif len(kinds) == 2 == 2 * len(negative) and (
        any(map(vocabulary.is_conversion, kinds)) or max(kinds - negative) in max(negative)
    ):
        yes, no = frozenset(kinds - negative), frozenset(negative)
    else:
        return None
    spelled = (kind | {label for label in words if words[label] in kind} for kind in (yes, no))
    return Spelling(".", *spelled)


def _bare(label: str) -> str:
    """Write 1.0e0 as 1, and take the code off a label such as "1_yes"."""
    if PLAIN.fullmatch(label) and float(label) in (0, 1) and label != "1.000":
        return str(int(float(label)))
    return vocabulary.folded(_CODE.sub("", label))


def _word(cell: nw.Expr) -> nw.Expr:
    return cell.str.replace_all("\u00a0", " ", literal=True).str.strip_chars().str.to_lowercase()
