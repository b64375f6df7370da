"""The text that names a metric: `revenue`, `revenue/orders`, `avg(load_ms):lower`, `spent > 0`."""

import re
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from bestarm.core.errors import Choice, InputError, as_fraction, check_number
from bestarm.core.options import option
from bestarm.core.spec import Names, Spec, names_in
from bestarm.reading.results import Facts
from bestarm.reading.sources.table import Column, Table

MAX_METRICS = 100
ABOVE_ZERO, PRESENT = "> 0", "is not null"
LISTED = "*"  # being in the file is the conversion
Merge: TypeAlias = Literal["sum", "avg", "max", "once"]

_TEST = re.compile(rf"(.+?)\s*(>\s*0|\b{PRESENT})", re.IGNORECASE)
_EQUALS = re.compile(r"(.+?)\s*==?\s*('(?:(?!' *(?i:and|or) ).)*'|\"[^\"]*\"|[^\W\d][\w-]*)")
_MERGE = re.compile(r"(sum|avg|max)\((.+)\)", re.IGNORECASE)
_OPERATOR = re.compile(r"[<>=!*+']|\w\(| - |\b(and|or|not|in|is|like) ", re.IGNORECASE)
_SHARE = re.compile(r"\s*[-+]?[\d.]+\s*%?")
_ONCE = re.compile(r"once\((.+),(.+)\)", re.IGNORECASE)


@dataclass(frozen=True)
class Term:
    """A column as a number on each row.

    Attributes:
        test: Makes it yes or no: `ABOVE_ZERO`, `PRESENT`, `LISTED`, or "= 'label'".
        merge: How a unit's rows become one value. "once" sums a value that stands on every line
            of an order, once for each value of `order`.
    """

    column: Column
    test: str | None = None
    merge: Merge | None = None
    order: Column | None = None

    def __str__(self) -> str:
        name = self.column.name
        if self.test == LISTED:
            return LISTED
        if self.order:
            return f"once({name}, {self.order.name})"
        if self.merge:
            return f"{self.merge}({name})"
        return f"{name} {self.test}" if self.test else name

    @property
    def name(self) -> str:
        return self.column.name if self.test in (None, PRESENT, LISTED) else str(self)

    @property
    def label(self) -> str | None:
        """The label that the test asks for, if it asks for one."""
        return self.test[3:-1] if self.test and self.test.startswith("=") else None

    @classmethod
    def equal_to(cls, column: Column, label: str) -> "Term":
        return cls(column, f"= '{label}'")


@dataclass(frozen=True)
class Formula:
    """A term, or the ratio of two, with which way is "better" and what a "blank" means.

    `tolerance` is the harm that a guardrail allows, as a share. `text` names one that was worked out.
    """

    top: Term
    bottom: Term | None = None
    better: str | None = None
    blank: str | None = None
    tolerance: float | None = None
    text: str | None = None
    is_quantile: bool = False

    def __str__(self) -> str:
        text = self.text or (f"{self.top}/{self.bottom}" if self.bottom else str(self.top))
        tolerance = self.tolerance and f"{100 * self.tolerance:.10g}%"
        return ":".join(part for part in (text, self.blank, self.better, tolerance) if part)

    @property
    def name(self) -> str:
        if self.text:
            return self.text
        return f"{self.top.name}/{self.bottom.name}" if self.bottom else self.top.name

    @property
    def terms(self) -> tuple[Term, ...]:
        return (self.top, self.bottom) if self.bottom else (self.top,)


class Named(NamedTuple):
    """A formula, and where it stands in a spec."""

    formula: Formula
    option: str
    position: int = 0

    @property
    def is_primary(self) -> bool:
        return self.option in ("conversions", "value")

    def is_rate(self, facts: Facts) -> bool:
        """A column of 0 and 1 is a rate, unless it was named as a value."""
        return facts.is_yes_no and self.option != "value"


def parse(text: str, table: Table, named_by: str) -> Formula:
    """A column of that exact name comes first, whatever signs the name has."""
    text = text.strip()
    if derived := table.derived.get(text):
        return Formula(
            top=Term(derived.top, merge=derived.merge),
            bottom=Term(derived.bottom, merge=derived.merge) if derived.bottom else None,
            blank="skip" if derived.skips_blanks else None,
            text=text,
            is_quantile=derived.is_quantile,
        )
    if text in table.columns:
        return Formula(Term(table.columns[text]))
    rest, _, ending = text.rpartition(":")
    if rest and ending.lower() in ("lower", "higher") and text.count(":") < 10:
        return replace(parse(rest, table, named_by), better=ending.lower())
    if rest and ending.lower() in ("zero", "skip") and text.count(":") < 10:
        return replace(parse(rest, table, named_by), blank=ending.lower())
    if rest and _SHARE.fullmatch(ending) and text.count(":") < 10:
        formula = parse(rest, table, named_by)
        return replace(formula, tolerance=_tolerance(ending, formula.name, named_by))
    try:
        return Formula(_term(text, table, named_by))
    except InputError:
        if "/" not in text:
            raise
    cuts = [at for at, character in enumerate(text) if character == "/"]
    cut = next((at for at in cuts if table.get(text[:at].strip())), cuts[0])
    return Formula(_term(text[:cut], table, named_by), _term(text[cut + 1 :], table, named_by))


def without_endings(text: str) -> str:
    """Take off what follows a metric: its direction, what a blank means, its tolerance."""
    rest, _, ending = text.rpartition(":")
    is_an_ending = ending.lower() in ("lower", "higher", "zero", "skip") or _SHARE.fullmatch(ending)
    return without_endings(rest) if rest and is_an_ending and text.count(":") < 10 else text.strip()


def _tolerance(text: str, metric: str, named_by: str) -> float:
    if named_by != "guardrails":
        raise InputError(
            f"Only a guardrail takes a tolerance. Pass {option('guardrails', f'{metric}:{text}')}, "
            f"or for the deciding metric {option('not_worse_than', text)}."
        )
    name = f"The tolerance of {metric}"
    return check_number(as_fraction(text, name), name, 0, ends=False)


def _term(text: str, table: Table, named_by: str) -> Term:
    def column(name: str) -> Column:
        is_spelled_so = any(name.strip().casefold() == own.casefold() for own in table.columns)
        if _OPERATOR.search(name) and not is_spelled_so:
            raise InputError(f"There is no column {name.strip()!r} for {option(named_by)}.")
        return table.find(name.strip(), named_by)

    text = text.strip()
    if text in table.columns:
        return Term(table.columns[text])
    if text == LISTED:
        first = next(iter(table.columns.values()))
        return Term(replace(first, name="conversions"), LISTED)
    if found := _ONCE.fullmatch(text):
        return Term(column(found[1]), merge="once", order=column(found[2]))
    if found := _MERGE.fullmatch(text):
        merge: Merge = found[1].lower()  # type: ignore[assignment]
        return Term(column(found[2]), merge=merge)
    if found := _TEST.fullmatch(text):
        return Term(column(found[1]), test=ABOVE_ZERO if ">" in found[2] else PRESENT)
    if test := label_test(text):
        name, label = test
        return Term.equal_to(column(name), label)
    return Term(column(text))


def label_test(text: str) -> tuple[str, str] | None:
    """Part `status = paid` into the name and the label, which may be in quotes."""
    found = _EQUALS.fullmatch(text)
    if found is None:
        return None
    name, label = found.groups()
    is_quoted = label[0] in "'\"" and len(label) > 1
    return name, label[1:-1] if is_quoted else label


def parse_all(given: Names, table: Table, named_by: str) -> list[Formula]:
    def is_one_formula(text: str) -> bool:
        try:
            parse(text, table, named_by)
        except InputError:
            return bool(_ONCE.match(text))
        return True

    texts = names_in(given, is_one_formula)
    if len(texts) > MAX_METRICS:
        raise InputError(f"The limit is {MAX_METRICS} metrics. Name fewer.")
    return [parse(text, table, named_by) for text in texts]


def primary_of(table: Table, spec: Spec) -> Named | None:
    if spec.conversions is not None:
        return Named(parse(spec.conversions, table, "conversions"), "conversions")
    if spec.value is not None:
        return Named(parse(spec.value, table, "value"), "value")
    return None


def formulas_of(table: Table, spec: Spec) -> list[Named]:
    """List a spec's metrics: the primary one, the further ones, then the guardrails."""
    primary = primary_of(table, spec)
    named = [primary] if primary else []
    for name, given in (("metrics", spec.metrics), ("guardrails", spec.guardrails)):
        formulas = parse_all(given, table, name)
        named += [Named(formula, name, at) for at, formula in enumerate(formulas)]
    return named


def rewritten(named: Named, formula: Formula, table: Table, spec: Spec) -> Choice:
    """Return the choice that puts `formula` in the place of the `named` one."""
    if named.is_primary:
        return Choice(named.option, str(formula))
    formulas = parse_all(getattr(spec, named.option), table, named.option)
    formulas[named.position] = formula
    texts = tuple(map(str, formulas))
    return Choice(named.option, texts[0] if len(texts) == 1 else texts)
